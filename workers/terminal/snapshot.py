"""Writes a headless terminal's state as the escape sequences that bring a real one to the same state."""

import re
from typing import Any

import pyghostty
from pyghostty.core import check, ffi, init_sized
from pyghostty.core import lib as _lib

from .cells import Cells
from .protocol import ALTERNATE_SCREENS, HOLD, MODES, PLAIN_PEN, set_mode

lib: Any = _lib
Point = tuple[int, int, str]  # column, row, and what they count from

_INSERT, _ORIGIN, _WRAP = 4, 6, 7
_WHOLE_SCREEN = PLAIN_PEN + b"\x1b[?6l\x1b[r"
_STYLE = re.compile(rb"\x1b\[[\d;:]*m")
_CONTROLS = re.compile(r"\x1b(?!\[[\d;:]*m)|[\x00-\x1a\x1c-\x1f\x7f-\x9f]")
_MAX_UNFINISHED = 1 << 16


def _handle(screen: Any) -> Any:
    """For the parts of libghostty that pyghostty does not wrap."""
    return screen._t[0]


def set_limit(screen: pyghostty.Terminal, name: str, limit: int) -> None:
    option = getattr(lib, f"GHOSTTY_TERMINAL_OPT_{name}")
    check(lib.ghostty_terminal_set(_handle(screen), option, ffi.new("size_t*", limit)), name)


def set_colour(screen: pyghostty.Terminal, name: str, rgb: tuple[int, int, int]) -> None:
    option = getattr(lib, f"GHOSTTY_TERMINAL_OPT_COLOR_{name}")
    check(lib.ghostty_terminal_set(_handle(screen), option, ffi.new("GhosttyColorRgb*", rgb)), name)


class ScreenSnapshot:
    def __init__(self, screen: pyghostty.Terminal) -> None:
        self._screen = screen
        self._handle = _handle(screen)
        self.cells = Cells(screen)
        set_limit(screen, "CONTINUATION_MAX_BYTES", _MAX_UNFINISHED)

    @property
    def alternate(self) -> bool:
        return self._screen.get("active_screen", "int") != 0

    def row(self, row: int, width: int) -> str:
        """Text and SGR, and nothing else."""
        text = self._format((0, row, "active"), (width - 1, row, "active")).decode()
        return _CONTROLS.sub("", text) or self._blank_row(row, width)

    def rows_used(self) -> int:
        """Down to the last that has text."""
        return self._screen.text().rstrip().count("\n") + 1

    def is_blank(self, row: int, columns: range) -> bool:
        width, height = self._screen.size
        if row >= height or columns.start >= width:
            return True
        text = self._format((columns.start, row, "active"), (min(columns.stop, width) - 1, row, "active"))
        return not _STYLE.sub(b"", text).strip()

    def settings(self) -> bytes:
        """The modes and keyboard protocols that differ from a fresh terminal's."""
        modes = {number: self._screen.mode(number) for number in MODES.keys() - {HOLD, _ORIGIN, *ALTERNATE_SCREENS}}
        modes[1049] = self.alternate
        changes = (
            set_mode(number, modes[number]) for number, usual in MODES.items() if modes.get(number, usual) != usual
        )
        return b"".join(changes) + self._state("keyboard", "kitty_keyboard")

    def history(self, rows: int) -> bytes:
        """Moves the lines above the screen into the scrollback of a terminal with this many rows."""
        columns = self._screen.size[0]
        if not (lines := self._screen.get("scrollback_rows", "size_t")):
            return b""
        text = self._format((0, 0, "history"), (columns - 1, lines - 1, "history"), unwrap=True)
        return b"%b%b\x1b[H%b\r%b" % (_WHOLE_SCREEN, _paint([""] * rows), text, b"\n" * rows)

    def screen(self, columns: int, rows: int) -> bytes:
        """For a terminal of any size. A smaller one gets the left edge, and the rows around the cursor."""
        (width, height), top = self._screen.size, self.top_row(rows)
        lines = [self.row(row, min(columns, width)) if row < height else "" for row in range(top, top + rows)]
        region = self._state("scrolling_region") if (columns, rows) == (width, height) else b""
        pen = region + self._pen(columns, rows)
        return set_mode(HOLD, True) + _WHOLE_SCREEN + _paint(lines) + pen + set_mode(HOLD, False)

    def top_row(self, rows: int) -> int:
        """The first row that a terminal with this many shows."""
        return max(min(self._screen.cursor[1] + rows // 2, self._screen.size[1]) - rows, 0)

    def aside(self, columns: int, rows: int) -> tuple[bytes, bytes]:
        """What goes before and after some drawing that must neither wrap nor be felt by the engine's next output."""
        before, wrap = PLAIN_PEN + set_mode(_WRAP, False), set_mode(_WRAP, self._screen.mode(_WRAP))
        # There is only one saved cursor, and engines use it. But nothing else brings a relative cursor back.
        if self._screen.mode(_ORIGIN):
            return b"\x1b7" + set_mode(_ORIGIN, False) + before, wrap + b"\x1b8" + self._insert_mode()
        return before, b"\x1b[0m" + wrap + self._pen(columns, rows)

    def unfinished(self) -> bytes:
        """The start of the sequence or character that the engine's next output will complete."""
        return _collect(lib.ghostty_terminal_continuation_alloc, self._handle)

    def _pen(self, columns: int, rows: int) -> bytes:
        x, y = self._screen.cursor
        cursor = b"\x1b[%d;%dH" % (y - self.top_row(rows) + 1, x + 1)
        if (columns, rows) != self._screen.size:
            return cursor
        if self._screen.get("cursor_pending_wrap", "bool"):  # Only writing the last cell again brings that back.
            cursor += self.cells.paint(y, self.cells.whole_characters(y, range(x, x + 1)))
        return cursor + self._state("style", "hyperlink", "charsets") + self._insert_mode()

    def _insert_mode(self) -> bytes:
        return b"\x1b[4h" if self._screen.mode(_INSERT, ansi=True) else b""

    def _blank_row(self, row: int, width: int) -> str:
        """The formatter leaves out the colour of a row with no text."""
        colour = self.cells.background(0, row)
        return f"\x1b[0m\x1b[{colour[1:]}m{' ' * width}\x1b[0m" if colour else ""

    def _state(self, *extras: str) -> bytes:
        """The formatter gives state only after some text, so it is asked for one cell, which is cut off."""
        corner = 0, 0, "active"
        return self._format(corner, corner, *extras).removeprefix(self._format(corner, corner))

    def _format(self, start: Point, end: Point, *extras: str, unwrap: bool = False) -> bytes:
        selection: Any = init_sized("GhosttySelection")
        first, last = self._screen.ref(*start), self._screen.ref(*end)
        selection.start, selection.end = first[0], last[0]
        options: Any = init_sized("GhosttyFormatterTerminalOptions")
        options.emit, options.unwrap, options.selection = lib.GHOSTTY_FORMATTER_FORMAT_VT, unwrap, selection
        for extra in extras:
            setattr(options.extra if hasattr(options.extra, extra) else options.extra.screen, extra, True)
        formatter = ffi.new("GhosttyFormatter*")
        check(lib.ghostty_formatter_terminal_new(ffi.NULL, formatter, self._handle, options[0]), "formatter")
        try:
            return _collect(lib.ghostty_formatter_format_alloc, formatter[0])
        finally:
            lib.ghostty_formatter_free(formatter[0])


def _collect(produce: Any, source: Any) -> bytes:
    data, size = ffi.new("uint8_t**"), ffi.new("size_t*")
    if produce(source, ffi.NULL, data, size) != lib.GHOSTTY_SUCCESS or not size[0]:
        return b""
    try:
        return ffi.buffer(data[0], size[0])[:]
    finally:
        lib.ghostty_free(ffi.NULL, data[0], size[0])


def _paint(lines: list[str]) -> bytes:
    """Row by row, because some terminals copy a screen that is cleared at once into their scrollback."""
    return "".join(f"\x1b[{number}H\x1b[2K{line}" for number, line in enumerate(lines, 1)).encode()
