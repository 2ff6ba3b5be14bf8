"""Tells one deliberate press from a doubled key, a held key and a paste, by the times alone. No I/O."""

import math

DOUBLED = 0.3  # A press this soon after another is not a decision of its own.
FIRST_REPEAT = 0.9  # A held key first repeats within this time. X11 is the slowest by default, at 0.66 s.
QUIET = 0.13  # Its other repeats follow within this time, and so do the characters of a paste that is not marked.
CLICK = "click"


class Presses:
    """When the last two keys or clicks came, on the monotonic clock."""

    def __init__(self) -> None:
        self.last = self._before = -math.inf
        self._key = self._key_before = ""

    def record(self, key: str, at: float) -> None:
        self._key_before, self._key = self._key, key
        self._before, self.last = self.last, at

    @property
    def is_doubled(self) -> bool:
        return self.last - self._before < DOUBLED

    @property
    def is_repeated(self) -> bool:
        return self.is_doubled and self._key == self._key_before

    @property
    def may_be_held(self) -> bool:
        """A key that is let go just after its first repeat looks like two presses, so the second never counts."""
        return self._key == self._key_before != CLICK and self.last - self._before < FIRST_REPEAT

    def held_until(self, *keys: str) -> float:
        """Until when another press of the last key, if it is one of these, would count as held."""
        return self.last + FIRST_REPEAT if self._key in keys else -math.inf
