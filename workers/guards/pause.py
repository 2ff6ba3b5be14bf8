"""Keeps whether an agent is paused and why, and sees that its processes follow."""

import math
import time
from collections.abc import Callable

from ...supervisor.process.clock import RunClock
from .freezer import Freezer

_MARGIN = 10.0  # An engine's wait for a hook began before the hook's reply, and must outlast its waking.


class PauseGuard:
    def __init__(
        self, freezer: Freezer, clock: RunClock, note: Callable[[str, str], None], why: str | None, for_cap: bool
    ) -> None:
        """`note` adds to the history. `why` and `for_cap` are as the last run left them."""
        self._freezer, self._clock, self._note = freezer, clock, note
        self.why, self.for_cap = why, for_cap
        self._replied_at = self._frozen_at = -math.inf

    @property
    def frozen(self) -> bool:
        """This follows `why` only once there has been a safe moment."""
        return self._freezer.frozen

    def begin(self, why: str, for_cap: bool = False) -> None:
        if not self.why:
            self.why, self.for_cap = why, for_cap
            self._note("paused", f"Paused, because {why}.")

    def end(self, refused_at: float | None, longest_hook_wait: float | None) -> None:
        """`refused_at` is the time, by the run's clock, of a refusal that the engine may have yet to act on.

        It may be waiting for a hook of the owner's, and if it gives that up on waking, it drops the refusal too.
        """
        is_safe = True
        if self.frozen and refused_at is not None and longest_hook_wait:
            waited = (self._clock.now - refused_at) + (time.monotonic() - self._frozen_at)  # That clock stood still.
            is_safe = waited < longest_hook_wait - _MARGIN
        if self.why:
            restart = "" if is_safe else " The engine is restarted, since on waking it could run a refused call."
            self._note("resumed", f"Resumed.{restart}")
        self.why, self.for_cap = None, False
        self._freezer.thaw(is_safe)
        self._clock.resume()

    def hold(self) -> None:
        """Try to freeze the processes if they should be frozen. Call this again until they are."""
        if self.why and not self.frozen:
            self._freezer.try_to_freeze(self._replied_at)
            self._frozen_at = time.monotonic()
        if self.frozen:
            self._clock.pause()

    def on_reply(self) -> None:
        """A hook has been given a refusal or mail, which the engine must read before it is frozen."""
        self._replied_at = time.monotonic()
