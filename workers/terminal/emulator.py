"""A headless terminal: what an engine's screen shows, and what it reports about itself."""

from collections.abc import Callable
from typing import Any

import pyghostty
from pyghostty.core import UnknownSequence, ffi

from .colours import Colours
from .protocol import BRACKETED_PASTE
from .snapshot import ScreenSnapshot, set_colour, set_limit

COLUMNS, ROWS = 120, 40
# About 2,000 lines. The limit in lines is kept out of reach, because pruning by it is nine times slower.
_SCROLLBACK_BYTES, _SCROLLBACK_LINES = 5 << 19, 1 << 20
_MOST_CHARACTERS = 1 << 20
_STATUS = b"7501;"
_SHOW_CURSOR, _REPORT_COLOUR_SCHEME = 25, 2031


class Terminal:
    def __init__(self, answer: Callable[[bytes], None], columns: int = COLUMNS, rows: int = ROWS) -> None:
        """`answer` takes the terminal's replies to the engine's queries."""
        self._answer = answer
        self._colours = colours = Colours()
        self._screen = pyghostty.Terminal(columns, rows, _SCROLLBACK_LINES, fg=colours.text, bg=colours.background)
        set_limit(self._screen, "SCROLLBACK_MAX_BYTES", _SCROLLBACK_BYTES)
        self._screen.on_reply(answer)
        self._screen.on_unknown_sequence(self._read_status)
        self.snapshot = ScreenSnapshot(self._screen)
        # The last OSC 7501 report for each record id; "" is the engine itself.
        self.status: dict[str, dict[str, str]] = {}

    def feed(self, output: bytes) -> None:
        self._screen.feed(output)

    def resize(self, columns: int, rows: int) -> None:
        self._screen.resize(columns, rows)

    def set_colours(self, colours: Colours) -> None:
        """An engine that has asked to hear of a change is told."""
        if colours != self._colours:
            self._colours = colours
            set_colour(self._screen, "FOREGROUND", colours.text)
            set_colour(self._screen, "BACKGROUND", colours.background)
            if self._screen.mode(_REPORT_COLOUR_SCHEME):
                self._answer(b"\x1b[?997;%dn" % (2 if colours.is_light else 1))

    def rows(self) -> list[str]:
        """The visible rows, without trailing blanks."""
        rows = self._screen.text().split("\n")
        return rows + [""] * (self._screen.size[1] - len(rows))

    def coloured(self) -> str:
        """The visible rows with their SGR styles, and no other sequence. Each row starts and ends unstyled."""
        columns, rows = self.size
        return "\n".join(self.snapshot.row(row, columns) for row in range(rows))

    def contents(self) -> str:
        """The end of the scrollback, and the screen, as plain text."""
        return self._screen.contents()[-_MOST_CHARACTERS:]

    def style(self, column: int, row: int) -> dict[str, Any]:
        """One cell's `faint`, `inverse`, `fg` and so on."""
        return self._screen.style(column, row)

    @property
    def size(self) -> tuple[int, int]:
        """Columns and rows."""
        return self._screen.size

    @property
    def cursor(self) -> tuple[int, int]:
        """Column and row, from zero."""
        return self._screen.cursor

    @property
    def cursor_visible(self) -> bool:
        return self._screen.mode(_SHOW_CURSOR)

    @property
    def title(self) -> str:
        title = self._screen.get("title", "GhosttyString")
        return ffi.buffer(title.ptr, title.len)[:].decode(errors="replace") if title.len else ""

    @property
    def bracketed_paste(self) -> bool:
        return self._screen.mode(BRACKETED_PASTE)

    def _read_status(self, sequence: UnknownSequence) -> None:
        if sequence.kind != "osc" or not sequence.content.startswith(_STATUS):
            return
        body = sequence.content.removeprefix(_STATUS).decode(errors="replace")
        if body == "?":  # Claude Code reports only to a terminal that answers this probe.
            self._answer(b"\x1b]7501;?\x1b\\")
            return
        report = {key: value for key, _, value in (pair.partition("=") for pair in body.split(":"))}
        record = report.get("id", "")
        if report.get("state") != "clear":
            self.status[record] = report
        elif record:
            self.status.pop(record, None)
        else:
            self.status.clear()
