"""Decides when a worker's heartbeat goes to the watchdog: at once if it has news, and otherwise on a slow pulse."""

import os
from typing import Literal

from msgspec.structs import replace

from ...config.team import Watch
from ...supervisor.bus import messages as m
from ...supervisor.bus.link import Link


class HeartbeatSender:
    def __init__(self, link: Link, lock: int) -> None:
        self._link, self._lock = link, lock
        self._sent: object = None
        self.due_at = 0.0

    def send_if_needed(
        self, beat: m.Heartbeat, past_threshold: bool, watch: Watch, now: float, interval: float, retry: bool
    ) -> None:
        """With `retry`, news that finds the bus down is sent again at the next call."""
        # Ages change all the time, so they are news only when they cross a threshold.
        crossed = past_threshold, (beat.evidence.missed_again or 0) >= watch.confirm
        news = replace(beat, evidence=m.Evidence(hooks=beat.evidence.hooks, ignored=beat.evidence.ignored)), crossed
        if self._pulse(now, interval) or news != self._sent:
            self._sent = news if self._link.send("watchdog", beat) or not retry else None

    def repeat_if_due(self, beat: m.Heartbeat, now: float, interval: float) -> None:
        """For a heartbeat that is known to have no news."""
        if self._pulse(now, interval):
            self._link.send("watchdog", beat)

    def _pulse(self, now: float, interval: float) -> bool:
        """Returns whether a heartbeat is due."""
        if now < self.due_at:
            return False
        self.due_at = now + interval
        os.utime(self._lock)  # The supervisor takes this for a sign of life.
        return True

    def repeat(self) -> None:
        """A watchdog that has just started needs the next heartbeat even if nothing has changed."""
        self._sent = None

    def send_last(self, beat: m.Heartbeat, ended: Literal["stopped", "down"]) -> None:
        self._link.send("watchdog", replace(beat, ended=ended))
