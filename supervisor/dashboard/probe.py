"""Asks workers for their timelines and screens. All are asked at once, so a frozen one delays no other."""

import time
from collections.abc import Collection
from dataclasses import dataclass
from functools import partial

from ..bus import LEASE
from ..bus.link import Link
from ..bus.messages import Inspect, Inspection, Message
from ..bus.requests import PendingRequests
from . import timeline

ASK_EVERY = 2.0
_ANSWER_TIMEOUT = 0.15  # A later answer is taken in the next round.


@dataclass(frozen=True)
class WorkerView:
    """What a worker last said. `at` is in seconds since the epoch."""

    at: float = 0
    output_at: frozenset[int] = frozenset()
    hooks_at: frozenset[int] = frozenset()
    screen: str = ""

    @property
    def good_until(self) -> float:
        return self.at + ASK_EVERY + LEASE


class WorkerProbe:
    def __init__(self) -> None:
        self.worker_views: dict[str, WorkerView] = {}
        self._asked_at: dict[str, float] = {}
        self._link: Link | None = None
        self._requests: PendingRequests | None = None
        self._path = ""

    def ask(self, bus: str, names: Collection[str], previewed: str | None) -> None:
        if self._requests is None or bus != self._path:
            self.close()
            self._link, self._path = Link.connect(bus), bus
            self._requests = PendingRequests(self._link)
        now = time.monotonic()
        for name in names:
            if name == previewed or now >= self._asked_at.get(name, -ASK_EVERY) + ASK_EVERY:
                self._asked_at[name] = now
                keep = partial(self._keep, name, time.time())
                self._requests.ask(name, Inspect(coloured=name == previewed), keep, ASK_EVERY)
        self._requests.wait(_ANSWER_TIMEOUT)

    def _keep(self, name: str, asked_at: float, reply: Message | None) -> None:
        """A reply may be read long after it was sent, so it is dated by its request and never looks too new."""
        if not isinstance(reply, Inspection):
            return
        known = self.worker_views.get(name, WorkerView())
        at = max(known.at, asked_at)
        self.worker_views[name] = WorkerView(
            at,
            timeline.merge(known.output_at, reply.output_at, at),
            timeline.merge(known.hooks_at, reply.hooks_at, at),
            reply.coloured or reply.screen,
        )

    def close(self) -> None:
        if self._link:
            self._link.close()
        self._link = self._requests = None
