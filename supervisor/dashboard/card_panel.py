"""The "Needs you" panel: as many cards as fit, with buttons under the one that the keys act on."""

import time

from textual import events
from textual.strip import Strip
from textual.timer import Timer
from textual.widget import Widget

from ...config.text import one_line
from ..bus.card_kinds import CardKind
from ..client.wording import age
from .card_layout import CardLayout, about
from .card_queue import CardQueue
from .cells import Line
from .presses import Presses
from .widgets import literal

_FRAME_WIDTH, _FRAME_HEIGHT = 4, 2
_LINES_BELOW = 9  # for the agents, a little of the page, a message and the keys


class CardPanel(Widget):
    DEFAULT_CSS = """
    CardPanel { display: none; border: heavy ansi_red; border-title-style: bold reverse; padding: 0 1; }
    CardPanel.only-dialogs { border: heavy ansi_yellow; }
    """

    def __init__(self, queue: CardQueue, presses: Presses) -> None:
        super().__init__()
        self._queue, self._presses = queue, presses
        self._lines: list[Line] = []
        self._stale, self._has_deny_key = False, True
        self._when_settled: Timer | None = None

    def show(self, stale: bool, has_deny_key: bool) -> None:
        self._stale, self._has_deny_key = stale, has_deny_key
        self._draw()

    def _draw(self) -> None:
        queue, now, size = self._queue, time.time(), self.app.size
        self.display = bool(queue.front)
        if not (front := queue.front):
            queue.on_drawn({}, time.monotonic())
            return
        place = f" ({queue.cards.index(front) + 1} of {len(queue.cards)})" if queue.cards[1:] else ""
        since = ("last known, " if self._stale else "") + age(front.record["opened_at"], now)
        heading = literal(one_line(f"Needs you{place}: {about(front)}, {since}"))
        if heading.plain != self.border_title:
            self.border_title = heading
        self.set_class(all(card.record["kind"] == CardKind.WAITING_AT_DIALOG for card in queue.cards), "only-dialogs")

        layout = CardLayout(queue, size.width - _FRAME_WIDTH, now)
        height = min(size.height - max(self.region.y, 1) - _LINES_BELOW, size.height * 3 // 5) - _FRAME_HEIGHT
        drawn = layout.draw(height, False, self._has_deny_key)
        if self.screen.is_active:  # What changes behind a form has not been seen.
            fits = self.region.y + len(drawn.lines) + _FRAME_HEIGHT < size.height
            queue.on_drawn({id: is_whole and fits for id, is_whole in drawn.dialogs.items()}, time.monotonic())
        if self._has_settled() and not self._stale:
            drawn = layout.draw(height, True, self._has_deny_key)
        if drawn.lines != self._lines:
            self._lines = drawn.lines
            self.styles.height = len(drawn.lines) + _FRAME_HEIGHT
            self.refresh()

    def _has_settled(self) -> bool:
        """The answers' buttons are dim until then."""
        left = max(self._queue.settles_at(), self._presses.held_until("y", "d", "D")) - time.monotonic()
        if self._when_settled:
            self._when_settled.stop()
        self._when_settled = self.set_timer(left, self._draw) if 0 < left < float("inf") else None
        return left <= 0

    def render_line(self, y: int) -> Strip:
        line = self._lines[y] if y < len(self._lines) else []
        return Strip(line).adjust_cell_length(self.size.width).apply_style(self.rich_style)

    def on_resize(self) -> None:
        self._draw()

    async def on_click(self, event: events.Click) -> None:
        if event.chain == 1 and (action := event.style.meta.get("action")):
            await self.app.run_action(action)
