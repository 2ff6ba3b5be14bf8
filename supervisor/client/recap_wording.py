"""Words a recap so that it fits a screen or two, and says what it leaves out. Pure."""

import re
import textwrap
import time
from collections.abc import Iterator, Sequence
from typing import Literal, NamedTuple

from ...config.names import INVIEW, OWNER, title
from ...config.text import count, inert, listed, one_line
from ..recap.report import Answer, Command, Prompt, Recap
from .wording import in_words

MOST = 10  # No list has more entries shown.
_LAST_ANSWER_LINES = 10
_HOW_TO_REPORT = re.compile(r"\A(Task \d+) is yours\. .*\n\n")  # This would fill the line, and hide the task.


class Line(NamedTuple):
    text: str  # It is inert, and has no line break.
    style: Literal["plain", "heading", "alarm", "warning"] = "plain"


def recap_lines(recap: Recap, width: int, now: float) -> list[Line]:
    page = _Page(recap, width, now)
    sections = (
        page.opening(),
        page.unseen(),
        page.talk(),
        page.files(),
        page.commits(),
        page.commands(),
        page.ending(),
    )
    filled = filter(None, map(list, sections))
    return [line for section in filled for line in (Line(""), *section)][1:]


class _Page:
    def __init__(self, recap: Recap, width: int, now: float) -> None:
        self._recap, self._totals, self._width = recap, recap.totals, max(width, 40)
        self._is_cut = False
        if _local(recap.since, "%F") == _local(now, "%F"):
            self._time_format = "%H:%M"
        else:
            self._time_format = "%a %H:%M" if now - recap.since < 6 * 86400 else "%b %d %H:%M"

    def opening(self) -> Iterator[Line]:
        recap, totals = self._recap, self._totals
        span = f"{title(recap.agent)} since {_local(recap.since, '%a %b %d %Y, %H:%M')}"
        counts = (totals.prompts, "prompt"), (totals.files, "changed file"), (totals.commits, "commit")
        found = [count(*pair) for pair in (*counts, (totals.commands, "command")) if pair[0]]
        if found or totals.answers or recap.other_tools or recap.unseen:
            yield Line(inert(f"{span}: {', '.join(found)}" if found else span), "heading")
        elif recap.gaps:
            yield Line(inert(f"{span}: inview cannot tell what it did."), "heading")
        else:
            yield Line(inert(f"{span}: no prompts, and no work."), "heading")
            yield Line("To look further back, use `--since`, as in `--since 7d`.")
        for gap in recap.gaps:
            yield from (
                Line(text, "warning") for text in textwrap.wrap(inert(gap), self._width, break_long_words=False)
            )

    def unseen(self) -> Iterator[Line]:
        calls, lapses = self._recap.unseen, self._recap.out_of_sight
        if not (calls or lapses):
            return
        yield Line("UNSEEN: folder limits may not have applied, so review this work", "alarm")
        if len(lapses) > 3:
            self._is_cut = True
            yield Line(f"  Out of sight {count(len(lapses), 'time')}. The last 3:", "alarm")
        for lapse in lapses[-3:]:
            end = "and has not been in sight since" if lapse.until is None else f"until {self._time(lapse.until)}"
            reason = f" ({in_words(lapse.reason)})" if lapse.reason else ""
            yield self._entry(lapse.since, f"out of sight{reason}, {end}", "alarm")
        if calls:
            yield Line(f"  {count(len(calls), 'tool call')} ran unseen{self._cut(calls[-MOST:], len(calls))}:", "alarm")
        yield from (self._entry(call.at, call.what, "alarm") for call in calls[-MOST:])

    def talk(self) -> Iterator[Line]:
        recap = self._recap
        shown = sorted([*recap.prompts, *recap.answers], key=lambda entry: entry.at)[-MOST:]
        if not shown:
            return
        yield Line(f"Prompts and answers{self._cut(shown, self._totals.prompts + self._totals.answers)}", "heading")
        for entry in shown:
            if isinstance(entry, Prompt):
                sender = {OWNER: "You", INVIEW: INVIEW}.get(entry.sender) or title(entry.sender)
                text = _HOW_TO_REPORT.sub(r"\1: ", entry.text, 1) if entry.mail else entry.text
                yield self._entry(entry.at, f"{sender}{f' (mail {entry.mail})' if entry.mail else ''}: {text}")
            elif entry is recap.answers[-1]:
                yield from self._last_answer(entry)
            else:
                yield self._entry(entry.at, f"{title(recap.agent)}: {entry.text}")

    def _last_answer(self, answer: Answer) -> Iterator[Line]:
        """Later lines are indented further than any entry, so that none can pass for one."""
        start = f"  {self._time(answer.at)}  "
        room = self._width - len(start) - 2
        text = inert(f"{title(self._recap.agent)}: {answer.text[: 4 * room * _LAST_ANSWER_LINES].strip()}")
        first, *rest = [line for paragraph in text.splitlines() for line in textwrap.wrap(paragraph, room)]
        if len(rest) >= _LAST_ANSWER_LINES or len(answer.text) > 4 * room * _LAST_ANSWER_LINES:
            self._is_cut, rest = True, [*rest[: _LAST_ANSWER_LINES - 1], "…"]
        yield Line(start + first)
        yield from (Line(" " * (len(start) + 2) + line) for line in rest)

    def files(self) -> Iterator[Line]:
        if shown := self._recap.files[-MOST:]:
            yield Line(f"Files changed by file tools{self._cut(shown, self._totals.files)}", "heading")
        for file in shown:
            times = f" ({file.changes} times)" if file.changes > 1 else ""
            path, room = file.path.removeprefix(f"{self._recap.folder}/"), self._width - 20 - len(times)
            yield self._entry(file.at, (path if len(path) <= room else f"…{path[1 - room :]}") + times)

    def commits(self) -> Iterator[Line]:
        if shown := self._recap.commits[-MOST:]:
            yield Line(f"Commits{self._cut(shown, self._totals.commits)}", "heading")
        yield from (self._entry(commit.at, f"{commit.hash} {commit.subject}") for commit in shown)

    def commands(self) -> Iterator[Line]:
        if shown := self._recap.commands[-MOST:]:
            counts = self._totals.outcomes
            bad = ", ".join(f"{counts[kind]:,} {kind}" for kind in ("failed", "denied", "unfinished") if kind in counts)
            yield Line(f"Commands{self._cut(shown, self._totals.commands)}{bad and f': {bad} in all'}", "heading")
        for command in shown:
            style = "alarm" if command.unseen else "warning" if command.outcome in ("failed", "denied") else "plain"
            yield self._entry(command.at, f"{_marks(command)}$ {command.command}", style)

    def ending(self) -> Iterator[Line]:
        if tools := [f"{one_line(tool, 40)} {calls:,}" for tool, calls in self._recap.other_tools.items()]:
            yield from map(Line, textwrap.wrap(f"Other tool calls: {listed(tools, 5)}.", self._width))
        if self._is_cut:
            yield Line("Some of this is cut short. `--json` has all of it.")

    def _entry(self, at: float, text: str, style: Literal["plain", "alarm", "warning"] = "plain") -> Line:
        start = f"  {self._time(at)}  "
        line = one_line(text, self._width - len(start))
        self._is_cut |= line.endswith("…") or len(text) > 4 * (self._width - len(start))
        return Line(start + line, style)

    def _cut(self, shown: Sequence[object], total: int) -> str:
        self._is_cut |= len(shown) < total
        return f" (the last {len(shown)} of {total:,})" if len(shown) < total else ""

    def _time(self, at: float) -> str:
        return _local(at, self._time_format)


def _marks(command: Command) -> str:
    outcome = f"failed, exit {command.exit_code}" if command.exit_code else command.outcome
    marks = [command.unseen and "UNSEEN", outcome != "ok" and outcome, command.subagent and "subagent"]
    return "".join(f"[{mark}] " for mark in marks if mark)


def _local(at: float, form: str) -> str:
    return time.strftime(form, time.localtime(at))
