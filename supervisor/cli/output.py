"""Prints for the commands. All text goes through `inert`, since much of it comes from agents."""

import json
import os
import shutil
import sys
import textwrap
import unicodedata
from collections.abc import Sequence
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
                subsequent_indent=indent,
                break_long_words=False,
                break_on_hyphens=False,
            )
        )


def say_json(value: Any) -> None:
    click.echo(json.dumps(value))  # ASCII only, so no escape sequence or direction mark gets through.


def _width(text: str) -> int:
    if text.isascii():
        return len(text)
    return sum(
        0 if unicodedata.combining(letter) else 1 + (unicodedata.east_asian_width(letter) in "WF") for letter in text
    )


def say_table(headings: Sequence[str], rows: Sequence[Sequence[str]], colours: Sequence[str | None] = ()) -> None:
    cells = [[inert(cell) for cell in row] for row in (headings, *rows)]
    widths = [max(map(_width, column)) for column in zip(*cells, strict=True)]
    lines = [
        "  ".join(cell + " " * (width - _width(cell)) for cell, width in zip(row, widths, strict=True)).rstrip()
        for row in cells
    ]
    painted = (paint(line, colours[index] if colours else None) for index, line in enumerate(lines[1:]))
    click.echo("\n".join([paint(lines[0], bold=True), *painted]))
