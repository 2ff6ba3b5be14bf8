"""A team's status in one short line. Pure.

tmux and shells give `#`, `%` and `$` a meaning. So the line has only inview's own words, numbers and agents' names.
"""

from collections import Counter

from ...config.text import listed
from . import wording
from .status import ALARMING_SIGHTS, AgentRow, TeamStatus

_MOST_NAMED = 2


def status_line(status: TeamStatus) -> str:
    if not status["running"]:
        return "team down"
    if status["stale"]:
        return "! status STALE"
    troubles = _troubles(status)
    in_trouble = {row["name"] for row in status["agents"] if row["sight"] in ALARMING_SIGHTS or row["dialog"]}
    in_trouble.update(card["agent"] or "" for card in status["cards"])
    states = Counter(_state(row) for row in status["agents"] if row["name"] not in in_trouble)
    parts = [f"! {listed(troubles, _MOST_NAMED)}"] if troubles else []
    if status["inbox"]:
        parts.append(f"{status['inbox']} unread")
    parts += [f"{states[state]} {state}" for state in sorted(states, key=lambda state: (state != "done", state))]
    return " | ".join(parts)


def _state(row: AgentRow) -> str:
    if row["sight"] == "stopped" or (row["sight"] == "starting" and row["activity"] == "unknown"):
        return row["sight"]
    return wording.activity_word(row)


def _troubles(status: TeamStatus) -> list[str]:
    """Dismissing a card changes no verdict, so the rows count as well as the cards."""
    found = [f"{service['name']} down" for service in status["services"] if not service["pid"]]
    for row in status["agents"]:
        if row["sight"] in ALARMING_SIGHTS:
            found.append(f"{row['name']} {wording.in_words(row['sight'])}")
        elif row["dialog"]:
            found.append(f"{row['name']} asks")
    named = {trouble.split()[0] for trouble in found}
    for card in status["cards"]:
        if card["agent"] not in named:
            found.append(f"{card['agent'] or ''} {wording.in_words(card['kind'])}".strip())
    if any(destination["error"] for destination in status["notify"]):
        found.append("cannot notify")
    return list(dict.fromkeys(found))
