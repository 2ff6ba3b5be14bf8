"""How far what is shown can be believed. Pure."""

from ...config.text import count, span
from ..bus import LEASE
from ..client.client import NOT_RUNNING, Json
from .feed import Snapshot

_WITHOUT = {
    "supervisor": "nothing that dies is restarted",
    "broker": "timelines and the preview stand still",
    "router": "no mail moves",
}


def staleness(snapshot: Snapshot, now: float) -> str | None:
    age = now - snapshot.at
    if snapshot.failure:
        return f"STALE: the team could not be read for {span(round(age))}. {snapshot.failure}"
    if age > LEASE:
        return f"STALE: this dashboard has not refreshed for {span(round(age))}. Check with `inview status`."
    if snapshot.status and not snapshot.status["running"]:
        return f"TEAM DOWN. {NOT_RUNNING}"
    if snapshot.status and snapshot.status["stale"]:
        return "STALE: the watchdog is not reporting. Nobody is known to be in sight, and mail is held."
    return None


def warnings(status: Json) -> list[str]:
    if not status["running"]:
        return []
    dead = [service["name"] for service in status["services"] if not service["pid"]]
    outage = " ".join(f"The {name} is DOWN: {_WITHOUT[name]}." for name in dead if name in _WITHOUT)
    unsent = " ".join(f"Cannot notify {way['name']}: {way['error']}." for way in status["notify"] if way["error"])
    return [text for text in (outage, unsent) if text]


def believable(rows: list[Json], stale: bool) -> list[Json]:
    """Old data may still accuse, but it vouches for nobody."""
    if not stale:
        return rows
    return [
        row | {"activity": "unknown", "sight": "unknown" if row["sight"] == "in_sight" else row["sight"]}
        for row in rows
    ]


def headcount(rows: list[Json]) -> str:
    sights = [row["sight"] for row in rows]
    order = ("out_of_sight", "down", "unknown", "in_sight", "starting", "unwatched", "stopped")
    parts = [f"{sights.count(sight)} {sight.replace('_', ' ')}" for sight in order if sight in sights]
    return f"{count(len(rows), 'agent')}: {', '.join(parts)}" if rows else ""
