"""What a worker leaves for the next one. It is a file, so that it outlasts the death of any service."""

import logging
from typing import Literal

import msgspec
from msgspec import Struct

from ..config.places import Places, replace_file
from ..supervisor.bus.messages import Deed, Usage

log = logging.getLogger(__name__)


class Outcome(Struct):
    run: str
    kind: Literal["clean", "failed", "killed"]
    detail: str = ""


class Tally(Struct):
    usage: Usage = Usage()
    since: float | None = None  # responses before this time are counted already, or were not this team's
    recent: dict[str, tuple[float, int, float]] = {}  # time, tokens and cost by response id
    unpriced: dict[str, tuple[int, ...]] = {}  # the four token counts, by model


class Memory(Struct):
    engine: str = ""
    conversation: str | None = None
    adopted: str | None = None  # the config's `resume:` that has been taken up
    resume_command: str | None = None
    prompted: bool = False  # the router has the config's `prompt:`
    interrupted: bool = False  # a turn is under way
    paused: str | None = None  # why
    resumed_at: float = 0
    lapsed_at: float = 0
    tally: Tally = msgspec.field(default_factory=Tally)
    offsets: dict[str, int] = {}
    delivered: list[int] = []  # mail that the model has had, of which the router may not have heard
    unseen: list[Deed] = []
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
    memory: Memory


class MemoryFile:
    def __init__(self, places: Places, name: str) -> None:
        self._path = places.agent(name, "memory.json")
        self._saved = b""

    def load(self) -> Memory:
        try:
            with open(self._path, "rb") as file:
                return msgspec.json.decode(file.read(), type=Memory)
        except FileNotFoundError:
            return Memory()
        except (OSError, msgspec.DecodeError) as error:
            log.warning("%s cannot be read, so its agent starts afresh: %s", self._path, error)
            return Memory()

    def save(self, memory: Memory) -> None:
        if (data := msgspec.json.encode(memory)) != self._saved:
            try:
                replace_file(self._path, data)
                self._saved = data
            except OSError as error:
                log.warning("%s cannot be written: %s", self._path, error)
