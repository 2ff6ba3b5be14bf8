"""What the supervisor tells the watchdog: each agent's worker, and the cards that it asks for."""

from collections.abc import Sequence

from ..bus import messages as m
from .children import Child
from .crash_cards import crash_card


def make_roster(
    agents: Sequence[Child], services: Sequence[Child], build: str, other_cards: Sequence[m.CardRequest] = ()
) -> m.Roster:
    workers = {
        child.name: m.WorkerStatus(
            state=_state(child),
            run=child.run,
            worker_pid=child.pid,
            detail=None if child.pid else child.detail,
            outdated=child.is_older_than(build),
            usage=child.usage,
        )
        for child in agents
    }
    return m.Roster(workers, (*filter(None, map(crash_card, (*agents, *services))), *other_cards))


def _state(child: Child) -> m.WorkerState:
    if child.pid or (child.wanted and not child.detail):  # With no detail, it is only waiting for its turn.
        return "running"
    return "down" if child.wanted else "stopped"
