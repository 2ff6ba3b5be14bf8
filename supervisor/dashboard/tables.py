"""The lines of each list. They are segments, which have no markup, and every cell goes through `one_line`."""

import itertools
import time
from collections.abc import Callable, Hashable
from dataclasses import dataclass

from rich.cells import cell_len, set_cell_size
from rich.segment import Segment
from rich.style import Style

from ...config.text import one_line, span
from ..client.client import Json
from . import timeline
from .probe import Glimpse

Line = list[Segment]

_SIGHTS = {
    "in_sight": ("✓ in sight", "green"),
    "out_of_sight": ("! OUT OF SIGHT", "bold red"),
    "down": ("✗ DOWN", "bold red"),
    "unknown": ("? UNKNOWN", "bold yellow"),
    "starting": ("… starting", "cyan"),
    "unwatched": ("- unwatched", "dim"),
    "stopped": ("■ stopped", "dim"),
}
_HALTED = ("blocked", "limited", "paused")
_MARKS = {timeline.HOOK: "green", timeline.OUTPUT: "cyan", timeline.UNSEEN: "bold red"}


def cell(text: str, width: int, style: str = "none") -> Segment:
    """Exactly `width` columns, and one of space."""
    width = max(width, 1)
    text = one_line(text, width)
    if cell_len(text) > width:
        text = set_cell_size(text, width - 1) + "…"
    return Segment(set_cell_size(text, width + 1), Style.parse(style))


def age(moment: float, now: float) -> str:
    return span(round(max(now - moment, 0)))


def clock(moment: float) -> str:
    return time.strftime("%H:%M:%S", time.localtime(moment))


def note(row: Json) -> str:
    parts = (
        row["reason"] and row["reason"].replace("_", " "),
        row["detail"],
        row["mail_wait"] and f"mail waits: {row['mail_wait']}",
        row["outdated"] and "older build",
    )
    return "; ".join(filter(None, parts))


def _usage(usage: Json, roomy: bool) -> str:
    if not (number := usage["tokens"]):
        return "-"
    tokens = f"{number / 1e6:.1f}M" if number >= 999_500 else f"{number / 1e3:.0f}k" if number >= 1000 else str(number)
    if usage["unpriced"]:
        return tokens
    cost = f"${usage['cost']:.{2 if usage['cost'] < 100 else 0}f}"
    return f"{cost} {tokens}" if roomy else cost


def _mail(box: Json) -> Segment:
    if box["held"]:
        return cell(f"{box['held']} held", 7, "bold yellow")
    return cell(f"{box['queued']} due" if box["queued"] else "-", 7)


class AgentTable:
    def __init__(self, rows: dict[str, Json], glimpses: dict[str, Glimpse], now: float, scale: int) -> None:
        self._rows, self._glimpses, self._now, self._scale = rows, glimpses, now, scale
        self._longest = max([5, *map(cell_len, rows)])

    def _widths(self, width: int) -> tuple[int, int, int, int]:
        """Of the name, usage, timeline and note."""
        roomy = width >= 110
        name, usage = min(self._longest, 24 if roomy else 12), 13 if roomy else 6
        left = width - name - usage - 42
        cells = min(max(left * 2 // 3 if roomy else left, 1), timeline.MOST_CELLS)
        return name, usage, cells, left - cells - 1

    def heading(self, width: int) -> Line:
        name, usage, cells, rest = self._widths(width)
        window, hook, output = span(cells * self._scale), timeline.HOOK, timeline.OUTPUT
        legends = (
            f"LAST {window}: {hook} hook {output} output {timeline.UNSEEN} unseen",
            f"{window}: {hook} hook {output} output",
            f"{window} {hook}hook {output}out",
        )
        legend = next((legend for legend in legends if len(legend) <= cells), window)
        headings = ("AGENT", "SIGHT", "ACTIVITY", "HOOK", "MAIL", "USAGE", legend, "NOTE" * (rest > 4))
        return list(map(cell, headings, (name, 14, 8, 7, 7, usage, cells, rest)))

    def line(self, key: Hashable, width: int) -> Line:
        row, (name, usage, cells, rest) = self._rows[str(key)], self._widths(width)
        sight, sight_style = _SIGHTS[row["sight"]]
        activity, heard = row["activity"], row["last_hook_at"]
        hook = age(heard, self._now) if heard else "-" if row["sight"] in ("unwatched", "stopped") else "never"
        return [
            cell(row["name"], name, "bold"),
            cell(sight, 14, sight_style),
            cell(activity.upper(), 8, "bold yellow")
            if activity in _HALTED
            else cell("-" if activity == "unknown" else activity, 8),
            cell(hook, 7),
            _mail(row["mail"]),
            cell(_usage(row["usage"], usage > 6), usage),
            *self._timeline(row, cells),
            Segment(" "),
            cell(note(row) if rest > 4 else "", rest),
        ]

    def _timeline(self, row: Json, cells: int) -> Line:
        seen, flagged = self._glimpses.get(row["name"], Glimpse()), row["sight"] == "out_of_sight"
        marks = timeline.draw(seen.output_at, seen.hooks_at, flagged, seen.good_until, self._now, cells, self._scale)
        return [Segment("".join(run), Style.parse(_MARKS.get(mark, "dim"))) for mark, run in itertools.groupby(marks)]


@dataclass(frozen=True)
class Listing:
    """How one kind of record is listed. A last column holds its text."""

    columns: dict[str, int]
    cells: Callable[[Json], tuple[str, ...]]
    key: Callable[[Json], Hashable]
    in_full: Callable[[Json], str]
    empty: str

    def heading(self, width: int) -> Line:
        return [*map(cell, self.columns, self.columns.values()), cell("TEXT", 4)]

    def line(self, record: Json, width: int) -> Line:
        widths = [*self.columns.values(), width - sum(self.columns.values()) - len(self.columns)]
        style = {"held": "bold yellow", "done": "dim"}.get(record.get("state", ""), "none")
        return [cell(*pair, style) for pair in zip((*self.cells(record), record["text"] or ""), widths, strict=True)]


def _letter(letter: Json) -> str:
    onward = f" to {letter['forwarded_to']}" if letter["forwarded_to"] else ""
    state = ": ".join(filter(None, (letter["state"] + onward, letter["why"])))
    return f"Mail {letter['id']} from {letter['from']} to {letter['to']} is {state}\n\n{letter['text']}"


def _task(task: Json) -> str:
    heading = f"Task {task['id']}, from {task['creator']} for {task['assignee'] or 'nobody yet'}, is {task['state']}"
    return f"{heading}\n\n{task['text']}" + (f"\n\nResult: {task['result']}" if task["result"] else "")


LISTINGS = {
    "mail": Listing(
        {"ID": 5, "AT": 8, "FROM": 10, "TO": 10, "STATE": 9},
        lambda mail: (str(mail["id"]), clock(mail["accepted_at"]), mail["from"], mail["to"], mail["state"]),
        lambda mail: mail["id"],
        _letter,
        "There is no mail. Press s to send some.",
    ),
    "tasks": Listing(
        {"ID": 5, "STATE": 5, "ASSIGNEE": 12},
        lambda task: (str(task["id"]), task["state"], task["assignee"] or "-"),
        lambda task: task["id"],
        _task,
        "There are no tasks. Press t to add one.",
    ),
    "history": Listing(
        {"AT": 8, "AGENT": 10, "KIND": 14},
        lambda event: (clock(event["at"]), event["agent"] or "-", event["kind"].replace("_", " ")),
        lambda event: tuple(event.values()),
        lambda event: f"{time.ctime(event['at'])}  {event['agent'] or ''}  {event['kind']}\n\n{event['text']}",
        "Nothing has happened yet.",
    ),
}
