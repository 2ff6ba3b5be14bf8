"""Keeps keys from a screen that the owner has not had time to read, where one could answer a dialog. No I/O."""

import math

READING_TIME = 1.0
_TYPING_PAUSE = 0.5


class KeyGuard:
    def __init__(self) -> None:
        self._until = self._reading_time = 0.0

    def on_switch(self, may_be_at_dialog: bool) -> None:
        self._until, self._reading_time = math.inf, READING_TIME if may_be_at_dialog else 0

    def on_drawn(self, now: float) -> None:
        if self._until == math.inf:
            self._until = now + self._reading_time

    def is_up(self, now: float) -> bool:
        return now < self._until

    def on_keys_dropped(self, now: float) -> None:
        """Someone who types on without a pause has not looked up."""
        self._until = max(self._until, now + _TYPING_PAUSE)
