"""Decides when an agent is paused, and sees that it is."""

import time

from ...config.errors import UserError
from ..bridges.hooks.replies import Replies
from ..sight.heartbeat import Reporter
from ..state.run import Run
from .freezer import Freezer
from .repeats import RepeatBreaker

RESPONSES_PAST_CAP = 2  # One is the model saying that it stops.
AT_CAP, IN_A_LOOP = "it reached a cap", "it kept repeating a call"


class Enforcer:
    def __init__(self, run: Run, freezer: Freezer, replies: Replies, reporter: Reporter) -> None:
        self._run, self._memory = run, run.memory
        self._freezer, self._replies, self._note = freezer, replies, reporter.note

    def step(self) -> None:
        run, cap = self._run, self._run.cap
        cannot_refuse = run.in_doubt or run.agent.bridge == "proxy"
        if cap and (cannot_refuse or run.responses_past_cap >= RESPONSES_PAST_CAP):
            self.pause(AT_CAP)
        elif run.breaker.tripped(run.now) and run.agent.breaker and run.agent.breaker.pause:
            self.pause(IN_A_LOOP)
        elif self._memory.paused == AT_CAP and not cap:
            self._resume()
        self.hold()

    def hold(self) -> None:
        if self._memory.paused:
            self._freezer.try_to_freeze(self._replies.spoke_at)

    def pause(self, why: str) -> None:
        if not self._memory.paused:
            self._memory.paused = why
            self._note("paused", f"Paused, because {why}.")

    def resume_for_owner(self) -> None:
        if cap := self._run.cap:
            raise UserError(cap.text)
        self._memory.resumed_at = time.time()
        self._resume()

    def _resume(self) -> None:
        if self._memory.paused:
            self._note("resumed", "Resumed.")
        self._run.breaker = RepeatBreaker()
        self._memory.paused = None
        self._freezer.thaw()
