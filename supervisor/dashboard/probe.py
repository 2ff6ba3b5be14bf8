"""Asks workers for their timelines and screens. All are asked at once, so a frozen one delays no other."""

import time
from collections.abc import Collection
from dataclasses import dataclass

from ..bus import LEASE
from ..bus.link import Link
from ..bus.messages import Inspect, Inspection
from . import timeline

ASK_EVERY = 2.0
_ANSWER_TIMEOUT = 0.15  # A later answer is taken in the next round.


@dataclass(frozen=True)
class Glimpse:
    """What a worker last said. `at` is in seconds since the epoch."""

    at: float = 0
    output_at: frozenset[int] = frozenset()
    hooks_at: frozenset[int] = frozenset()
    screen: str = ""

    @property
    def good_until(self) -> float:
        return self.at + ASK_EVERY + LEASE


class Probe:
    def __init__(self) -> None:
        self.glimpses: dict[str, Glimpse] = {}
        self._asked_at: dict[str, float] = {}
        self._link: Link | None = None
        self._path = ""

    def ask(self, bus: str, names: Collection[str], previewed: str | None) -> None:
        if not self._link or bus != self._path:
            self.close()
            self._link, self._path = Link.connect(bus), bus
        link, now, awaited = self._link, time.monotonic(), set()
        for name in names:
            is_due = name == previewed or now >= self._asked_at.get(name, -ASK_EVERY) + ASK_EVERY
            if is_due and link.send(name, Inspect(coloured=name == previewed), link.new_ref(), now + ASK_EVERY):
                self._asked_at[name] = now
                awaited.add(name)
        while True:
            for incoming in link.receive():
                if isinstance(incoming.message, Inspection):
                    awaited.discard(incoming.sender)
                    self._keep(incoming.sender, incoming.message, time.time() - (time.monotonic() - incoming.sent))
            left = now + _ANSWER_TIMEOUT - time.monotonic()
            if not awaited or left <= 0 or not link.socket.poll(int(left * 1000)):
                return

    def _keep(self, name: str, inspection: Inspection, at: float) -> None:
        known = self.glimpses.get(name, Glimpse())
        self.glimpses[name] = Glimpse(
            at,
            timeline.merge(known.output_at, inspection.output_at, at),
            timeline.merge(known.hooks_at, inspection.hooks_at, at),
            inspection.coloured or inspection.screen,
        )

    def close(self) -> None:
        if self._link:
            self._link.close()
            self._link = None
