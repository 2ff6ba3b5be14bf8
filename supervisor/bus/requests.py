"""Request, retry and reply. The bus may drop anything, so a request is repeated until it is answered or out of time.

Every repeat has the same reference, which is how the addressee's `Link` knows not to carry it out twice.
"""

import math
import time
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import zmq

from ...config.errors import UserError
from .link import Incoming, Link
from .messages import Message, Refused

_FIRST_PAUSE, _LONGEST_PAUSE = 0.1, 1.0
_REPLY_MARGIN = 0.5  # A request expires this long before its sender gives up, which leaves time for the reply.


class NoAnswer(UserError):
    pass


@dataclass
class _OpenRequest:
    to: str
    message: Message
    on_reply: Callable[[Message | None], object]
    deadline: float = math.inf
    expires: float | None = None
    send_at: float = 0
    pause: float = _FIRST_PAUSE


class PendingRequests:
    """The requests that await a reply. A process with a loop calls `on_reply` and `resend_due`; others call `wait`."""

    def __init__(self, link: Link) -> None:
        self._link = link
        self._open: dict[int, _OpenRequest] = {}

    def __bool__(self) -> bool:
        return bool(self._open)

    def ask(
        self, to: str, message: Message, on_reply: Callable[[Message | None], object], timeout: float | None = None
    ) -> None:
        """`on_reply` is called once, later: with the reply, or with None when `timeout` is up."""
        ref, request, now = self._link.new_ref(), _OpenRequest(to, message, on_reply), time.monotonic()
        if timeout is not None:
            request.deadline = now + timeout
            request.expires = request.deadline - min(_REPLY_MARGIN, timeout / 4)
        self._send(ref, request, now)  # This comes first, so that a message too large to send is never retried.
        self._open[ref] = request

    def on_reply(self, incoming: Incoming) -> None:
        if request := self._open.pop(-incoming.ref, None):
            request.on_reply(incoming.message)

    def resend_due(self) -> None:
        """Repeat the requests whose pause is over, and give up on those whose time is up."""
        now = time.monotonic()
        for ref, request in list(self._open.items()):
            if ref not in self._open:  # An earlier callback in this loop has settled it.
                continue
            if now >= request.deadline:
                del self._open[ref]
                request.on_reply(None)
            elif now >= request.send_at:
                self._send(ref, request, now)

    def wait(self, timeout: float = math.inf) -> None:
        """Block until no request is open, or for `timeout`. Anything but a reply that arrives meanwhile is dropped."""
        deadline = time.monotonic() + timeout
        while True:
            for incoming in self._link.receive():
                self.on_reply(incoming)
            self.resend_due()
            if not self._open or (now := time.monotonic()) >= deadline:
                return
            # A request that is still due found no connection, so it goes out as soon as there is one.
            events, wake_at = zmq.POLLIN, min(deadline, now + _LONGEST_PAUSE)
            for request in self._open.values():
                wake_at = min(wake_at, request.deadline)
                if request.send_at <= now:
                    events |= zmq.POLLOUT
                else:
                    wake_at = min(wake_at, request.send_at)
            self._link.socket.poll(max(math.ceil((wake_at - now) * 1000), 0), events)

    def _send(self, ref: int, request: _OpenRequest, now: float) -> None:
        if self._link.send(request.to, request.message, ref, request.expires):
            request.send_at = now + request.pause
            request.pause = min(request.pause * 2, _LONGEST_PAUSE)


def ask_and_wait(link: Link, to: str, message: Message, timeout: float = 10) -> Any:
    """Return the reply, asking again across restarts of the broker or the addressee. A refusal is raised."""
    replies: list[Message | None] = []
    requests = PendingRequests(link)
    requests.ask(to, message, replies.append, timeout)
    requests.wait()
    match replies[0]:
        case None:
            raise NoAnswer(f"No answer from {to} within {timeout:g} s. `inview status` shows what is running.")
        case Refused(text):
            raise UserError(text)
        case reply:
            return reply
