"""What a worker leaves for the next one. It is a file, so that it outlasts the death of any service."""

import logging
from typing import Literal

import msgspec
from msgspec import Struct

from ...config.paths import Paths, replace_file
from ...supervisor.bus.messages import UnseenToolCall, Usage

log = logging.getLogger(__name__)


class Outcome(Struct):
    run: str
    kind: Literal["clean", "failed", "killed"]
    detail: str = ""


class UsageTotals(Struct):
    usage: Usage = Usage()
    since: float | None = None  # responses before this time are counted already, or were not this team's
    recent: dict[str, tuple[float, int, float]] = {}  # time, tokens and cost by response id
    unpriced: dict[str, tuple[int, ...]] = {}  # the four token counts, by model


class SavedState(Struct):
    engine: str = ""
    conversation: str | None = None
    adopted: str | None = None  # the config's `resume:` that has been taken up
    resume_command: str | None = None
    prompted: bool = False  # the router has the config's `prompt:`
    interrupted: bool = False  # a turn is under way
    paused: str | None = None  # why
    resumed_at: float = 0
    lapsed_at: float = 0
    tally: UsageTotals = msgspec.field(default_factory=UsageTotals)
    offsets: dict[str, int] = {}
    delivered: list[int] = []  # mail that the model has had, of which the router may not have heard
    unseen: list[UnseenToolCall] = []
    version: tuple[str, str] | None = None  # the executable's fingerprint, and its version
    good_version: str | None = None  # the last one whose hooks worked
    outcome: Outcome | None = None

    def start_afresh(self) -> None:
        self.conversation = self.resume_command = None
        self.prompted = self.interrupted = False


class Assignment(Struct):
    """What the supervisor hands a new worker."""

    state_dir: str
    name: str
    run: str
    build: str
    memory: SavedState


class SavedStateFile:
    def __init__(self, paths: Paths, name: str) -> None:
        self._path = paths.agent(name, "memory.json")
        self._saved = b""

    def load(self) -> SavedState:
        try:
            with open(self._path, "rb") as file:
                return msgspec.json.decode(file.read(), type=SavedState)
        except FileNotFoundError:
            return SavedState()
        except (OSError, msgspec.DecodeError) as error:
            log.warning("%s cannot be read, so its agent starts afresh: %s", self._path, error)
            return SavedState()

    def save(self, memory: SavedState) -> None:
        if (data := msgspec.json.encode(memory)) != self._saved:
            try:
                replace_file(self._path, data)
                self._saved = data
            except OSError as error:
                log.warning("%s cannot be written: %s", self._path, error)
