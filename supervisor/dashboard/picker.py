"""A list whose selection is a key, not a position, so it never slides to a neighbour. It draws only what shows."""

from collections.abc import Callable, Hashable, Sequence
from typing import Any

from rich.segment import Segment
from rich.style import Style
from textual import events
from textual.geometry import Region, Size
from textual.message import Message
from textual.scroll_view import ScrollView
from textual.strip import Strip

from .cells import Line, cell

_MARGIN = 2  # The selection's mark goes here.


class Picker(ScrollView, can_focus=False):
    DEFAULT_CSS = "Picker { overflow-x: hidden; scrollbar-size-vertical: 1; }"

    class Moved(Message):
        """What is selected or in view has changed."""

    class Clicked(Message):
        def __init__(self, picker: "Picker", twice: bool) -> None:
            super().__init__()
            self.picker, self.twice = picker, twice

    def __init__(self, id: str) -> None:
        super().__init__(id=id)
        self.keys: Sequence[Hashable] = ()
        self.selected: Any = None
        self._heading: Callable[[int], Line] = lambda width: []
        self._line: Callable[[Any, int], Line] = lambda key, width: []
        self._empty = ""
        self._active = True
        self._drawn: dict[int, Line] = {}

    def show(
        self,
        keys: Sequence[Hashable],
        heading: Callable[[int], Line],
        line: Callable[[Any, int], Line],
        empty: str,
        active: bool = True,
    ) -> None:
        followed = keys != self.keys and self.selected in self.in_view
        self.keys, self._heading, self._line, self._empty, self._active = keys, heading, line, empty, active
        if self.selected not in keys:
            self.selected = None
        self.virtual_size = Size(0, len(keys) + 1)
        if followed:
            self.call_after_refresh(self._reveal)
        self._redraw()

    @property
    def in_view(self) -> Sequence[Hashable]:
        return self.keys[self.scroll_offset.y : self.scroll_offset.y + max(self.size.height - 1, 0)]

    @property
    def line_width(self) -> int:
        return self.size.width - _MARGIN - (2 if self.show_vertical_scrollbar else 0)

    def select(self, key: Hashable) -> None:
        if key in self.keys:
            self.selected = key
            self._reveal()
            self._redraw()
            self.post_message(self.Moved())

    def preselect(self, key: Hashable | None) -> None:
        """Select a key that the next `show` is going to list."""
        self.selected = key

    def clear(self) -> None:
        self.keys, self.selected = (), None

    def step(self, lines: int) -> None:
        if self.keys:
            index = self.scroll_offset.y if self.selected is None else self.keys.index(self.selected) + lines
            self.select(self.keys[min(max(index, 0), len(self.keys) - 1)])

    def _reveal(self) -> None:
        if self.selected in self.keys and self.size.height > 1:
            index = self.keys.index(self.selected)
            top = min(max(self.scroll_offset.y, index - self.size.height + 2), index)
            self.scroll_to(y=top, animate=False, immediate=True)

    def _redraw(self) -> None:
        for y, drawn in list(self._drawn.items()):
            if drawn != self._compose_line(y):
                self.refresh(Region(0, y, self.size.width, 1))

    def _compose_line(self, y: int) -> Line:
        width, index = self.line_width, self.scroll_offset.y + y - 1
        if y == 0:
            return list(Segment.apply_style([Segment("  "), *self._heading(width)], Style(dim=True)))
        if index >= len(self.keys):
            return [Segment("  "), cell(self._empty, width)] if index == 0 else []
        line = self._line(self.keys[index], width)
        if self.keys[index] != self.selected:
            return [Segment("  "), *line]
        first = Segment.apply_style([Segment("▶ "), *line[:1]], post_style=Style(reverse=self._active))
        return [*first, *line[1:]]

    def render_line(self, y: int) -> Strip:
        self._drawn[y] = line = self._compose_line(y)
        return Strip(line).adjust_cell_length(self.size.width).apply_style(self.rich_style)

    def watch_scroll_y(self, old_value: float, new_value: float) -> None:
        super().watch_scroll_y(old_value, new_value)
        self.post_message(self.Moved())

    def on_resize(self) -> None:
        self._drawn.clear()
        self.refresh()
        self._reveal()
        self.post_message(self.Moved())

    def on_click(self, event: events.Click) -> None:
        if 0 < event.y <= len(self.in_view):
            self.select(self.in_view[event.y - 1])
            self.post_message(self.Clicked(self, event.chain == 2))
