"""Ends what a run has left: SIGTERM, a wait in which to clean up, and then SIGKILL. All of it is logged."""

import logging
import signal
import time

import psutil

from .tree import ProcessTracker, describe, is_alive, send

TERM_WAIT, KILL_WAIT = 2.0, 2.0
STEP = 0.002
_LONGEST_STEP = 0.05

log = logging.getLogger(__name__)


class Ending:
    """It takes steps, so that the supervisor can go on with its other work meanwhile."""

    def __init__(self, processes: ProcessTracker, run: str, whose: str) -> None:
        self._processes, self._run, self._whose = processes, run, whose
        self._since = time.monotonic()  # when SIGTERM was first sent, and then SIGKILL
        self._asked: list[psutil.Process] = []
        self._has_killed = False
        self.spared: list[psutil.Process] = []

    @property
    def next_step_in(self) -> float:
        return min(max(STEP, (time.monotonic() - self._since) / 4), _LONGEST_STEP)

    def step(self) -> bool:
        """Returns whether it is over. However late a step comes, no stage is left out."""
        if not self._asked:
            self._since = time.monotonic()
        waited = time.monotonic() - self._since
        is_asking = not self._has_killed and waited < TERM_WAIT
        # What the asked ones start meanwhile is likely to be their cleaning up, so it is asked only after them.
        if is_asking and any(map(is_alive, self._asked)):
            return False
        left = self._processes.tie(self._run)
        if left and is_asking:
            self._ask()
        elif left and not (self._has_killed and waited >= KILL_WAIT):
            self._kill()
        else:
            self._finish(left)
            return True
        return False

    def wait(self) -> None:
        while not self.step():
            time.sleep(self.next_step_in)

    def _ask(self) -> None:
        self._processes.freeze(self._run)  # Otherwise a child that is forked just now would never be asked.
        asked = self._processes.tie(self._run)
        self._asked = asked or self._asked
        names = describe(asked)
        send(asked, signal.SIGTERM)
        send(asked, signal.SIGCONT)
        log.info("Sent SIGTERM to what was left of %s: %s", self._whose, names)

    def _kill(self) -> None:
        doomed = self._processes.freeze(self._run)
        names = describe(doomed)
        send(doomed, signal.SIGKILL)
        if not self._has_killed:
            log.info("Sent SIGKILL to what was still left of %s: %s", self._whose, names)
            self._has_killed, self._since = True, time.monotonic()

    def _finish(self, left: list[psutil.Process]) -> None:
        if left:
            log.warning("These of %s could not be ended: %s", self._whose, describe(left))
        self.spared = self._processes.spared(self._run)
        self._processes.forget(self._run)
