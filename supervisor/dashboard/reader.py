"""Shows a text of any length in full: a message, a card or a request. Only the lines in view are drawn."""

import math
import time
from collections.abc import Callable
from typing import ClassVar

from rich.segment import Segment
from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import HorizontalGroup
from textual.geometry import Size
from textual.message import Message
from textual.scroll_view import ScrollView
from textual.strip import Strip

from .dialogs import Dialog
from .widgets import KeyButton, PlainLabel
from .wrapping import quoted, wrapped

_AROUND_THE_TEXT = 7  # lines of the frame, the buttons and a refusal


class Pager(ScrollView, can_focus=True):
    DEFAULT_CSS = "Pager { overflow-x: hidden; scrollbar-size-vertical: 1; }"
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("j", "scroll_down"),
        Binding("k", "scroll_up"),
        Binding("space", "page_down"),
    ]

    class EndShown(Message):
        pass

    def __init__(self, text: str, wrap: Callable[[str, int], list[str]]) -> None:
        super().__init__()
        self.end_shown_at = math.inf  # on the monotonic clock
        self._text, self._wrap = text, wrap
        self._lines: list[str] = []
        self._width = 0

    def on_resize(self) -> None:
        width = self.outer_size.width - 2  # The scrollbar takes the rest.
        if width > 0 and width != self._width:
            self._width, self._lines = width, self._wrap(self._text, width)
            self.virtual_size = Size(width, len(self._lines))
        self.styles.height = max(min(len(self._lines), self.app.size.height - _AROUND_THE_TEXT), 1)
        self.refresh()

    def render_line(self, y: int) -> Strip:
        index = self.scroll_offset.y + y
        if index == len(self._lines) - 1 and self.end_shown_at == math.inf:
            self.end_shown_at = time.monotonic()
            self.post_message(self.EndShown())
        text = self._lines[index] if index < len(self._lines) else ""
        return Strip([Segment(text)]).adjust_cell_length(self.size.width).apply_style(self.rich_style)


class TextDialog(Dialog[bool]):
    """Ends with True if the owner wants to reply."""

    AUTO_FOCUS = "Pager"
    DEFAULT_CSS = "TextDialog Pager { height: 1; }"
    BINDINGS: ClassVar[list[BindingType]] = [Binding("q,enter,question_mark", "dismiss"), Binding("r", "reply")]

    def __init__(self, heading: str, text: str, may_reply: bool = False, is_quote: bool = False) -> None:
        super().__init__()
        self._heading, self._may_reply = heading, may_reply
        self._pager = Pager(text, quoted if is_quote else wrapped)
        self._refusal = PlainLabel(id="refusal")

    def compose(self) -> ComposeResult:
        with self.frame(self._heading):
            yield from (self._pager, self._refusal)
            yield HorizontalGroup(*self._buttons(), KeyButton("[Esc] Close", "screen.dismiss", "close"))

    def _buttons(self) -> list[KeyButton]:
        return [KeyButton("[r] Reply", "screen.reply", "reply")] if self._may_reply else []

    def on_resize(self) -> None:
        self._pager.on_resize()

    def action_reply(self) -> None:
        if self._may_reply:
            self.dismiss(True)
