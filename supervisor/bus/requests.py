"""Requests that a worker makes without ever waiting, repeated until they are answered or out of time."""

import time
from collections.abc import Callable
from dataclasses import dataclass

from .link import Incoming, Link
from .messages import Message

REPEAT = 0.5


@dataclass
class _Errand:
    message: Message
    done: Callable[[Message | None], None]
    deadline: float | None
    again: float = 0


class PendingRequests:
    def __init__(self, link: Link) -> None:
        self._link = link
        self._open: dict[int, _Errand] = {}

    def __bool__(self) -> bool:
        return bool(self._open)

    def ask_router(
        self, message: Message, done: Callable[[Message | None], None], timeout: float | None = None
    ) -> None:
        """`done` gets the reply, or None once `patience` has run out."""
        deadline = None if timeout is None else time.monotonic() + timeout
        self._open[self._link.new_ref()] = _Errand(message, done, deadline)
        self.tick()

    def take(self, reply: Incoming) -> None:
        if errand := self._open.pop(-reply.ref, None):
            errand.done(reply.message)

    def tick(self) -> None:
        now = time.monotonic()
        for ref, errand in list(self._open.items()):
            if errand.deadline is not None and now >= errand.deadline:
                if self._open.pop(ref, None):
                    errand.done(None)
            elif now >= errand.again and self._link.send("router", errand.message, ref, errand.deadline):
                errand.again = now + REPEAT
