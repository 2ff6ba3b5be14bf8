"""The "Needs you" panel: one card in full, with its actions, and the others in a line."""

import textwrap
import time

from textual.app import ComposeResult
from textual.containers import HorizontalGroup, VerticalGroup

from ...config.errors import UserError
from ...config.names import title
from ...config.text import inert, one_line
from ..bus.card_kinds import CardKind
from ..client.card_actions import CardAction, actions_for
from ..client.status import AgentRow
from ..client.wording import age, in_words
from ..storage.records import CardRecord
from .widgets import KeyButton, PlainLabel, literal

SETTLE = 1.0  # A press this soon after the card changed by itself was meant for what was there before.
_BUTTON_IDS = {1: "first", 2: "second", 3: "pause", 4: "dismiss"}


def _about(card: CardRecord) -> str:
    kind = in_words(card["kind"])
    return f"{title(card['agent'])}, {kind}" if card["agent"] else kind


class CardPanel(VerticalGroup):
    DEFAULT_CSS = """
    CardPanel { display: none; border: heavy ansi_red; border-title-style: bold reverse; padding: 0 1; }
    CardPanel KeyButton { color: ansi_cyan; }
    CardPanel #others { width: 1fr; margin: 0; color: ansi_default; text-wrap: nowrap; text-overflow: ellipsis; }
    """

    def __init__(self) -> None:
        super().__init__()
        self.card: CardRecord | None = None
        self._actions: dict[int, CardAction] = {}
        self._cards: list[CardRecord] = []
        self._changed_at = 0.0
        self._text = PlainLabel(id="card-text")
        self._others = KeyButton("", "app.next_card(1)", "others")
        self._buttons = {digit: KeyButton("", f"app.card({digit})", id) for digit, id in _BUTTON_IDS.items()}

    def compose(self) -> ComposeResult:
        yield self._text
        yield HorizontalGroup(*self._buttons.values())
        yield self._others

    def show(self, cards: list[CardRecord], rows: dict[str, AgentRow], now: float, stale: bool) -> None:
        """The card in front stays there until it closes or the owner moves on."""
        before = self._meaning()
        self._cards = cards = sorted(cards, key=lambda card: (card["kind"] != CardKind.OUT_OF_SIGHT, card["id"]))
        self.card = card = next((card for card in cards if card["id"] == before[0]), cards[0] if cards else None)
        self._follow(rows)
        if self._meaning() != before:
            self._changed_at = time.monotonic()
        self.display = bool(card)
        if not card:
            return
        place = f" ({cards.index(card) + 1} of {len(cards)})" if cards[1:] else ""
        since = age(card["opened_at"], now)
        if stale:
            since = f"last known, {since}"
        heading = literal(one_line(f"Needs you{place}: {_about(card)}, {since}"))
        if heading.plain != self.border_title:
            self.border_title = heading
        self._text.show_text(self._fitted(card["text"]))
        for digit, button in self._buttons.items():
            action = self._actions.get(digit)
            # Pause is padded to the width of Resume, so that the next button does not move under the mouse.
            button.show_text(f"[{digit}] {action.value:6}" if action else "")
        index = cards.index(card)
        others = "; ".join(map(_about, (cards[index + 1 :] + cards[:index])[:20]))
        self._others.show_text(others and one_line(f"[n] Next: {others}", 400))

    def _follow(self, rows: dict[str, AgentRow]) -> None:
        self._actions = actions_for(self.card, rows.get(self.card["agent"] or "")) if self.card else {}

    def _meaning(self) -> tuple[int | None, bool]:
        """What a key press depends on: the card in front, and whether its Pause has turned into Resume."""
        return self.card["id"] if self.card else None, CardAction.RESUME in self._actions.values()

    def _fitted(self, text: str) -> str:
        width, most = max(self.app.size.width - 4, 30), max(self.app.size.height // 6, 2)
        lines = [line for part in inert(text[:4000]).split("\n") for line in textwrap.wrap(part, width)]
        if len(lines) > most:
            more = "… [c] Read all"
            lines[most - 1 :] = [lines[most - 1][: width - len(more)] + more]
        return "\n".join(lines)

    def turn(self, by: int, rows: dict[str, AgentRow]) -> None:
        if self.card:
            self.card = self._cards[(self._cards.index(self.card) + by) % len(self._cards)]
            self._follow(rows)

    def aimed_at(self, digit: int) -> tuple[CardRecord, CardAction]:
        """The card that the owner has had time to see, and what this digit does on it."""
        if not self.card:
            raise UserError("No card is open, so nothing was done.")
        if time.monotonic() - self._changed_at < SETTLE:
            raise UserError("The card changed just now, so nothing was done. Press again if you mean this one.")
        if digit not in self._actions:
            raise UserError(f"This card has no action {digit}, so nothing was done.")
        return self.card, self._actions[digit]
