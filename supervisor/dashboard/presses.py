"""Tells one deliberate press from a doubled key, a held key and a paste, by the times alone. No I/O."""

import math

DOUBLED = 0.3  # A press this soon after another is not a decision of its own.
_FIRST_REPEAT = 1.0  # A held key first repeats within this time, and so looks like a second press.
_NEXT_REPEAT = 0.13  # Its other repeats follow within this time.
_NEXT_PASTED = 0.05  # A terminal that does not mark pastes sends the next character within this time.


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
    def quiet_needed(self) -> float:
        """How long nothing must follow the last press, to show that it was neither held nor pasted."""
        return _NEXT_REPEAT if self.last - self._before < _FIRST_REPEAT else _NEXT_PASTED
