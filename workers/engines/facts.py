"""The engine-neutral vocabulary. Each engine's package translates into it."""

import json
from collections.abc import Callable
from enum import StrEnum
from pathlib import Path
from typing import Any, Literal, Protocol

from msgspec import Struct

from ...config.team import Agent
from ...supervisor.bus.messages import Cause as Cause

Json = dict[str, Any]
EngineState = Literal["idle", "working", "blocked"]
TurnOutcome = Literal["done", "interrupted", "failed"]

# Starting an engine


class Limits(Struct, frozen=True):
    """An agent's folder limits as real paths, for the engine's own sandbox. The longest matching path decides."""

    no_read: tuple[str, ...] = ()
    no_write: tuple[str, ...] = ()
    read: tuple[str, ...] = ()
    write: tuple[str, ...] = ()  # its folder, `folders.write`, and its repository's git folders
    confined: bool = False  # the owner gave `folders.write`: nothing but `write`, temp and caches may be written


class Setup(Struct, frozen=True, kw_only=True):
    agent: Agent
    env: dict[str, str]  # the owner's environment with the agent's `env` applied
    private: Path  # for the files that carry the hooks; this agent's alone, kept across runs
    mail_folder: Path
    hook: tuple[str, ...]  # the shim's argv; one more argument labels events that do not name themselves
    tools: tuple[str, ...] = ()  # the argv of inview's MCP server, which needs no variables
    conversation: str | None = None  # the one to continue, which may have had no turn yet
    folder: str | None = None  # where it was working, if that still exists and is not `agent.cwd`
    just_adopted: bool = False  # It came from `resume:`, so a first prompt in `args` has yet to be given.
    wake_line: str = ""  # what inview types to make an idle agent take its mail
    capped: bool = False  # The agent or its team has a cap on spending.
    report: Callable[[str], object] = lambda _: None  # shows the owner a sentence about trouble that the run survives
    tell: Callable[[str], object] = lambda _: None  # the same for the owner's files and settings, which are no fault


class Launch(Struct, frozen=True, kw_only=True):
    argv: list[str]
    env: dict[str, str]
    cwd: str | None = None  # where to start the engine, if not in `agent.cwd`
    conversation: str | None = None  # when known before the engine starts
    resumed: bool = False  # an earlier conversation is being continued
    why_not_resumed: str | None = None  # a clause for the owner, if the engine has the conversation but refuses it
    why_no_tools: str | None = None  # whole sentences for the owner, if inview's MCP server had to be left out
    sandboxed: bool = False  # a sandbox is really in force that holds shell commands and file tools to `limits`
    bridge_error: str | None = None  # the engine can run, but this is why its hooks could not be set up
    submit_key: bytes = b"\r"  # what submits the input box, under the owner's key bindings


# Hooks


class Event(StrEnum):
    START = "start"  # also after /clear, a resume and compaction
    PROMPT = "prompt"  # a new turn; not one that merely goes on after TURN_END
    BEFORE_TOOL = "before_tool"
    AFTER_TOOL = "after_tool"
    TOOL_FAILED = "tool_failed"  # may have had no BEFORE_TOOL
    DIALOG = "dialog"
    BEFORE_MODEL = "before_model"  # It serves only to keep the model waiting during a dialog, and is no check-in.
    COMPACTING = "compacting"  # a long job with no hooks inside it has begun
    TURN_END = "turn_end"  # the model answered, and the reply can make the turn go on
    TURN_FAILED = "turn_failed"  # by an API error
    INTERRUPTED = "interrupted"
    OTHER = "other"


class Call(Struct, frozen=True):
    """A tool call. `key` is equal in its hooks and its transcript record; equal keys are matched by count."""

    key: str
    name: str
    input: Any = None


def call_key(name: str, arguments: Any) -> str:
    """A key for a call that has no id."""
    return f"{name}:{hash(json.dumps(arguments, sort_keys=True))}"


class Access(Struct, frozen=True):
    """The paths that a tool call names, as it wrote them."""

    reads: tuple[str, ...] = ()
    writes: tuple[str, ...] = ()
    searches: tuple[str, ...] = ()  # folders or glob patterns whose whole contents may be read
    rewrites: tuple[str, ...] = ()  # folders in which any file may be changed

    @property
    def paths(self) -> tuple[str, ...]:
        return (*self.writes, *self.reads, *self.searches, *self.rewrites)


class Asked(Struct, frozen=True):
    """What a dialog asks the owner, in full."""

    action: str  # what follows the agent's name, such as "asks to run a command"
    quote: str  # all that an answer would allow: the command, the file and its change, or the question
    answerable: bool = False  # The engine waits for this hook's reply, and obeys `HookDialect.answer`.
    hides_dialog: bool = False  # as `Engine.hook_hides_dialog`, for an engine that does so only for some requests
    is_open: bool = False  # The hook comes only with a real dialog, which no rule or other hook will settle.
    longest_hold: float | None = None  # seconds after which the engine is about to stop waiting for the hook


class Hook(Struct, frozen=True, kw_only=True):
    event: Event
    name: str  # the engine's own name for the event
    conversation: str | None = None
    turn: str | None = None  # matches `Responded.turn`
    cwd: str | None = None  # what the call's relative paths start from
    folder: str | None = None  # as in `Transcripts`
    prompt: str = ""
    typed: str = ""  # what the owner typed, if the engine has added to it in `prompt`
    call: Call | None = None
    result: Any = None  # what the model gets from the tool, without times or ids that differ on every call
    asked: Asked | None = None  # Of the DIALOG hooks for one request, only one has this.
    message: str | None = None  # at TURN_END, the model's last words, if the hook has them
    subagent: bool = False
    thread: str | None = None  # A BEFORE_MODEL waits for the held DIALOG hooks that have the same.
    background: bool = False  # work goes on after this with no further hook
    by_engine: bool = False  # a PROMPT that the engine wrote itself, such as a subagent's report
    new_process: bool = False  # a START that says the engine has just been launched
    may_continue: bool = True  # The reply to this TURN_END or AFTER_TOOL may carry mail.
    recorded: bool = True  # The transcript will have a `ToolRan` or a `ToolFailed` for this AFTER_TOOL's call.


# Witnesses


class ScreenState(Struct, frozen=True):
    """What the terminal shows. None means that it does not tell."""

    state: EngineState | None = None
    box: str | None = None  # the text in the input box: "" when empty or a placeholder, None when there is no box
    dialog: str | None = None  # when blocked, for the owner: "a trust dialog", "a permission prompt"
    quote: str = ""  # the dialog's own text, if it is not simply the last rows of the screen or the last frame on it
    seems_to_ask: bool = False  # a guess from an unknown program's screen, which only keeps inview from typing
    owner_command: bool = False  # the owner's own `!` command is running
    limit: "ApiError | None" = None  # a usage limit that shows as a dialog, which only a restart gets past
    insert_key: bytes = b""  # what must be pressed before the box takes text, as in vim's normal mode
    submit_key: bytes = b""  # It replaces `Launch.submit_key`, for an engine whose bindings can change as it runs.


class TranscriptFeed(Protocol):
    """A transcript that is not a file of lines. It is hashable, and `str` gives a name that outlasts the run.

    Neither method writes or waits. Both raise OSError when it cannot be read, and BlockingIOError when it is busy.
    """

    def position_at(self, at: float) -> int:
        """A position with nothing before it that was written since this time."""
        ...

    def entries(self, position: int, size: int) -> list[tuple[int, bytes]]:
        """The next JSON entries, each with the position after it. It stops early only once they add up to `size`."""
        ...


class Transcripts(Struct, frozen=True):
    conversation: str
    main: Path | TranscriptFeed  # it may not exist yet
    subagents: tuple[Path | TranscriptFeed, ...] = ()
    # Where the conversation works now, such as a worktree that the engine made. A shell's `cd` does not count.
    folder: str | None = None  # None means that this does not tell.


class Record(Struct, frozen=True):
    at: float  # the record's own time, in seconds since the epoch


class Prompted(Record, frozen=True):
    """A prompt went to the model. It need not have a hook, but one that matches proves the witness."""

    turn: str | None


class Responded(Record, frozen=True):
    """The main conversation's model responded. Some hook must carry this `turn`; None needs no hook."""

    turn: str | None


class ToolRan(Record, frozen=True):
    """A tool finished, here or in a subagent. It must have had a BEFORE_TOOL hook. Yield it once per call."""

    call: Call


class ToolFailed(Record, frozen=True):
    """A call ended in an error, or was refused, so it may never have run. It needs no hook."""

    call: Call
    error: str | None = None  # Give this only if no hook reports the failure. The breaker then counts it from here.


class TurnEnded(Record, frozen=True):
    outcome: TurnOutcome
    message: str | None = None  # the model's last words, if it is done


class OwnerCommand(Record, frozen=True):
    running: bool


class SandboxSeen(Record, frozen=True):
    """Which sandbox the main conversation now has, in an engine that lets the owner change it during a run."""

    is_inviews: bool


class ApiError(Record, frozen=True):
    """One failed model request, retried or not."""

    message: str
    usage_limit: bool = False
    resets_at: float | None = None


class Spent(Record, frozen=True):
    """One response's tokens; the four counts do not overlap. A later record with the same id replaces this one."""

    id: str
    model: str
    input: int
    output: int
    cache_read: int = 0
    cache_write: int = 0
    cache_write_1h: int = 0  # the part of `cache_write` that is kept for an hour, which costs more
    side: bool = False  # The engine made this call for its own sake, so it tells nothing of hooks or the transcript.


# Running against the mock model


class Rehearsal(Struct, frozen=True):
    env: dict[str, str]
    args: tuple[str, ...] = ()
