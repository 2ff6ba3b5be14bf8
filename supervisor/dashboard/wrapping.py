"""Breaks untrusted text into lines that fit. Nothing is dropped, so what fits is all there is."""

import re
from collections.abc import Iterator

from rich.cells import cell_len, chop_cells

from ...config.text import inert

_WORD = re.compile(r"[^ ]+ ?| ")
_NEW_LINE, _SAME_LINE = "│ ", "↳ "


def wrapped(text: str, width: int) -> list[str]:
    return [part for line in inert(text).expandtabs(4).split("\n") for part in _parts(line, width)]


def quoted(text: str, width: int) -> list[str]:
    """A request, behind a margin that it cannot forge. In a command, a new line and a wrapped one differ."""
    return [
        (_SAME_LINE if index else _NEW_LINE) + part
        for line in text.expandtabs(4).split("\n")
        for index, part in enumerate(_parts(_spelled_out(line), width - len(_NEW_LINE)))
    ]


def _spelled_out(line: str) -> str:
    """Characters that take no room, or only look like a space, would hide a part of the request."""
    if line.isprintable():
        return line
    return "".join(each if each.isprintable() else ascii(each)[1:-1] for each in line)


def _parts(line: str, width: int) -> Iterator[str]:
    width, part, used = max(width, 2), "", 0
    for word in _WORD.findall(line):
        size = len(word) if word.isascii() else cell_len(word)
        if used + size <= width:
            part, used = part + word, used + size
        elif size <= width:
            yield part
            part, used = word, size
        else:
            *full, part = chop_cells(part + word, width)
            yield from full
            used = cell_len(part)
    yield part
