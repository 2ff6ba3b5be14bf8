"""The table of agents: its columns, and each agent's line."""

import itertools
from collections.abc import Hashable, Iterable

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
    "ready": ("○ ready", "green"),
    "unwatched": ("- unwatched", "dim"),
    "stopped": ("■ stopped", "dim"),
}
_TIMELINE = "TIMELINE"
_ROOMY = 110  # columns
_FEWEST_CELLS = 8
_NOTE_WORTH_KEEPING = 30  # The mail, usage and hook columns give way to a note of this width.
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


def _activity(row: AgentRow) -> tuple[str, str]:
    word = wording.activity_word(row)
    if word in _HALTED:
        return word.upper(), "bold yellow"
    if word == "done":
        return word.upper(), "bold green"
    return "-" if word == "unknown" else word, "none"


def _mail(box: MailCounts) -> tuple[str, str]:
    if box["held"]:
        return f"{box['held']} held", "bold yellow"
    return f"{box['queued']} due" if box["queued"] else "-", "none"


def note(row: AgentRow, with_job: bool = True) -> str:
    if (dialog := row["dialog"]) and dialog["quote"]:  # The card says the rest, and a narrow note needs the room.
        row = {**row, "dialog": {**dialog, "action": ""}}
    words = wording.note_and_job if with_job else wording.row_note
    return words(row, reason_in_words=True)


class AgentTable:
    def __init__(self, rows: dict[str, AgentRow], worker_views: dict[str, WorkerView], now: float, scale: int) -> None:
        self.rows, self._worker_views, self._now, self._scale = rows, worker_views, now, scale
        self._widths_at: dict[int, dict[str, int]] = {}

    def _widths(self, width: int) -> dict[str, int]:
        """By heading. A column that is left out has no entry."""
        if width not in self._widths_at:
            self._widths_at[width] = self._share(width)
        return self._widths_at[width]

    def _share(self, width: int) -> dict[str, int]:
        rows, roomy = self.rows.values(), width >= _ROOMY

        def fitting(texts: Iterable[str | None], least: int, most: int) -> int:
            longest = max((cell_len(text or "") for text in texts), default=0)
            return longest and min(max(longest, least), most)

        widths = {
            "AGENT": fitting(self.rows, 5, 24 if roomy else 12),
            "SIGHT": 14 if roomy else fitting((_SIGHTS[wording.shown_sight(row)][0] for row in rows), 10, 14),
            "ACTIVITY": 8,
            "ENGINE": fitting((row["engine"] for row in rows), 6, 8),
            "BRANCH": fitting((row["branch"] for row in rows), 6, max(width // 9, 9)),
        }
        widths = {heading: columns for heading, columns in widths.items() if columns}
        left = width - sum(widths.values()) - len(widths) - 1
        for heading, columns in (("MAIL", 7), ("USAGE", 13 if width >= 150 else 6), ("HOOK", 7)):
            if left - columns - 1 >= _FEWEST_CELLS + _NOTE_WORTH_KEEPING:
                widths[heading] = columns
                left -= columns + 1
        cells = min(max(left * 3 // 10, _FEWEST_CELLS), timeline.MOST_CELLS)
        return widths | {_TIMELINE: cells, "NOTE": left - cells}

    def heading(self, width: int) -> Line:
        widths = self._widths(width)
        cells = widths[_TIMELINE]
        window, hook, output = span(cells * self._scale), timeline.HOOK, timeline.OUTPUT
        legends = (
            f"LAST {window}: {hook} hook {output} output {timeline.UNSEEN} unseen",
            f"{window}: {hook} hook {output} output",
            f"{window} {hook}hook {output}out",
            f"LAST {window}",
        )
        legend = next((legend for legend in legends if len(legend) <= cells), window)
        return [cell(legend if heading == _TIMELINE else heading, columns) for heading, columns in widths.items()]

    def line(self, key: Hashable, width: int) -> Line:
        row, widths = self.rows[str(key)], self._widths(width)
        texts = self._texts(row, widths.get("USAGE", 0) > 6)
        held = f"{row['mail']['held']} mail held" if row["mail"]["held"] and "MAIL" not in widths else ""
        texts["NOTE"] = "; ".join(filter(None, (note(row), held))), "green" if row["done"] else "none"
        line: Line = []
        for heading, columns in widths.items():
            if heading == _TIMELINE:
                line += [*self._timeline(row, columns), Segment(" ")]
            else:
                line.append(cell(texts[heading][0], columns, texts[heading][1]))
        return line

    def left_out(self, row: AgentRow, width: int) -> str:
        """The row's cells in the columns that have no room."""
        texts, widths = self._texts(row, roomy=False), self._widths(width)
        wordings = {"MAIL": "mail {}", "USAGE": "{}", "HOOK": "hook {}"}
        missing = [heading for heading in wordings if heading not in widths and texts[heading][0] != "-"]
        return ", ".join(wordings[heading].format(texts[heading][0]) for heading in missing)

    def _texts(self, row: AgentRow, roomy: bool) -> dict[str, tuple[str, str]]:
        """Each cell's text and style."""
        hook = "-" if row["sight"] == "stopped" and not row["last_hook_at"] else wording.last_hook(row, self._now)
        return {
            "AGENT": (row["name"], "bold"),
            "SIGHT": _SIGHTS[wording.shown_sight(row)],
            "ACTIVITY": _activity(row),
            "ENGINE": (row["engine"] or "-", "none"),
            "BRANCH": (row["branch"] or "-", "none"),
            "MAIL": _mail(row["mail"]),
            "USAGE": (_usage(row["usage"], roomy), "none"),
            "HOOK": (hook, "none"),
        }

    def _timeline(self, row: AgentRow, cells: int) -> Line:
        seen, flagged = self._worker_views.get(row["name"], WorkerView()), row["sight"] == "out_of_sight"
        marks = timeline.draw(seen.output_at, seen.hooks_at, flagged, seen.good_until, self._now, cells, self._scale)
        return [Segment("".join(run), Style.parse(_MARKS.get(mark, "dim"))) for mark, run in itertools.groupby(marks)]
