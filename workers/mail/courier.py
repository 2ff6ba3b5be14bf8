"""The worker's half of mail: claiming it, and telling the router once the model has responded to it.

Requeueing needs no message. The router keeps offering what is not delivered, and the courier stops skipping it.
"""

import logging
import time
from collections.abc import Callable, Sequence
from typing import Literal

from ...config.names import fold
from ...supervisor.bus import LEASE
from ...supervisor.bus import messages as m
from ...supervisor.bus.requests import PendingRequests
from ..state.saved import SavedState

CLAIM_TIMEOUT = 2.0  # well within the shim's own

log = logging.getLogger(__name__)


class Courier:
    def __init__(self, name: str, run: str, memory: SavedState, errands: PendingRequests) -> None:
        self._name, self._run, self._memory, self._errands = name, run, memory, errands
        self._offered: set[int] = set()
        self._offer_ends = 0.0
        self._carrying: list[int] = []
        self.handed_at = 0.0  # since the epoch, to compare with the transcript
        self.last_from: dict[str, int] = {}  # the newest mail of each sender in the last handover
        self.claiming = False
        self._reporting = False
        self._report_at = 0.0
        self._notes = 0

    def offer(self, waiting: m.Waiting, sent: float) -> None:
        self._offered, self._offer_ends = set(waiting.ids), sent + LEASE

    @property
    def has_mail(self) -> bool:
        fresh = bool(self._offered) and time.monotonic() < self._offer_ends
        return fresh and not self.claiming and bool(self._offered.difference(self._carrying, self._memory.delivered))

    @property
    def carrying(self) -> bool:
        return bool(self._carrying)

    def claim(self, hand_over: Callable[[Sequence[m.Letter]], bool]) -> None:
        """`hand_over` gets the mail, or none if the router does not answer, and says whether the engine took it."""
        if self.claiming:
            hand_over(())
            return

        def done(reply: m.Message | None) -> None:
            self.claiming = False
            letters = reply.letters if isinstance(reply, m.Letters) else ()
            handed_at = time.time()
            if not letters:
                self._offered.clear()
            if hand_over(letters) and letters:
                self.carry(letters)
                self.handed_at = handed_at

        self.claiming = True
        skip = (*self._carrying, *self._memory.delivered)
        self._errands.ask("router", m.Claim(self._run, skip), done, CLAIM_TIMEOUT)

    def carry(self, letters: Sequence[m.Letter]) -> None:
        self._carrying += [letter.id for letter in letters]
        self.last_from = {fold(letter.sender): letter.id for letter in letters}
        log.info("Handed over mail %s", self._carrying)

    def responded(self) -> None:
        self._memory.delivered += self._carrying
        self._carrying = []
        self.report()

    def dropped(self) -> bool:
        """The turn ended before the model responded. Returns whether that cost any mail its place."""
        lost, self._carrying = self._carrying, []
        if lost:
            log.info("The model did not respond to mail %s, so it will be offered again", lost)
        return bool(lost)

    def report(self) -> None:
        if self._reporting or not self._memory.delivered or time.monotonic() < self._report_at:
            return
        numbers = tuple(self._memory.delivered)

        def done(reply: m.Message | None) -> None:
            self._reporting = False
            if isinstance(reply, m.Done):
                del self._memory.delivered[: len(numbers)]
                self._offered.difference_update(numbers)
            else:
                self._report_at = time.monotonic() + 1

        self._reporting = True
        self._errands.ask("router", m.Delivered(numbers), done)

    def post_to_self(self, kind: Literal["prompt", "carry_on"], text: str, stored: Callable[[], None]) -> None:
        """These go through the router too, so that they wait for sight like any other work."""

        def done(reply: m.Message | None) -> None:
            if isinstance(reply, m.Accepted):
                stored()
            else:
                log.warning("The router did not take the %s: %s", kind, reply)

        self._notes += 1
        self._errands.ask("router", m.Send(f"{self._run}:{self._notes}", self._name, text, kind=kind), done)
