"""How long mail has been held for an agent that is away. Pure.

A hold runs from the later of the mail's acceptance and the outage's start. It is kept only in memory and measured on
the router's listening time, so a clock that is set, a sleep, or a team that is down adds nothing to it.
"""

from collections import deque
from typing import NamedTuple


class _Mark(NamedTuple):
    at: float
    last_id: int  # All the mailbox's mail up to this id was being held by then.


class HoldTimer:
    def __init__(self) -> None:
        self._marks: dict[str, deque[_Mark]] = {}
        self._now = 0.0
        self._read_at: float | None = None

    def advance(self, now: float, has_table: bool) -> None:
        """Time with no table does not count, since nobody is known to be away in it."""
        if has_table and self._read_at is not None:
            self._now += now - self._read_at
        self._read_at = now if has_table else None

    def due(self, mailbox: str, last_id: int, wait: float) -> int:
        """Hold the mail up to `last_id`, and return the id up to which it has been held for `wait`, or else 0."""
        marks = self._marks.setdefault(mailbox, deque())
        while marks and marks[-1].last_id > last_id:  # That mail was rolled back, so its ids will be used again.
            marks.pop()
        if not marks or marks[-1].last_id != last_id:
            marks.append(_Mark(self._now, last_id))
        while len(marks) > 1 and self._now - marks[1].at >= wait:
            marks.popleft()
        return marks[0].last_id if self._now - marks[0].at >= wait else 0

    def end(self, mailbox: str) -> None:
        self._marks.pop(mailbox, None)
