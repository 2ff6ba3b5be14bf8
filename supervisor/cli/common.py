"""Options and output that the commands share. Whatever is printed goes through `say`, which keeps text inert."""

import json
import os
import shutil
import sys
import textwrap
import time
import unicodedata
from collections.abc import Sequence
from typing import Any

import click

from ...config.errors import UserError
from ...config.names import SERVICES, fold
from ...config.text import inert, span
from ..client.client import Client

as_json = click.option("--json", "as_json", is_flag=True, help="Print JSON, for scripts.")


def complete_name(context: click.Context, _: click.Parameter, typed: str) -> list[str]:
    takes_services = context.info_name in ("kill", "logs", "restart")
    try:
        names = Client(context.find_root().params.get("config")).names()
    except (UserError, OSError):
        return []
    return [inert(name) for name in (*names, *SERVICES * takes_services) if fold(name).startswith(fold(typed))]


agent_name = click.argument("name", shell_complete=complete_name)


class Time(click.ParamType):
    name = "time"

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> float:
        from ...config.document import seconds

        try:
            return seconds(str(value))
        except ValueError as error:
            self.fail(str(error), param, ctx)


def text_argument(text: str) -> str:
    """The argument, or standard input for `-`."""
    try:
        data = sys.stdin.buffer.read(8 << 20) if text == "-" else os.fsencode(text)
        return data.decode("utf-8-sig")
    except UnicodeDecodeError as error:
        raise UserError(f"The text is not UTF-8 (at byte {error.start}), so nothing was sent.") from None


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


def ago(moment: float | None) -> str:
    return "never" if moment is None else f"{span(round(max(time.time() - moment, 0)))} ago"


def clock(moment: float, with_day: bool = False) -> str:
    return time.strftime("%b %d %H:%M:%S" if with_day else "%H:%M:%S", time.localtime(moment))
