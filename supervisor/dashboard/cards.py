"""The "Needs you" panel: one card in full, with its actions, and the others in a line."""

import textwrap
import time

from textual.app import ComposeResult
from textual.containers import HorizontalGroup, VerticalGroup

from ...config.errors import UserError
from ...config.names import title
from ...config.text import inert, one_line
from ..client.client import Json
from .tables import age
from .widgets import Chip, Words, literal

SETTLE = 1.0  # A press this soon after the card changed by itself was meant for what was there before.


def _about(card: Json) -> str:
    kind = card["kind"].replace("_", " ")
    return f"{title(card['agent'])}, {kind}" if card["agent"] else kind


class CardPanel(VerticalGroup):
    DEFAULT_CSS = """
    CardPanel { display: none; border: heavy ansi_red; border-title-style: bold reverse; padding: 0 1; }
    CardPanel Chip { color: ansi_cyan; }
    CardPanel #others { width: 1fr; margin: 0; color: ansi_default; text-wrap: nowrap; text-overflow: ellipsis; }
    """

    def __init__(self) -> None:
        super().__init__()
        self.card: Json | None = None
        self.paused = False  # the card's agent
        self._cards: list[Json] = []
        self._changed_at = 0.0
        self._text = Words(id="card-text")
        self._others = Chip("", "app.next_card(1)", "others")
        self._restart_chip = Chip("[1] Restart & Continue", "app.card('restart')", "restart")
        self._attach_chip = Chip("[2] Attach", "app.card('attach')", "attach")
        self._pause_chip = Chip("", "app.card('pause')", "pause")

    def compose(self) -> ComposeResult:
        yield self._text
        yield HorizontalGroup(
            self._restart_chip,
            self._attach_chip,
            self._pause_chip,
            Chip("[4] Dismiss", "app.card('dismiss')", "dismiss"),
        )
        yield self._others

    def show(self, cards: list[Json], rows: dict[str, Json], now: float, stale: bool) -> None:
        """The card in front stays there until it closes or the owner moves on."""
        before = self.card and self.card["id"], self.paused
        self._cards = cards = sorted(cards, key=lambda card: (card["kind"] != "out_of_sight", card["id"]))
        self.card = card = next((card for card in cards if card["id"] == before[0]), cards[0] if cards else None)
        row = rows.get(card["agent"]) if card else None
        self.paused = bool(row and row["activity"] == "paused")
        if (card and card["id"], self.paused) != before:
            self._changed_at = time.monotonic()
        self.display = bool(card)
        if not card:
            return
        place = f" ({cards.index(card) + 1} of {len(cards)})" if cards[1:] else ""
        since = f"{'last known, ' * stale}{age(card['opened_at'], now)}"
        heading = literal(one_line(f"Needs you{place}: {_about(card)}, {since}"))
        if heading.plain != self.border_title:
            self.border_title = heading
        self._text.say(self._fitted(card["text"]))
        self._restart_chip.display = self._attach_chip.display = bool(row)
        self._pause_chip.say(("[3] Resume" if self.paused else "[3] Pause ") if row and row["pid"] else "")
        index = cards.index(card)
        others = "; ".join(map(_about, (cards[index + 1 :] + cards[:index])[:20]))
        self._others.say(others and one_line(f"[n] Next: {others}", 400))

    def _fitted(self, text: str) -> str:
        width, most = max(self.app.size.width - 4, 30), max(self.app.size.height // 6, 2)
        lines = [line for part in inert(text[:4000]).split("\n") for line in textwrap.wrap(part, width)]
        if len(lines) > most:
            more = "… [c] Read all"
            lines[most - 1 :] = [lines[most - 1][: width - len(more)] + more]
        return "\n".join(lines)

    def turn(self, by: int, rows: dict[str, Json]) -> None:
        if self.card:
            self.card = self._cards[(self._cards.index(self.card) + by) % len(self._cards)]
            self.paused = rows.get(self.card["agent"], {}).get("activity") == "paused"

    def aimed_at(self) -> Json:
        """The card that the owner has had time to see."""
        if not self.card:
            raise UserError("No card is open, so nothing was done.")
        if time.monotonic() - self._changed_at < SETTLE:
            raise UserError("The card changed just now, so nothing was done. Press again if you mean this one.")
        return self.card
