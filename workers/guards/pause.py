"""Keeps whether an agent is paused and why, and sees that its processes follow."""

import math
import time
from collections.abc import Callable

from ...supervisor.process.clock import RunClock
from .freezer import Freezer


class PauseGuard:
    def __init__(
        self, freezer: Freezer, clock: RunClock, note: Callable[[str, str], None], why: str | None, for_cap: bool
    ) -> None:
        """`note` adds to the history. `why` and `for_cap` are as the last run left them."""
        self._freezer, self._clock, self._note = freezer, clock, note
        self.why, self.for_cap = why, for_cap
        self._replied_at = -math.inf

    @property
    def frozen(self) -> bool:
        """This follows `why` only once there has been a safe moment."""
        return self._freezer.frozen

    def begin(self, why: str, for_cap: bool = False) -> None:
        if not self.why:
            self.why, self.for_cap = why, for_cap
            self._note("paused", f"Paused, because {why}.")

    def end(self) -> None:
        if self.why:
            self._note("resumed", "Resumed.")
        self.why, self.for_cap = None, False
        self._freezer.thaw()
        self._clock.resume()

    def hold(self) -> None:
        """Try to freeze the processes if they should be frozen. Call this again until they are."""
        if self.why:
            self._freezer.try_to_freeze(self._replied_at)
        if self.frozen:
            self._clock.pause()

    def on_reply(self) -> None:
        """A hook has been given a refusal or mail, which the engine must read before it is frozen."""
        self._replied_at = time.monotonic()
