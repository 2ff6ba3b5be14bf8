"""Tells by its shape that an unknown program's screen asks something, so that a typed line would answer it. Pure."""

import re
from collections.abc import Sequence

_LAST_ROWS = 12
_FRAME = " │┃|╭╮╰╯─"
_END = r"\s*[:：>›»]?$"
_ASKS_AT_CURSOR = re.compile(
    "|".join(
        (
            rf"[?？]\s*([\[(].*[\])])?{_END}",  # Trust this folder? [always]
            r"\b(password|passphrase|api key|token)( for .*)?[:：]$",
        )
    ),
    re.IGNORECASE,
)
_OFFERS_CHOICES = re.compile(
    "|".join(
        (
            rf"[\[(][^\W\d]{{1,3}}(/[^\W\d]{{1,4}})+[\])]\s*(\[\w+\])?{_END}",  # [y/N], (yes/no)
            r"[\[(]y[\])]es\W+n\W?o",  # (Y)es/(N)o
            r"\b(enter|return|any key) (to )?(continue|confirm|accept|select|proceed)",
        )
    ),
    re.IGNORECASE,
)
# Outside a frame, a bullet marks a model's answer.
_OPTION = re.compile(r"[\s│┃|]*?(?P<pointer>[❯›>▶→◉]|│ +●)?\s*\[?\d[.)\]] +\S")
_POINTED_AT = re.compile(r"[\s│┃|]*[❯›▶→◉] (?=\S)")
_LONGEST_OPTION = 40


def asks_something(rows: Sequence[str], cursor_row: int | None) -> bool:
    """`cursor_row` is None while the cursor is hidden. A model's own question is above the cursor, and is none."""
    filled = [index for index, row in enumerate(rows) if row.strip(_FRAME)][-_LAST_ROWS:]
    if not filled:
        return False
    shown = [rows[index].rstrip() for index in filled]
    at_cursor = "" if cursor_row is None else rows[cursor_row].strip()
    if _OFFERS_CHOICES.search(at_cursor or shown[-1]) or _ASKS_AT_CURSOR.search(at_cursor):
        return True
    if at_cursor.endswith(("]:", "):")):  # It names its default, under a numbered list.
        return len(shown) > 2 and all(_OPTION.match(row) for row in shown[-3:-1])
    return not at_cursor and _has_menu(rows[filled[0] :])


def _has_menu(rows: Sequence[str]) -> bool:
    """A pointer at one of several options that are numbered, or that are short and line up."""
    options = [match for row in rows if (match := _OPTION.match(row))]
    if len(options) > 1 and sum(bool(match["pointer"]) for match in options) == 1:
        return True
    for index, row in enumerate(rows):
        if pointed := _POINTED_AT.match(row):
            neighbours = (*rows[max(index - 1, 0) : index], *rows[index + 1 : index + 2])
            if _is_option(row, pointed.end()) and any(
                _is_option(other, pointed.end()) and not other[: pointed.end()].strip(f"{_FRAME}○◯")
                for other in neighbours
            ):
                return True
    return False


def _is_option(row: str, column: int) -> bool:
    return row[column : column + 1].isalnum() and len(row[column:].strip(_FRAME)) <= _LONGEST_OPTION
