"""Writes part of a row cell by cell. libghostty's formatter is faster, but drops links and gives gaps a style."""

import itertools
from typing import Any, NamedTuple

import pyghostty
from pyghostty.core import ffi
from pyghostty.core import lib as _lib

lib: Any = _lib
_ATTRIBUTES = {"bold": 1, "faint": 2, "italic": 3, "blink": 5, "inverse": 7, "invisible": 8, "strikethrough": 9}
_ATTRIBUTES |= {"overline": 53}
_COLOURS = {"fg": 38, "bg": 48, "underline_color": 58}
_MAX_CODEPOINTS, _MAX_LINK = 64, 4096


class Cell(NamedTuple):
    text: str = ""  # It is empty if nothing has been written there, which is not the same as a space.
    style: str = ""  # SGR parameters, each after a semicolon
    link: bytes = b""


class Cells:
    def __init__(self, screen: pyghostty.Terminal) -> None:
        self._screen = screen

    def whole_characters(self, row: int, columns: range) -> range:
        """Moves the ends so that neither cuts a wide character, nor takes the gap of one that went to the next row."""
        start = columns.start - (self._width(columns.start, row) == lib.GHOSTTY_CELL_WIDE_SPACER_TAIL)
        stop = columns.stop - (self._width(columns.stop - 1, row) == lib.GHOSTTY_CELL_WIDE_SPACER_HEAD)
        return range(start, stop)

    def paint(self, row: int, columns: range) -> bytes:
        """For a cursor that is on the right row."""
        cells = [(column, cell) for column in columns if (cell := self.cell(column, row)) is not None]
        if self._wraps(row):  # Erasing any part of the row would part it from the next.
            cells = [(column, cell._replace(text=cell.text or " ")) for column, cell in cells]
        painted = b""
        for (is_written, style, link), run in itertools.groupby(cells, lambda one: (bool(one[1].text), *one[1][1:])):
            places, alike = zip(*run, strict=True)
            text = "".join(cell.text for cell in alike) if is_written else f"\x1b[{len(alike)}X"
            drawn = f"\x1b[{places[0] + 1}G\x1b[0{style}m{text}".encode()
            painted += b"\x1b]8;;%b\x1b\\%b\x1b]8;;\x1b\\" % (link, drawn) if link else drawn
        return painted

    def background(self, column: int, row: int) -> str:
        """The SGR parameters of a cell that has been erased in a colour."""
        cell = self._raw(self._screen.ref(column, row))
        content = _get(cell, lib.GHOSTTY_CELL_DATA_CONTENT_TAG, "GhosttyCellContentTag*")[0]
        if content == lib.GHOSTTY_CELL_CONTENT_BG_COLOR_PALETTE:
            return _colour(48, ("palette", _get(cell, lib.GHOSTTY_CELL_DATA_COLOR_PALETTE, "uint8_t*")[0]))
        if content == lib.GHOSTTY_CELL_CONTENT_BG_COLOR_RGB:
            return _colour(48, ("rgb", _get(cell, lib.GHOSTTY_CELL_DATA_COLOR_RGB, "uint8_t[3]")))
        return ""

    def cell(self, column: int, row: int) -> Cell | None:
        """None for the second half of a wide character."""
        if not self._has(column, row) or not (cell := self._raw(place := self._screen.ref(column, row))):
            return Cell()
        if not _get(cell, lib.GHOSTTY_CELL_DATA_HAS_TEXT, "bool*")[0]:
            is_half = self._width(column, row) == lib.GHOSTTY_CELL_WIDE_SPACER_TAIL
            return None if is_half else Cell(style=self.background(column, row))
        style, link = "", b""
        if _get(cell, lib.GHOSTTY_CELL_DATA_HAS_STYLING, "bool*")[0]:
            style = _parameters(self._screen.style(column, row))
        if _get(cell, lib.GHOSTTY_CELL_DATA_HAS_HYPERLINK, "bool*")[0]:
            link = bytes(_read(lib.ghostty_grid_ref_hyperlink_uri, place, "uint8_t[]", _MAX_LINK))
        codepoints = _read(lib.ghostty_grid_ref_graphemes, place, "uint32_t[]", _MAX_CODEPOINTS)
        text = "".join(chr(code) for code in codepoints if code >= 0xA0 or 0x20 <= code < 0x7F)
        return Cell(text or " ", style, link)

    def _width(self, column: int, row: int) -> int:
        if not self._has(column, row):
            return lib.GHOSTTY_CELL_WIDE_NARROW
        return _get(self._raw(self._screen.ref(column, row)), lib.GHOSTTY_CELL_DATA_WIDE, "GhosttyCellWide*")[0]

    def _wraps(self, row: int) -> bool:
        found: Any = ffi.new("GhosttyRow*")
        wraps: Any = ffi.new("bool*")
        if self._has(0, row):
            lib.ghostty_grid_ref_row(self._screen.ref(0, row), found)
            lib.ghostty_row_get(found[0], lib.GHOSTTY_ROW_DATA_WRAP, wraps)
        return wraps[0]

    def _has(self, column: int, row: int) -> bool:
        columns, rows = self._screen.size
        return column < columns and row < rows

    def _raw(self, place: Any) -> int:
        cell: Any = ffi.new("GhosttyCell*")
        lib.ghostty_grid_ref_cell(place, cell)
        return cell[0]


def _get(cell: int, what: int, kind: str) -> Any:
    found = ffi.new(kind)
    lib.ghostty_cell_get(cell, what, found)
    return found


def _read(function: Any, place: Any, kind: str, most: int) -> list[int]:
    """Nothing, if there is more than `most`."""
    found: Any = ffi.new(kind, most)
    size: Any = ffi.new("size_t*")
    return list(found[0 : size[0]]) if function(place, found, most, size) == lib.GHOSTTY_SUCCESS else []


def _parameters(style: dict[str, Any]) -> str:
    parameters = [f";{code}" for name, code in _ATTRIBUTES.items() if style[name]]
    if underline := style["underline"]:
        parameters.append(";4" if underline == 1 else f";4:{underline}")
    return "".join([*parameters, *(_colour(code, style[name]) for name, code in _COLOURS.items() if style[name])])


def _colour(code: int, colour: tuple[str, Any]) -> str:
    kind, value = colour
    return f";{code};5;{value}" if kind == "palette" else f";{code};2;{';'.join(map(str, value))}"
