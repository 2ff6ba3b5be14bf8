"""Whether a command that waits for an agent should go on, from the team's status. Pure."""

from typing import NamedTuple

from ...config.names import title
from ...config.text import quote_block
from ..bus.card_kinds import CardKind
from ..storage.records import CardRecord
from . import wording
from .status import AgentRow, TeamStatus

BRIEF = 3.0  # A restart shows as each of several states for a moment.
SERVICE_RETURNS = 10.0
# With one of these, the agent goes no further until the owner has acted.
_STOPPING_CARDS = (CardKind.CAP, CardKind.CRASH_LOOP, CardKind.MAIL_WAITING, CardKind.STALLED)


class Obstacle(NamedTuple):
    why: str  # in whole sentences
    patience: float  # The wait is given up once it has lasted this long.


def row_of(status: TeamStatus, name: str) -> AgentRow | None:
    """None unless the row can be believed, and its agent is running."""
    row = next((row for row in status["agents"] if row["name"] == name), None)
    return row if row and not status["stale"] and row["sight"] not in ("down", "stopped") else None


def obstacle(status: TeamStatus, name: str) -> Obstacle | None:
    """What keeps the agent from finishing its work, or inview from seeing that."""
    who, row = title(name), next((row for row in status["agents"] if row["name"] == name), None)
    if not status["running"]:
        return Obstacle(wording.NOT_RUNNING, 0)
    if stale := wording.stale_warning(status):
        return Obstacle(stale, SERVICE_RETURNS)
    if not row:
        return Obstacle(f"{who} has left the team.", BRIEF)
    if row["sight"] == "stopped":
        return Obstacle(f"{who} is stopped. To start it: `inview start {name}`", BRIEF)
    if row.get("away"):
        return Obstacle(f"{who} is {wording.in_words(row['sight'])}. See `inview why {name}`.", BRIEF)
    if row["activity"] == "paused":
        return Obstacle(f"{who} is paused, because {row['detail']}. To go on: `inview resume {name}`", BRIEF)
    if row["activity"] == "idle" and not any(one["pid"] for one in status["services"] if one["name"] == "router"):
        return Obstacle("The router is not running, so no mail is delivered. See `inview status`.", SERVICE_RETURNS)
    card = next((card for card in status["cards"] if _stops(card, name)), None)
    return Obstacle(card["text"], BRIEF) if card else None


def _stops(card: CardRecord, name: str) -> bool:
    is_teams_cap = card["kind"] == CardKind.CAP and not card["agent"]
    return is_teams_cap or (card["agent"] == name and card["kind"] in _STOPPING_CARDS)


def is_idle(row: AgentRow) -> bool:
    """An engine that has yet to check in may look idle while it starts."""
    return row["activity"] == "idle" and (row["sight"] in ("in_sight", "unwatched") or row["ready"])


def is_quoted(row: AgentRow) -> bool:
    return bool(row["dialog"] and row["dialog"]["quote"])


def request(row: AgentRow) -> str:
    """For an agent that is at a dialog."""
    name, dialog = row["name"], row["dialog"]
    if not dialog:
        return f"{title(name)} is at {row['detail'] or 'a dialog'}. Look with `inview attach {name}`."
    quote = f":\n{quote_block(dialog['quote'])}\n" if dialog["quote"] else ". "
    command = f"answer {name} allow|deny" if dialog["answerable"] else f"attach {name}"
    return f"{title(name)} {dialog['action']}{quote}To answer: `inview {command}`"


def delay(row: AgentRow) -> str | None:
    """Why the wait may be long, if it is not because the agent is working."""
    who = title(row["name"])
    if row["activity"] == "limited":
        return f"{who} is at a limit. {row['detail'] or ''}".strip()
    if row["activity"] == "working":
        return None
    if row["mail_wait"]:
        return f"{who}'s mail waits, because {row['mail_wait']}."
    if row["sight"] == "starting" and not row["ready"]:
        return f"{who} is starting."
    if row["activity"] == "unknown":
        return f"inview cannot tell what {who} is doing. Look with `inview attach {row['name']}`."
    return f"{who} is idle." if row["activity"] == "idle" else None
