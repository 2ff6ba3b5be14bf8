"""A recap and its parts. The keys are the ones that `--json` prints, and times are seconds since the epoch."""

from msgspec import Struct, field

from ...workers.engines.deeds import Outcome
from ..bus.messages import UnseenToolCall


class Prompt(Struct, gc=False):
    at: float
    sender: str = field(name="from")
    text: str
    mail: int | None = None  # None means that it was given in the agent's terminal, or on its command line.


class Answer(Struct, gc=False):
    at: float
    text: str


class ChangedFile(Struct, gc=False):
    at: float  # its last change
    path: str
    changes: int


class Command(Struct, gc=False):
    at: float
    command: str
    outcome: Outcome
    exit_code: int | None  # only of one that failed, and only if the engine tells it
    subagent: bool
    unseen: bool = False


class Commit(Struct, gc=False):
    at: float
    hash: str  # It is abbreviated, as git prints it.
    subject: str


class Lapse(Struct):
    """A time for which the agent was out of sight."""

    since: float
    until: float | None
    reason: str | None


class Totals(Struct):
    """These count the whole span, even if the lists have been cut."""

    prompts: int = 0
    answers: int = 0
    files: int = 0
    commands: int = 0
    commits: int = 0
    outcomes: dict[Outcome, int] = {}


class Recap(Struct, kw_only=True):
    """Each list is oldest first."""

    agent: str
    since: float
    folder: str | None
    gaps: list[str]  # what could not be read, in whole sentences
    unseen: list[UnseenToolCall]
    out_of_sight: list[Lapse]
    totals: Totals
    prompts: list[Prompt]
    answers: list[Answer]
    files: list[ChangedFile]
    commands: list[Command]
    commits: list[Commit]
    other_tools: dict[str, int]  # how often each was called, with the file tools' calls that changed nothing
