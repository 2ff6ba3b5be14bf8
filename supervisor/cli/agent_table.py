"""The table of agents that `status` and `up` print. The note gets whatever width the other columns leave."""

import shutil
import sys
import time

import click

from ..client import wording
from ..client.status import AgentRow
from .output import cut, paint, table_lines, width_of

_COLOURS = {"out_of_sight": "red", "down": "red", "unknown": "yellow", "blocked": "yellow", "done": "green"}
_EMPTY = "-"
_LONGEST_BRANCH = 24
_LEAST_NOTE = 30  # With less room than this, a note goes on a line of its own.
_FIRST_TO_GO = ("LAST HOOK", "USAGE")


def show_agents(rows: list[AgentRow]) -> None:
    width = shutil.get_terminal_size().columns if sys.stdout.isatty() else sys.maxsize
    heading, *lines = _columns_that_fit(rows, width)
    notes = [wording.note_and_job(row) for row in rows]
    room = width - width_of(heading) - 2
    is_beside = room >= min(_LEAST_NOTE, max(map(width_of, notes), default=0))
    painted = [paint(f"{heading}  NOTE" if is_beside and any(notes) else heading.rstrip(), bold=True)]
    for row, line, note in zip(rows, lines, notes, strict=True):
        text = f"{line}  {cut(note, room)}" if is_beside else f"{line.rstrip()}\n  {cut(note, width - 2)}"
        painted.append(paint(text.rstrip(), _COLOURS.get(row["sight"]) or _COLOURS.get(wording.activity_word(row))))
    click.echo("\n".join(painted))


def _columns_that_fit(rows: list[AgentRow], width: int) -> list[str]:
    """A column that no agent has anything in is left out."""
    now = time.time()
    cells = [_cells(row, now) for row in rows]
    headings = [name for name in (cells[0] if cells else ["AGENT"]) if {row[name] for row in cells} != {_EMPTY}]
    droppable = [name for name in _FIRST_TO_GO if name in headings]
    while True:
        lines = table_lines([headings, *([row[name] for name in headings] for row in cells)])
        if width_of(lines[0]) <= width or not droppable:
            return lines
        headings.remove(droppable.pop(0))


def _cells(row: AgentRow, now: float) -> dict[str, str]:
    usage = row["usage"]
    cost = "" if usage["unpriced"] else f", {wording.dollars(usage['cost'])}"
    return {
        "AGENT": row["name"],
        "ENGINE": row["engine"] or _EMPTY,
        "BRANCH": cut(row["branch"] or _EMPTY, _LONGEST_BRANCH),
        "SIGHT": wording.shown_sight(row),
        "ACTIVITY": wording.activity_word(row),
        "LAST HOOK": wording.last_hook(row, now, " ago"),
        "MAIL": ", ".join(f"{number} {state}" for state, number in row["mail"].items() if number) or _EMPTY,
        "USAGE": f"{_rounded(usage['tokens'])} tokens{cost}" if usage["tokens"] else _EMPTY,
    }


def _rounded(number: int) -> str:
    if number >= 10**6:
        return f"{number / 10**6:,.1f}M"
    return f"{number // 1000}k" if number >= 10**4 else f"{number:,}"
