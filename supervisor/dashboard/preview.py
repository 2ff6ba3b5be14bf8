"""The selected agent's screen. Only its colours take effect."""

import itertools

from rich.text import Text
from textual.strip import Strip
from textual.widget import Widget


def excerpt(screen: str, height: int) -> list[Text]:
    """The end of the screen. Full-screen engines leave many blank lines, which are dropped first."""
    lines = list(Text.from_ansi(screen).split("\n"))
    while lines and not lines[-1].plain.strip():
        lines.pop()
    if len(lines) > height:
        runs = itertools.groupby(lines, lambda line: not line.plain.strip())
        lines = [line for blank, run in runs for line in itertools.islice(run, 1 if blank else None)]
    return lines[-height:]


class Preview(Widget):
    def __init__(self) -> None:
        super().__init__()
        self._shown = ""
        self._strips: list[Strip] | None = None

    def show(self, screen: str) -> None:
        if screen != self._shown:
            self._shown, self._strips = screen, None
            self.refresh()

    def on_resize(self) -> None:
        self._strips = None
        self.refresh()

    def render_line(self, y: int) -> Strip:
        if self._strips is None:
            self._strips = [Strip(line.render(self.app.console)) for line in excerpt(self._shown, self.size.height)]
        strip = self._strips[y] if y < len(self._strips) else Strip([])
        return strip.adjust_cell_length(self.size.width).apply_style(self.rich_style)
