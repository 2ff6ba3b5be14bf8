"""The lines at the top of the dashboard: the headcount, and how far what is shown can be believed. No I/O."""

from ...config.text import count, span
from ..bus import LEASE
from ..client import wording
from ..client.status import AgentRow, TeamStatus, as_stale
from .poller import TeamSnapshot

_OUTAGE_EFFECTS = {
    "supervisor": "nothing that dies is restarted",
    "broker": "timelines and the preview stand still",
    "router": "no mail moves",
}


def staleness(snapshot: TeamSnapshot, now: float) -> str | None:
    age = now - snapshot.at
    if snapshot.failure:
        return f"STALE: the team could not be read for {span(round(age))}. {snapshot.failure}"
    if age > LEASE:
        return f"STALE: this dashboard has not refreshed for {span(round(age))}. Check with `inview status`."
    if snapshot.status and not snapshot.status["running"]:
        return f"TEAM DOWN. {wording.NOT_RUNNING}"
    return wording.stale_warning(snapshot.status) if snapshot.status else None


def warnings(status: TeamStatus) -> list[str]:
    if not status["running"]:
        return []
    dead = [service["name"] for service in status["services"] if not service["pid"]]
    outage = " ".join(f"The {name} is DOWN: {_OUTAGE_EFFECTS[name]}." for name in dead if name in _OUTAGE_EFFECTS)
    unsent = " ".join(wording.cannot_notify(destination) for destination in status["notify"] if destination["error"])
    return [text for text in (outage, unsent) if text]


def shown_rows(rows: list[AgentRow], stale: bool) -> list[AgentRow]:
    """A dashboard looks live, so under a stale banner it hides each agent's activity too."""
    return [{**as_stale(row), "activity": "unknown"} for row in rows] if stale else rows


def headcount(rows: list[AgentRow]) -> str:
    sights = [wording.shown_sight(row) for row in rows]
    order = ("out_of_sight", "down", "unknown", "in_sight", "ready", "starting", "unwatched", "stopped")
    parts = [f"{sights.count(sight)} {wording.in_words(sight)}" for sight in order if sight in sights]
    return f"{count(len(rows), 'agent')}: {', '.join(parts)}" if rows else ""


def waiting(rows: list[AgentRow], unread: int) -> str:
    """What waits for the owner besides the cards. It counts rows that are out of view, and dismissed dialogs."""
    numbers = {
        "blocked": sum(row["activity"] == "blocked" for row in rows),
        "done": sum(row["done"] for row in rows),
        "unread": unread,
    }
    return ", ".join(f"{number} {word}" for word, number in numbers.items() if number)
