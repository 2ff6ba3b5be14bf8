"""The table of agents: its columns, and each agent's line."""

import itertools
from collections.abc import Hashable

from rich.cells import cell_len
from rich.segment import Segment
from rich.style import Style

from ...config.text import span
from ..client import wording
from ..client.status import AgentRow, MailCounts, UsageCounts
from . import timeline
from .cells import Line, cell
from .probe import WorkerView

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


def _usage(usage: UsageCounts, roomy: bool) -> str:
    if not (number := usage["tokens"]):
        return "-"
    tokens = f"{number / 1e6:.1f}M" if number >= 999_500 else f"{number / 1e3:.0f}k" if number >= 1000 else str(number)
    if usage["unpriced"]:
        return tokens
    cost = f"${usage['cost']:.{2 if usage['cost'] < 100 else 0}f}"
    return f"{cost} {tokens}" if roomy else cost


def _activity(activity: str) -> Segment:
    if activity in _HALTED:
        return cell(activity.upper(), 8, "bold yellow")
    return cell("-" if activity == "unknown" else activity, 8)


def _mail(box: MailCounts) -> Segment:
    if box["held"]:
        return cell(f"{box['held']} held", 7, "bold yellow")
    return cell(f"{box['queued']} due" if box["queued"] else "-", 7)


class AgentTable:
    def __init__(self, rows: dict[str, AgentRow], worker_views: dict[str, WorkerView], now: float, scale: int) -> None:
        self._rows, self._worker_views, self._now, self._scale = rows, worker_views, now, scale
        self._longest = max([5, *map(cell_len, rows)])

    def _widths(self, width: int) -> tuple[int, int, int, int]:
        """The widths of the name, usage, timeline and note."""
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
        headings = ("AGENT", "SIGHT", "ACTIVITY", "HOOK", "MAIL", "USAGE", legend, "NOTE" if rest > 4 else "")
        return list(map(cell, headings, (name, 14, 8, 7, 7, usage, cells, rest)))

    def line(self, key: Hashable, width: int) -> Line:
        row, (name, usage, cells, rest) = self._rows[str(key)], self._widths(width)
        sight, sight_style = _SIGHTS[row["sight"]]
        hook = "-" if row["sight"] == "stopped" and not row["last_hook_at"] else wording.last_hook(row, self._now)
        return [
            cell(row["name"], name, "bold"),
            cell(sight, 14, sight_style),
            _activity(row["activity"]),
            cell(hook, 7),
            _mail(row["mail"]),
            cell(_usage(row["usage"], usage > 6), usage),
            *self._timeline(row, cells),
            Segment(" "),
            cell(wording.row_note(row, reason_in_words=True) if rest > 4 else "", rest),
        ]

    def _timeline(self, row: AgentRow, cells: int) -> Line:
        seen, flagged = self._worker_views.get(row["name"], WorkerView()), row["sight"] == "out_of_sight"
        marks = timeline.draw(seen.output_at, seen.hooks_at, flagged, seen.good_until, self._now, cells, self._scale)
        return [Segment("".join(run), Style.parse(_MARKS.get(mark, "dim"))) for mark, run in itertools.groupby(marks)]
