"""Writes a headless terminal's state as the escape sequences that bring a real one to the same state."""

import re
from typing import Any

import pyghostty
from pyghostty.core import check, ffi, init_sized
from pyghostty.core import lib as _lib

from .protocol import ALTERNATE_SCREENS, MODES, set_mode

lib: Any = _lib
Point = tuple[int, int, str]  # column, row, and what they count from

_HOLD = 2026  # synchronised output
_INSERT, _ORIGIN = 4, 6
_PLAIN_PEN = b"\x1b[0m\x1b]8;;\x1b\\\x1b(B\x0f\x1b[4l\x1b[?6l\x1b[r"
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
        set_limit(screen, "CONTINUATION_MAX_BYTES", _MAX_UNFINISHED)

    @property
    def alternate(self) -> bool:
        return self._screen.get("active_screen", "int") != 0

    def row(self, row: int, width: int) -> str:
        """Text and SGR, and nothing else."""
        text = self._format((0, row, "active"), (width - 1, row, "active")).decode()
        return _CONTROLS.sub("", text) or self._blank_row(row, width)

    def settings(self) -> bytes:
        """The modes and keyboard protocols that differ from a fresh terminal's."""
        modes = {number: self._screen.mode(number) for number in MODES.keys() - {_HOLD, _ORIGIN, *ALTERNATE_SCREENS}}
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
        return b"%b%b\x1b[H%b\r%b" % (_PLAIN_PEN, _paint([""] * rows), text, b"\n" * rows)

    def screen(self, columns: int, rows: int, notice: str = "") -> bytes:
        """For a terminal of any size. A smaller one gets the left edge, and the rows around the cursor."""
        width, height = self._screen.size
        x, y = self._screen.cursor
        top = max(min(y + rows // 2, height) - rows, 0)
        lines = [self.row(row, min(columns, width)) if row < height else "" for row in range(top, top + rows)]
        if notice:
            lines[0 if y - top >= rows - 1 else -1] = f"\x1b[7m{notice[: columns - 1].ljust(columns - 1)}\x1b[0m"
        if (columns, rows) == (width, height):
            pen = self._state("scrolling_region", "cursor", "style", "hyperlink", "charsets")
            if self._screen.mode(_INSERT, ansi=True):
                pen += b"\x1b[4h"
        else:
            pen = b"\x1b[%d;%dH" % (y - top + 1, x + 1)
        return set_mode(_HOLD, True) + _PLAIN_PEN + _paint(lines) + pen + set_mode(_HOLD, False)

    def unfinished(self) -> bytes:
        """The start of the sequence or character that the engine's next output will complete."""
        return _collect(lib.ghostty_terminal_continuation_alloc, self._handle)

    def _blank_row(self, row: int, width: int) -> str:
        """The formatter leaves out the colour of a row with no text."""
        cell, tag = ffi.new("GhosttyCell*"), ffi.new("GhosttyCellContentTag*")
        lib.ghostty_grid_ref_cell(self._screen.ref(0, row), cell)
        lib.ghostty_cell_get(cell[0], lib.GHOSTTY_CELL_DATA_CONTENT_TAG, tag)
        colour: Any = ffi.new("uint8_t[3]")
        if tag[0] == lib.GHOSTTY_CELL_CONTENT_BG_COLOR_PALETTE:
            lib.ghostty_cell_get(cell[0], lib.GHOSTTY_CELL_DATA_COLOR_PALETTE, colour)
            return f"\x1b[0m\x1b[48;5;{colour[0]}m{' ' * width}\x1b[0m"
        if tag[0] == lib.GHOSTTY_CELL_CONTENT_BG_COLOR_RGB:
            lib.ghostty_cell_get(cell[0], lib.GHOSTTY_CELL_DATA_COLOR_RGB, colour)
            return f"\x1b[0m\x1b[48;2;{';'.join(map(str, colour))}m{' ' * width}\x1b[0m"
        return ""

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
