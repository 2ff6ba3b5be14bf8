"""Finds Qwen Code's input box by its shape, and tells a draft from a placeholder in any language."""

import re
from typing import Any, NamedTuple

from ...terminal.view import TerminalView

_RULE = "──"
# The glyph is `*` when tools are auto-approved, `!` in shell mode, and `(r:)` in a history search.
_GLYPH = re.compile(r"([>*!]|\(r:\))( |$)")
_INDENTED = re.compile(r"  \S")  # Every placeholder starts like this.
_MOST_ROWS = 10  # A longer draft scrolls, and its top row may then be any of its lines.
# For a screen reader, the box has no bottom line, and most modes have a translated label in the glyph's place.
_LABELLED = re.compile(r"(\S.*? )(  \S.*)")
_MAY_BE_SHELL_MODE = re.compile(r"shell mode enabled|-- (INSERT|NORMAL) --")  # These are never translated.


class Box(NamedTuple):
    top: int  # the row of its top line
    bottom: int
    text: str | None  # None means that a line typed now would not be a prompt.


class BoxReader:
    def __init__(self) -> None:
        self._placeholders: set[str] = set()
        self._placeholder_colour: Any = None
        self._last_draft: str | None = None
        self._labels: list[str] = []

    def read(self, terminal: TerminalView, rows: list[str]) -> Box | None:
        rules = [number for number, row in enumerate(rows) if row.startswith(_RULE)]
        if len(rules) >= 2 and (glyph := _GLYPH.match(rows[rules[-2] + 1])):
            top, bottom = rules[-2:]
            lines = [row[2:] for row in rows[top + 1 : bottom]]
            return Box(top, bottom, self._text(terminal, lines, 2, top + 1) if glyph[1] in ">*" else None)
        return self._read_for_screen_reader(terminal, rows, rules[-1]) if rules else None

    def _read_for_screen_reader(self, terminal: TerminalView, rows: list[str], top: int) -> Box | None:
        first, *rest = [row for row in rows[top + 1 :] if row] or [""]
        label = next((label for label in self._labels if first.ljust(len(label)).startswith(label)), None)
        if label is None:
            found = _LABELLED.fullmatch(first)
            if not found or (self._placeholders and _squeezed(found[2], *rest) not in self._placeholders):
                return None
            self._labels.append(label := found[1])
        text = self._text(terminal, [first[len(label) :], *rest], len(label), top + 1)
        # The engine never starts in shell mode. Only the footer tells that label from the other later ones.
        if label != self._labels[0] and any(map(_MAY_BE_SHELL_MODE.search, rows[:top])):
            return Box(top, len(rows), None)
        return Box(top, len(rows), text)

    def _text(self, terminal: TerminalView, lines: list[str], column: int, row: int) -> str:
        text = " ".join(line.rstrip("\u200b ") for line in lines)
        colour = terminal.style(column + 1, row)["fg"]  # The cursor hides the colour of the first letter.
        at_start = _cursor_is_at(terminal, column, row)
        if _INDENTED.match(text) and len(lines) < _MOST_ROWS and self._is_placeholder(_squeezed(text), at_start):
            self._placeholders.add(_squeezed(text))
            self._placeholder_colour = colour
            return ""
        # A suggested prompt takes the placeholder's place, and only its colour tells it from a draft.
        if colour is not None and colour == self._placeholder_colour and at_start:
            return ""
        self._last_draft = _squeezed(text)
        return text or " "

    def _is_placeholder(self, text: str, at_start: bool) -> bool:
        """The box starts empty. Later `/vim` or `/language` may bring other words, which nobody was seen to type."""
        if text in self._placeholders or (not self._placeholders and self._last_draft is None):
            return True
        return at_start and not (self._last_draft or "").endswith(text)


def _cursor_is_at(terminal: TerminalView, column: int, row: int) -> bool:
    """The engine paints a cursor of its own, and moves the terminal's there except for a screen reader."""
    return terminal.cursor == (column, row) or terminal.style(column, row)["bg"] is not None


def _squeezed(*lines: str) -> str:
    """The same text wraps differently at another width."""
    return "".join("".join(lines).split())
