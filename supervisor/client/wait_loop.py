"""The loop that `wait` and `send --wait` share. It looks again when a file has changed, and says why it gives up."""

import contextlib
import math
import os
import time
from collections.abc import Callable

from ...config.errors import UserError
from ...config.names import title
from ...config.text import span
from .client import Client
from .wait_rules import Obstacle

POLL = 0.03
LOOK_ANYWAY = 0.5  # A process can die without changing a file.
WORTH_TELLING = 2.0


class GaveUpError(UserError):
    """What was waited for will not happen by itself, or inview could not see it if it did."""


class TimedOutError(UserError):
    pass


class WaitLoop:
    def __init__(self, client: Client, timeout: float | None, tell: Callable[[str], None]) -> None:
        """`tell` shows progress."""
        self._paths, self._tell = client.paths, tell
        self._timeout = math.inf if timeout is None else timeout
        self._deadline = time.monotonic() + self._timeout
        self._stamps: list[object] = []
        self._obstacle_since: float | None = None
        self._note: str | None = None
        self._note_due = math.inf

    @property
    def is_over(self) -> bool:
        return time.monotonic() >= self._deadline

    def note(self, text: str | None, at_once: bool = False) -> None:
        """Tell of a state once, if it lasts."""
        if text != self._note:
            self._note, self._note_due = text, time.monotonic() + (0 if at_once else WORTH_TELLING)
        if text and time.monotonic() >= self._note_due:
            self._note_due = math.inf
            self._tell(text)

    def pause(self, name: str, obstacle: Obstacle | None) -> None:
        """Returns when it is worth looking at this agent again."""
        now = time.monotonic()
        if not obstacle:
            self._obstacle_since = None
        elif self._obstacle_since is None:
            self._obstacle_since = now
        if obstacle and (now - (self._obstacle_since or now) >= obstacle.patience or now >= self._deadline):
            raise GaveUpError(obstacle.why)
        if now >= self._deadline:
            if self._note and self._note_due < math.inf:
                self._tell(self._note)
            raise TimedOutError(f"Gave up waiting for {title(name)} after {span(self._timeout)}.")
        until = min(now + LOOK_ANYWAY, self._deadline)
        while (stamps := self._read_stamps(name)) == self._stamps and time.monotonic() < until:
            time.sleep(POLL)
        self._stamps = stamps

    def _read_stamps(self, name: str) -> list[object]:
        paths, stamps = self._paths, []
        for path in (paths.table, f"{paths.mail_db}-wal", paths.agent(name, "turns.json")):
            with contextlib.suppress(OSError):
                status = os.stat(path)
                stamps.append((status.st_ino, status.st_mtime_ns, status.st_size))
        return stamps
