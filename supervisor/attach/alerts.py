"""What an attached owner is told of the rest of the team: when the bell rings, and what the line says. No I/O.

News takes a whole row for a few seconds. Then it shrinks to a badge at the right, which stays as long as its cause.
"""

import math
from collections.abc import Hashable
from typing import NamedTuple

from rich.cells import cell_len, set_cell_size

from ...config.names import title
from ...config.text import one_line
from ...workers.terminal.protocol import NEXT_KEY, Line
from ..bus.card_kinds import CardKind
from ..client.attention import next_after
from ..client.status import AgentRow, TeamStatus
from ..client.wording import in_words
from ..storage.records import CardRecord

IN_FULL_FOR, REMARK_FOR = 6.0, 3.0
STALE_AFTER = 2.0  # The table is stale for a moment when a laptop wakes, or the watchdog is replaced.
_STALE = "STALE: the watchdog is not reporting, so an outage would not show."


class Alert(NamedTuple):
    key: Hashable  # One that was not there before is news.
    text: str
    badge: str
    agent: str | None = None  # where the key can take the owner
    is_dialog: bool = False


def reachable(status: TeamStatus) -> TeamStatus:
    """Without the stopped agents, which have no terminal to go to."""
    return {**status, "agents": [row for row in status["agents"] if row["sight"] != "stopped"]}


class Alerts:
    def __init__(self, name: str, status: TeamStatus, now: float) -> None:
        """What is open already is shown, but is not news."""
        self._stale_since = now if status["stale"] else math.inf
        self._known: set[Hashable] = {self._stale_since}
        self._alerts: list[Alert] = []
        self._remark = ""
        self.on_agent(name, now)
        self.update(status, now)
        self._latest = None

    def on_agent(self, name: str, now: float) -> None:
        self._name, self._latest, self._remark_until = name, None, 0.0
        self.repeat(now)

    def repeat(self, now: float) -> None:
        self._in_full_until = now + IN_FULL_FOR

    def remark(self, text: str, now: float) -> None:
        """An answer to a key, which takes the line for a moment."""
        self._remark, self._remark_until = text, now + REMARK_FOR

    def update(self, status: TeamStatus, now: float) -> bool:
        """Returns whether to ring the bell."""
        self.status = reachable(status)
        rows = {row["name"]: row for row in self.status["agents"]}
        self._alerts = [_from_card(card, rows.get(card["agent"] or "")) for card in status["cards"]]
        self._stale_since = min(self._stale_since, now) if status["stale"] else math.inf
        if now - self._stale_since >= STALE_AFTER:
            self._alerts.insert(0, Alert(self._stale_since, _STALE, "inview is STALE"))
        news = [alert for alert in self._alerts if alert.key not in self._known]
        self._known.update(alert.key for alert in news)
        if shown := [alert for alert in news if not self._is_on_screen(alert)]:
            self._latest, self._remark_until = shown[0].key, 0.0
            self.repeat(now)
        return bool(news)

    @property
    def target(self) -> str | None:
        """Where the key goes: to the agent of the latest news, and otherwise to each in turn."""
        latest = next((alert.agent for alert in self._alerts if alert.key == self._latest), None)
        return latest if latest not in (None, self._name) else next_after(self.status, self._name)

    def line(self, columns: int, now: float) -> Line:
        alerts, target = [alert for alert in self._alerts if not self._is_on_screen(alert)], self.target
        if now < self._remark_until:
            return Line(_fitted(self._remark, "", columns))
        if not alerts:
            return self._mention(target, columns)
        in_full = now < self._in_full_until
        alert = max(
            alerts,
            key=lambda one: (
                in_full and one.key == self._latest,
                one.key == self._stale_since,
                target is not None and one.agent == target,
            ),
        )
        others, leads_there = len(alerts) - 1, target is not None and alert.agent == target
        if in_full:
            more = f" (+{others} more)" if others else ""
            way = f"{NEXT_KEY} goes there." if leads_there else "See `inview status`."
            return Line(_fitted(alert.text, f"{more} {way}", columns))
        more = f" +{others}" if others else ""
        if target and leads_there:
            return _badge(f"{title(target)} needs you", f"{more}: {NEXT_KEY}", columns)
        return _badge(alert.badge, more, columns)

    def _is_on_screen(self, alert: Alert) -> bool:
        return alert.is_dialog and alert.agent == self._name

    def _mention(self, target: str | None, columns: int) -> Line:
        parts = [f"{self.status['inbox']} in inbox"] if self.status["inbox"] else []
        if target:
            is_at_dialog = any(row["name"] == target and row["dialog"] for row in self.status["agents"])
            parts.append(f"{title(target)} {'waits at a dialog' if is_at_dialog else 'is done'}")
        return _badge(", ".join(parts), f": {NEXT_KEY}" if target else "", columns, quiet=True) if parts else Line()


def _from_card(card: CardRecord, row: AgentRow | None) -> Alert:
    who, text, is_dialog = title(card["agent"] or "inview"), card["text"], card["kind"] == CardKind.WAITING_AT_DIALOG
    if is_dialog and row and (dialog := row["dialog"]):
        text = ": ".join(filter(None, (f"{who} {dialog['action']}", dialog["quote"])))
    elif card["agent"] and not text.startswith(who):
        text = f"{who}: {text}"
    badge = f"{who if card['agent'] else 'Team'}: {in_words(card['kind'])}"
    return Alert((card["id"], card["reopened_at"]), text, badge, row["name"] if row else None, is_dialog)


def _badge(text: str, ending: str, columns: int, quiet: bool = False) -> Line:
    fitted = _fitted(text, ending, max(columns // 2, min(columns, 30)))
    return Line(fitted, cell_len(fitted), quiet)


def _fitted(text: str, ending: str, columns: int) -> str:
    """The text is cut so that the ending, which names the key, still shows. A narrow window keeps the text's start."""
    text = one_line(text, 1000)
    if columns - cell_len(ending) < 14:
        ending = ""
    room = max(columns - cell_len(ending) - 2, 1)
    return f" {text if cell_len(text) <= room else set_cell_size(text, room - 1) + '…'}{ending} "
