"""Every message on the bus. docs/messages.md says who sends each.

What is repeated is a snapshot, never a change, so a lost or late message misleads nobody.
Fields are added with defaults, so that old workers and new services understand each other. For the same reason
a tag or a field keeps its spelling on the wire when its name in the code changes.
"""

from typing import Literal

from msgspec import Struct, field

from ...config.names import title
from ...config.team import Team
from ...config.text import one_line
from .card_kinds import CardKind

VERSION = 1
MAX_MAIL_BYTES = 1 << 20
MAX_QUOTE = 2000  # characters of a request or a last message in a snapshot. The worker has all of it.

Sight = Literal["starting", "in_sight", "out_of_sight", "unwatched", "down", "stopped"]
Reason = Literal["never_checked_in", "went_silent", "tools_unchecked", "bridge_failed", "replies_ignored"]
Reliance = Literal[
    "transcript",
    "prompt_records",
    "response_records",
    "tool_records",
    "usage_records",
    "mail_receipts",
    "prompt_hook",
    "end_of_turn_hook",
    "screen",
    "engine_format",
    "engine_version",
]
Activity = Literal["idle", "working", "blocked", "limited", "paused", "unknown"]
WorkerState = Literal["running", "stopped", "down"]
MailState = Literal["queued", "held", "delivered", "forwarded", "cancelled"]


def beat_interval(agents: int) -> float:
    """How often an idle worker reports. A large team reports less often, to keep the cost of idling flat."""
    return min(max(agents / 30, 1.0), 6.0)


def engine_subject(engine: str, version: str | None) -> str:
    """The subject of the `degraded` card for one version of an engine."""
    return f"{engine} {version}" if version else engine


def too_late(who: str, dialog: str) -> str:
    return f"{who} is no longer waiting on request {one_line(dialog, 40)}, so nothing was done."


def only_at_terminal(name: str) -> str:
    return f"This can be answered only at {title(name)}'s terminal, so nothing was done: `inview attach {name}`"


class Message(Struct, tag=True, frozen=True):
    pass


class Done(Message, frozen=True):
    text: str = ""


class Refused(Message, frozen=True):
    text: str


class Ping(Message, frozen=True):
    pass


# Sight


class CardRequest(Struct, frozen=True):
    """Something that needs the owner. It has a card for as long as its sender repeats it."""

    kind: CardKind
    agent: str | None
    text: str
    ripe: bool = True  # If false, it keeps an existing card open, but does not open a new one.
    subject: str | None = None  # what the card is about, if not `agent`. Requests with one subject share a card.
    reason: str | None = None  # for a dialog, its id


class Cause(Struct, frozen=True):
    """Something found that stops hooks, in whole sentences for the owner."""

    finding: str
    remedy: str | None = None  # None means that a restart mends it.


class Weakness(Struct, frozen=True):
    """Something that inview cannot rely on for one agent now."""

    what: Reliance
    text: str  # for the owner: what was seen, and what follows from it


class Evidence(Struct, frozen=True, kw_only=True):
    """Totals and ages for one run, in seconds during which the worker was listening."""

    hooks: int = 0
    tool_hooks: int = 0
    last_hook_at: float | None = None  # It is since the epoch and for people to read. No rule uses it.
    waited: float = 0  # how long the first hook has been due
    unheard: float = 0  # seconds with output and no excuse since the last hook
    missed: float | None = None  # age of the oldest work whose hook has not come
    missed_again: float | None = None  # age of the first such work that came `confirm` or more after that
    others_arrive: bool = False  # Only pre-tool hooks are missing.
    bridge_error: str | None = None
    ignored: str | None = None  # a sentence about the reply that the engine did not obey
    turns_without_end_hook: int = 0  # the latest turns in a row that the model finished with no end-of-turn hook


class Usage(Struct, frozen=True):
    tokens: int = 0
    cost: float = 0
    unpriced: tuple[str, ...] = ()  # models whose tokens are missing from `cost`


class Dialog(Struct, frozen=True, kw_only=True):
    """What an agent is waiting for the owner to answer. Of several, it is the oldest."""

    id: str  # It names this one request, and no other in any run.
    action: str  # what follows the agent's name, such as "asks to run a command" or "is at a trust dialog"
    quote: str = ""  # the command, the file and its change, or the question, up to `MAX_QUOTE`
    is_whole: bool = True  # Otherwise `Inspection.dialog` has the rest.
    answerable: bool = False  # An `Answer` can settle it now.
    others: int = 0  # how many more requests wait behind it
    was_requoted: bool = False  # Its id first stood for a quote from the screen, which may have been only a part.


class FinishedTurn(Struct, frozen=True, kw_only=True):
    """The last turn that an agent finished. It outlasts a restart."""

    id: str
    at: float  # since the epoch
    message: str = ""  # the model's last words, up to `MAX_QUOTE`
    for_owner: bool = False  # It was work that the owner gave, and not a teammate's mail.
    # These three have only what closed the work, and not what the agent did on the way.
    tasks: tuple[int, ...] = ()  # the tasks that it reported on
    assigned: tuple[int, ...] = ()  # the tasks that it assigned
    replies: tuple[int, ...] = ()  # the mail that it sent to the owner
    seen: bool = False  # The owner has looked since, or the agent has had other work.


class Heartbeat(Message, frozen=True):
    run: str
    pid: int | None = None
    evidence: Evidence = Evidence()
    activity: Activity = "unknown"
    detail: str | None = None  # the dialog, the limit or the reason for the pause
    mail_wait: str | None = None  # why mail that could be delivered is not
    causes: tuple[Cause, ...] = ()
    card_requests: tuple[CardRequest, ...] = field(default=(), name="concerns")
    usage: Usage = Usage()
    others: Usage = Usage()  # the last `TeamSpend` that it heard
    sandboxed: bool = False
    resumed_at: float = 0  # when the owner last lifted a pause
    lapsed_at: float = 0  # when it last went out of sight, which may have ended while the watchdog was away
    ended: Literal["stopped", "down"] | None = None
    faults: tuple[str, ...] = ()  # what inview's code for this engine has failed at in this run, in whole sentences
    degraded: tuple[Weakness, ...] = ()
    engine_version: str | None = None  # None until it has been asked in this run, and empty if it did not say
    tried: bool = False  # A whole turn has been checked in this run, so an empty `degraded` means something.
    product: str = ""  # the engine's name, for people
    dialog: Dialog | None = None
    finished: FinishedTurn | None = None
    job: str | None = None  # one line of the prompt, mail or task that its turn began with
    attended: bool = False  # The owner is at its terminal.
    folder: str | None = None  # where it works, if that is not its own folder


class WorkerStatus(Struct, frozen=True, kw_only=True):
    state: WorkerState
    run: str = ""
    worker_pid: int | None = None
    detail: str | None = None
    outdated: bool = False  # The worker is from an older build.
    usage: Usage = Usage()  # as stored, for an agent that is not running


class Roster(Message, frozen=True):
    workers: dict[str, WorkerStatus] = field(name="seats")
    card_requests: tuple[CardRequest, ...] = field(default=(), name="concerns")


class Mailbox(Struct, frozen=True):
    queued: int = 0
    held: int = 0


class MailReport(Message, frozen=True):
    mailboxes: dict[str, Mailbox]
    card_requests: tuple[CardRequest, ...] = field(default=(), name="concerns")
    inbox: int = 0  # the messages that the owner has not read
    inbox_newest: int = 0  # It changes with each new one, which the count may not.


class Row(Struct, frozen=True, kw_only=True):
    name: str
    sight: Sight
    reason: Reason | None = None
    activity: Activity = "unknown"
    pid: int | None = None
    worker_pid: int | None = None
    last_hook_at: float | None = None
    run: str = ""
    away: bool = False  # out of sight, or down for longer than `confirm`
    detail: str | None = None
    mail: Mailbox = Mailbox()
    mail_wait: str | None = None
    usage: Usage = Usage()
    sandboxed: bool = False
    outdated: bool = False
    faults: tuple[str, ...] = ()
    degraded: tuple[Reliance, ...] = ()
    ready: bool = False  # It is `starting` only because its first hook comes with its first prompt.
    engine: str = ""
    folder: str = ""
    dialog: Dialog | None = None
    done: bool = False  # It has finished a turn, and the owner has neither looked nor given it work.
    last_message: str | None = None
    turn: str | None = None  # the id of the finished turn that `last_message` ended
    job: str | None = None
    attended: bool = False


class Card(Struct, kw_only=True):
    id: int
    agent: str | None
    kind: CardKind
    text: str
    opened_at: float
    closed_at: float | None = None
    subject: str = ""  # with `kind`, what the card is about: an agent, or an engine
    source: str = ""  # the process that asks for it
    reason: str | None = None
    dismissed: bool = False
    restarted: bool = False  # `on_silence: restart` has had its one try.
    reopened_at: float | None = None  # when the latest relapse began
    cause: str | None = None  # the last one that was found. It stays when `text` no longer names it.


class DestinationStatus(Struct, frozen=True):
    """How notifications to one destination are going."""

    name: str  # never the URL
    error: str | None = None
    waiting: int = 0  # the cards, finished turns and messages that it has yet to be told of


class Table(Message, frozen=True):
    agents: list[Row]
    cards: list[Card] = []
    notify: list[DestinationStatus] = []
    changed_at: float = 0  # on the monotonic clock
    inbox: int = 0  # the messages that the owner has not read


class Note(Message, frozen=True):
    """For the stored history."""

    agent: str | None
    kind: str
    text: str


class Dismiss(Message, frozen=True):
    card: int


# Mail and tasks


class Letter(Struct, frozen=True):
    id: int
    sender: str
    text: str
    forwarded: str | None = None  # whom it was for, and why it came here
    kind: str = "mail"  # as in `Send`, or "notice"
    task: int | None = None  # the task that it hands over


class Send(Message, frozen=True):
    key: str  # A repeat with the same key is the same message.
    to: str
    text: str
    reply_to: int | None = None
    kind: Literal["mail", "prompt", "carry_on"] = "mail"  # A worker sends itself the last two, which go first.
    urgent: bool = False  # It is handed over at the next tool call, and does not wait for the turn to end.
    alone: bool = False  # No other mail is handed over with it, so that the answer is to it alone.


class Opening(Message, frozen=True):
    """The sender's conversation has not had the config's `prompt:`. Older workers say so with a `Send`."""

    key: str  # A repeat with the same key is the same conversation.
    resumed: bool = False  # Otherwise it is new, and has nothing to carry on with.


class Accepted(Message, frozen=True):
    id: int
    to: str
    state: MailState
    why: str
    urgent: bool = False


class Waiting(Message, frozen=True):
    ids: tuple[int, ...]
    urgent: tuple[int, ...] = ()  # those of `ids` that do not wait for the turn to end


class Claim(Message, frozen=True):
    run: str
    skip: tuple[int, ...] = ()  # The agent has these already.
    only_urgent: bool = False


class Letters(Message, frozen=True):
    letters: tuple[Letter, ...]


class Delivered(Message, frozen=True):
    ids: tuple[int, ...]


class Release(Message, frozen=True):
    id: int


class TakeBack(Message, frozen=True):
    what: Literal["mail", "task"]
    id: int


class TakenBack(Message, frozen=True):
    in_time: bool  # No engine had been handed it.
    text: str
    told: tuple[str, ...] = ()  # the agents that are sent a notice


class MarkRead(Message, frozen=True):
    ids: tuple[int, ...]  # of mail in the owner's inbox


class TaskOrder(Message, frozen=True):
    key: str
    action: Literal["add", "assign", "done", "list"]
    id: int | None = None
    text: str = ""
    to: str | None = None


class ListTeam(Message, frozen=True):
    pass


# Orders for a worker


class Pause(Message, frozen=True):
    why: str


class Resume(Message, frozen=True):
    pass


class Wake(Message, frozen=True):
    pass


class Answer(Message, frozen=True):
    dialog: str  # Only the request with this id is answered.
    allow: bool
    reason: str = ""  # what the model is told of a refusal


class Seen(Message, frozen=True):
    turn: str  # The owner has read the last message of this finished turn.


class Drill(Message, frozen=True):
    seconds: float | None = None  # None means the rest of the run.


class Retire(Message, frozen=True):
    """A newer build is installed: ask for a restart at the next idle moment."""


class TeamSpend(Message, frozen=True):
    """What the rest of the team has spent, while there is a team cap."""

    others: Usage


class Inspect(Message, frozen=True):
    scrollback: bool = False
    coloured: bool = False
    whole: bool = False


class UnseenToolCall(Struct, frozen=True):
    at: float
    what: str


class Inspection(Message, tag="Insight", frozen=True):
    evidence: Evidence
    witness: str
    screen: str
    conversation: str | None = None
    causes: tuple[Cause, ...] = ()
    output_at: tuple[int, ...] = ()  # recent seconds since the epoch with output
    hooks_at: tuple[int, ...] = ()  # and with a hook
    box: str | None = None  # the text in its input box
    coloured: str = ""  # the visible screen with SGR styles, if it was asked for
    witness_proven: bool = False  # The transcript has matched a hook in this run.
    trusted: tuple[str, ...] = ()  # the kinds of record that it is trusted for: prompt, response, tool and usage
    degraded: tuple[Weakness, ...] = ()
    dialog: Dialog | None = None  # with its whole `quote`, if `Inspect.whole` asked for that
    finished: FinishedTurn | None = None  # with its whole `message`, likewise


# Orders for the supervisor


class Order(Message, frozen=True):
    action: Literal["start", "stop", "restart", "kill"]
    name: str
    fresh: bool = False
    seconds: float = 0  # how long `kill` keeps it down
    only_run: str | None = None  # If it is given, any other run is left alone.
    trouble: str | None = None  # what forces a worker to ask for its own restart, which then counts as a failure


class Reload(Message, frozen=True):
    team: Team
