"""Prints for the commands. All text goes through `inert`, since much of it comes from agents."""

import itertools
import json
import os
import re
import shutil
import sys
import textwrap
import unicodedata
from collections.abc import Collection, Sequence
from typing import Any

import click

from ...config.text import inert


def paint(text: str, colour: str | None = None, bold: bool = False) -> str:
    plain = os.environ.get("NO_COLOR") or not (colour or bold)
    return inert(text) if plain else click.style(inert(text), fg=colour, bold=bold or None)


def say(text: str = "", colour: str | None = None, bold: bool = False) -> None:
    click.echo(paint(text, colour, bold))


def say_wrapped(text: str, indent: str = "  ") -> None:
    width = min(shutil.get_terminal_size().columns, 110) if sys.stdout.isatty() else sys.maxsize
    for line in inert(text).split("\n"):
        say(
            textwrap.fill(
                line,
                width,
                initial_indent=indent,
                subsequent_indent=indent + ("│   " if line.startswith("│ ") else ""),  # A quote stays marked.
                break_long_words=False,
                break_on_hyphens=False,
            )
        )


def say_json(value: Any) -> None:
    click.echo(json.dumps(value))  # ASCII only, so no escape sequence or direction mark gets through.


def say_structs(value: Any) -> None:
    """The same for msgspec's structs, and several times as fast on a long list."""
    import msgspec

    data = msgspec.json.encode(value)
    if not data.isascii():
        data = re.sub(rb"[\x80-\xff]+", lambda found: json.dumps(found[0].decode())[1:-1].encode(), data)
    click.echo(data)


def width_of(text: str) -> int:
    if text.isascii():
        return len(text)
    return sum(
        0 if unicodedata.combining(letter) else 1 + (unicodedata.east_asian_width(letter) in "WF") for letter in text
    )


def cut(text: str, width: int) -> str:
    """To that many of a terminal's columns."""
    if width_of(text) <= width:
        return text
    used = itertools.accumulate(map(width_of, text))
    return text[: sum(1 for total in used if total < width)] + "…"


def table_lines(rows: Sequence[Sequence[str]], numbers: Collection[int] = ()) -> list[str]:
    """`numbers` are the columns that are set to the right."""
    cells = [[inert(cell) for cell in row] for row in rows]
    widths = [max(map(width_of, column)) for column in zip(*cells, strict=True)]

    def padded(column: int, cell: str) -> str:
        padding = " " * (widths[column] - width_of(cell))
        return padding + cell if column in numbers else cell + padding

    return ["  ".join(itertools.starmap(padded, enumerate(row))) for row in cells]


def say_table(
    headings: Sequence[str],
    rows: Sequence[Sequence[str]],
    colours: Sequence[str | None] = (),
    numbers: Collection[int] = (),
) -> None:
    lines = [line.rstrip() for line in table_lines((headings, *rows), numbers)]
    painted = (paint(line, colours[index] if colours else None) for index, line in enumerate(lines[1:]))
    click.echo("\n".join([paint(lines[0], bold=True), *painted]))
