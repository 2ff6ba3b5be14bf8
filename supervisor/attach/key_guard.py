"""Keeps keys from a screen that the owner has not had time to read, where one could answer a dialog. No I/O."""

import math

from ..client.status import TeamStatus

READING_TIME = 1.0
_TYPING_PAUSE = 0.5


def reading_time(status: TeamStatus, name: str, was_named: bool) -> float | None:
    """How long an agent's screen must show before it takes keys. With None, it also takes those typed ahead."""
    row = next((row for row in status["agents"] if row["name"] == name), None)
    is_at_dialog = row and (row["dialog"] or row["activity"] == "blocked")
    if was_named:
        return 0 if is_at_dialog else None
    # An agent that is out of sight may only seem idle.
    return 0 if row and row["sight"] == "in_sight" and row["activity"] == "idle" and not is_at_dialog else READING_TIME


class KeyGuard:
    def __init__(self) -> None:
        self._until = self._reading_time = self._typing_until = 0.0

    def until_shown_for(self, seconds: float) -> None:
        self._until, self._reading_time = math.inf, seconds

    def on_drawn(self, now: float) -> None:
        if self._until == math.inf:
            self._until = now + self._reading_time

    def is_up(self, now: float) -> bool:
        return now < max(self._until, self._typing_until)

    def on_keys_dropped(self, now: float) -> None:
        """Someone who types on without a pause has not looked up."""
        self._typing_until = now + _TYPING_PAUSE
