"""What the supervisor tells the watchdog: each agent's worker, and the cards that it asks for."""

from collections.abc import Iterable

from ..bus import messages as m
from . import crash_cards
from .children import Child


def make_roster(agents: Iterable[Child], failing_services: Iterable[m.CardRequest], build: str) -> m.Roster:
    workers, requests = {}, []
    for child in agents:
        workers[child.name] = m.WorkerStatus(
            state=_state(child),
            run=child.run,
            worker_pid=child.pid,
            detail=None if child.pid else child.detail,
            outdated=child.is_older_than(build),
            usage=child.usage,
        )
        if child.wanted and child.restarts.needs_owner:
            requests.append(crash_cards.for_agent(child))
    return m.Roster(workers, (*requests, *failing_services))


def _state(child: Child) -> m.WorkerState:
    if child.pid or (child.wanted and not child.detail):  # With no detail, it is only waiting for its turn.
        return "running"
    return "down" if child.wanted else "stopped"
