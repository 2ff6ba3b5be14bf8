"""Whether the owner is at an attached terminal, going by what that terminal has sent. No I/O."""

import math
import re

from .protocol import FOCUS_IN, FOCUS_OUT

AWAY_AFTER = 300.0
_FOCUS = re.compile(b"|".join(map(re.escape, (FOCUS_IN, FOCUS_OUT))))


class Presence:
    def __init__(self, now: float) -> None:
        self._sign_at, self._has_focus = now, True

    def is_there(self, now: float) -> bool:
        return self._has_focus and now - self._sign_at < AWAY_AFTER

    def has_lapsed(self, now: float) -> bool:
        """The owner did not leave the terminal, but has stopped using it, so nobody knows when they went."""
        return self._has_focus and not self.is_there(now)

    def on_lapse(self) -> None:
        self._sign_at, self._has_focus = -math.inf, True

    def on_keys(self, now: float) -> None:
        self._sign_at, self._has_focus = now, True

    def on_resize(self, now: float) -> None:
        """It does not bring the focus back, since tmux and window managers also resize what is out of view."""
        self._sign_at = now

    def on_reports(self, reports: bytes, now: float) -> None:
        """Nor does the mouse, which may only be crossing the window."""
        self._sign_at = now
        if focus := _FOCUS.findall(reports):
            self._has_focus = focus[-1] == FOCUS_IN
