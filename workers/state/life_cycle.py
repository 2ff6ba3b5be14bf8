"""The life cycle of one run, as one table. Pure.

The worker moves its run through the table, and saves why it ended. The supervisor supplies the ends that a dead worker
cannot, and decides from the outcome whether to start another run (`supervisor/keeper/restart_policy.py`).
"""

from enum import Enum, auto
from typing import Literal, NamedTuple

from msgspec import Struct

PREPARE_TIMEOUT = 90.0
STOP_TIMEOUT = 3.0  # for the engine to save its conversation

# After "clean" the agent stays stopped. After "killed" it starts again at once, and after "failed" with a back-off.
# After "finished" it stays down: a plain command has no conversation to continue, and would do its job twice.
OutcomeKind = Literal["clean", "finished", "failed", "killed"]


class Phase(Enum):
    WAITING = auto()  # The agent is paused, or its bridge is not ready.
    PREPARING = auto()  # The launch pipeline is at work.
    RUNNING = auto()
    STOPPING = auto()
    ENDED = auto()


class Change(Enum):
    MAY_START = auto()
    STARTED = auto()
    ASKED_TO_STOP = auto()
    STOPPED = auto()
    LAUNCH_FAILED = auto()
    LAUNCH_TIMED_OUT = auto()
    QUIT_BY_OWNER = auto()
    FINISHED = auto()
    CRASHED = auto()
    ENGINE_KILLED = auto()
    WORKER_FAILED = auto()
    WORKER_KILLED = auto()
    WORKER_HUNG = auto()


class Transition(NamedTuple):
    sources: tuple[Phase, ...]
    target: Phase
    outcome: OutcomeKind | None = None  # A run that was asked to stop has none, since the supervisor knows why.
    words: str = ""  # for the owner, with {} for the particulars


_PREPARING, _RUNNING, _ENDED = (Phase.PREPARING,), (Phase.RUNNING,), Phase.ENDED
_LIVE = (Phase.WAITING, Phase.PREPARING, Phase.RUNNING)
_ANY = (*_LIVE, Phase.STOPPING)

TRANSITIONS = {
    Change.MAY_START: Transition((Phase.WAITING,), Phase.PREPARING),
    Change.STARTED: Transition(_PREPARING, Phase.RUNNING),
    Change.ASKED_TO_STOP: Transition(_LIVE, Phase.STOPPING),
    Change.STOPPED: Transition((Phase.STOPPING,), _ENDED),
    Change.LAUNCH_FAILED: Transition(_PREPARING, _ENDED, "failed", "It could not be started: {}."),
    Change.LAUNCH_TIMED_OUT: Transition(_PREPARING, _ENDED, "failed", "Its launch was still not ready after {}."),
    Change.QUIT_BY_OWNER: Transition(_RUNNING, _ENDED, "clean", "You quit it at its terminal."),
    Change.FINISHED: Transition(_RUNNING, _ENDED, "finished", "It {}"),
    Change.CRASHED: Transition(_RUNNING, _ENDED, "failed", "It {}"),
    Change.ENGINE_KILLED: Transition(_RUNNING, _ENDED, "killed", "It {}"),
    Change.WORKER_FAILED: Transition(_ANY, _ENDED, "failed", "Its worker failed: {}."),
    Change.WORKER_KILLED: Transition(_ANY, _ENDED, "killed", "Its worker was killed."),
    Change.WORKER_HUNG: Transition(_ANY, _ENDED, "killed", "Its worker stopped answering, so inview killed it."),
}


class Outcome(Struct, frozen=True):
    run: str
    kind: OutcomeKind
    detail: str = ""


def outcome_of(run: str, change: Change, particulars: str = "") -> Outcome:
    transition = TRANSITIONS[change]
    assert transition.outcome, f"{change.name} has no outcome."
    return Outcome(run, transition.outcome, transition.words.format(particulars))


class LifeCycle:
    def __init__(self, run: str) -> None:
        self._run = run
        self.phase = Phase.WAITING
        self.since = 0.0
        self.outcome: Outcome | None = None

    def advance(self, change: Change, now: float, particulars: str = "") -> None:
        transition = TRANSITIONS[change]
        if self.phase not in transition.sources:
            raise ValueError(f"{change.name} cannot happen to a run that is {self.phase.name}.")
        self.phase, self.since = transition.target, now
        if transition.outcome:
            self.outcome = outcome_of(self._run, change, particulars)
