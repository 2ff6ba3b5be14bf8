"""When an agent was out of sight, and which of its commands ran unseen. Pure."""

from bisect import bisect_left, bisect_right
from collections.abc import Iterable

from ...config.text import one_line
from ..bus.messages import UnseenToolCall
from ..storage.records import EventRecord
from .collector import by_time
from .report import Command, Lapse

_AT_ONCE = 20  # A command that ends is among the last so many that began.


def lapses(verdicts: Iterable[EventRecord], since: float) -> list[Lapse]:
    found: list[Lapse] = []
    for event in verdicts:
        verdict, _, reason = event["text"].partition(" ")
        is_open = bool(found) and found[-1].until is None
        if verdict == "out_of_sight" and not is_open:
            found.append(Lapse(event["at"], None, reason.strip("()") or None))
        elif verdict != "out_of_sight" and is_open:
            found[-1].until = event["at"]
    return [lapse for lapse in found if lapse.until is None or lapse.until >= since]


def mark_unseen(commands: list[Command], out_of_sight: list[Lapse], calls: list[UnseenToolCall]) -> None:
    """`commands` is oldest first. A verdict takes a while, so the calls that caused it come before its lapse."""
    for lapse in out_of_sight:
        end = len(commands) if lapse.until is None else bisect_left(commands, lapse.until, key=by_time)
        for command in commands[bisect_left(commands, lapse.since, key=by_time) : end]:
            command.unseen = True
    for call in calls:
        end, what = bisect_right(commands, call.at + 0.01, key=by_time), call.what.partition(" ")[2].removesuffix("…")
        for command in reversed(commands[max(end - _AT_ONCE, 0) : end]):
            if what and one_line(command.command, 400).startswith(what):
                command.unseen = True
                break
