"""What a worker leaves for the next one. It is a file, so that it outlasts the death of any service."""

import contextlib
import logging
import os

import msgspec
from msgspec import Struct, field
from msgspec.structs import replace

from ...config.paths import Paths
from ...config.team import Agent
from ...supervisor.bus.messages import UnseenToolCall
from ...supervisor.process import durable
from ..guards.totals import UsageTotals
from ..launch.working_folder import WorkingFolder
from .life_cycle import Outcome

UNSEEN_KEPT = 200

log = logging.getLogger(__name__)


class SavedState(Struct, frozen=True):
    """The contents of memory.json. Its keys never change, and new ones have defaults."""

    engine: str = ""
    conversation: str | None = None
    fresh: bool = False  # The owner has used `--fresh`, so the agent's arguments no longer choose a conversation.
    had_turn: bool = False  # The conversation has a history, so the engine must be able to resume it.
    folder: WorkingFolder | None = None  # None means the agent's own.
    config_resume: str | None = field(default=None, name="adopted")  # the config's `resume:` that has been taken up
    just_adopted: bool = False  # The conversation came from `resume:`, and has had no prompt since.
    resume_command: str | None = None
    prompted: bool = False  # The router knows of this conversation, and sees to its `prompt:`.
    interrupted: bool = False  # A turn is under way.
    paused: str | None = None  # why, in words
    paused_for_cap: bool | None = None
    resumed_at: float = 0
    lapsed_at: float = 0
    totals: UsageTotals = field(default_factory=UsageTotals, name="tally")  # what the ledger was made from
    offsets: dict[str, int] = {}  # how far each transcript has been read
    delivered: list[int] = []  # The model has had this mail, and the router may not have heard so.
    unseen: list[UnseenToolCall] = []
    version: tuple[str, str] | None = None  # the executable's fingerprint, and its version
    good_version: str | None = None  # the last version whose hooks worked
    outcome: Outcome | None = None

    def for_next_run(self, agent: Agent, fresh: bool, lift_pause: bool) -> "SavedState":
        saved = self
        if fresh or saved.engine != agent.engine:
            saved = replace(saved, conversation=None, resume_command=None, prompted=False, interrupted=False)
            saved = replace(saved, had_turn=False, folder=None, fresh=fresh, just_adopted=False)
        if agent.resume and agent.resume != saved.config_resume and not fresh:
            if agent.resume != saved.conversation:
                saved = replace(saved, folder=None, just_adopted=True)
            saved = replace(saved, conversation=agent.resume, had_turn=True)
        if lift_pause:
            saved = replace(saved, paused=None, paused_for_cap=False)
        return replace(saved, engine=agent.engine, config_resume=agent.resume, outcome=None)


def _migrated(saved: SavedState) -> SavedState:
    """A file from version 0.1.0 tells a pause at a cap only by its words."""
    if saved.paused_for_cap is None:
        return replace(saved, paused_for_cap=saved.paused == "it reached a cap")
    return saved


class Assignment(Struct):
    """What the supervisor hands a new worker."""

    state_dir: str
    name: str
    run: str
    build: str
    saved: SavedState = field(name="memory")


class SavedStateFile:
    def __init__(self, paths: Paths, name: str) -> None:
        self._folder, self._path = paths.agent(name), paths.agent(name, "memory.json")
        self._written = b""
        self.last_saved: SavedState | None = None

    def load(self) -> SavedState:
        try:
            return _migrated(msgspec.json.decode(durable.load_json(self._path), type=SavedState))
        except FileNotFoundError:
            return SavedState()
        except (OSError, msgspec.DecodeError) as error:
            log.warning("%s cannot be read, so its agent starts afresh: %s", self._path, error)
            return SavedState()

    def has_gone(self) -> bool:
        return bool(self._written) and not os.path.exists(self._path)

    def save(self, saved: SavedState, has_gone: bool = False) -> None:
        data = msgspec.json.encode(saved)
        self.last_saved = saved
        if data != self._written or has_gone:
            try:
                for folder in (os.path.dirname(self._folder), self._folder) if has_gone else ():
                    with contextlib.suppress(FileExistsError):  # The state folder itself is not for a worker to make.
                        os.mkdir(folder)
                durable.save_json(self._path, data)
                self._written = data
            except OSError as error:
                log.warning("%s cannot be written: %s", self._path, error)
