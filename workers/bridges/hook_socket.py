"""The socket that the shim calls. A request is `SECRET PID SIZE LABEL\\n` and the event; a reply ends with a NUL."""

import hmac
import json
import logging
import socket
import struct
import sys
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from ...hookshim.shim import HOLDING
from ...supervisor.process.loop import Loop
from ...supervisor.process.streams import Listener, Stream

MAX_EVENT_BYTES = 32 << 20
_MAX_HEADER = 512
_KEPT_OF_OVERSIZE = 1 << 16  # at each end
_MAX_OPEN = 128
_IDLE_TIMEOUT = 15.0

log = logging.getLogger(__name__)


@dataclass
class HookRequest:
    pid: int
    label: str
    body: bytes
    oversize: bool  # If so, `body` is only the start of the event, and then its end.
    stream: Stream
    is_held: bool = False

    def hold(self) -> None:
        """The shim then waits for as long as this worker lives."""
        self.is_held = True
        self.stream.write(HOLDING)

    def answer(self, reply: Any = None, on_cut_short: Callable[[], object] | None = None) -> bool:
        """Returns whether the shim was still there. `on_cut_short` is called if it goes before it has read it all."""
        return self.stream.finish((json.dumps(reply).encode() if reply else b"") + b"\0", on_cut_short)


class HookSocket:
    def __init__(self, loop: Loop, path: str, secret: str, handle: Callable[[HookRequest], None]) -> None:
        self._loop, self._secret, self._handle = loop, secret.encode(), handle
        self._open: list[Stream] = []
        self.bad_secrets = 0  # since the last hook with the right one
        self.listener = Listener(loop, path, self._accept)

    def _accept(self, connection: socket.socket) -> None:
        self._open = [stream for stream in self._open if not stream.closed]
        for index, stream in enumerate(reversed(self._open)):
            if index >= _MAX_OPEN or self._loop.now - stream.opened_at > _IDLE_TIMEOUT:
                stream.close()
        skipped = 0

        def received(stream: Stream) -> None:
            nonlocal skipped
            end = stream.received.find(b"\n", 0, _MAX_HEADER)
            if end < 0 and len(stream.received) < _MAX_HEADER:
                return
            try:
                secret, pid, size, label = bytes(stream.received[: max(end, 0)]).split(b" ", 3)
                header = _peer_pid(connection) or int(pid), label.decode()
                missing = int(size) - (len(stream.received) - end - 1) - skipped
            except ValueError:
                log.warning("Closed a connection that did not speak the hook protocol")
                stream.close()
                return
            oversize = int(size) > MAX_EVENT_BYTES
            if oversize:  # Read on and discard, or the shim would never hear the refusal.
                skipped += max(len(stream.received) - 2 * _KEPT_OF_OVERSIZE, 0)
                del stream.received[_KEPT_OF_OVERSIZE:-_KEPT_OF_OVERSIZE]
            if missing <= 0:
                request = HookRequest(*header, bytes(stream.received[end + 1 :]), oversize, stream)
                stream.received.clear()
                self._admit(secret, request)

        stream = Stream(self._loop, connection, received)
        self._open.append(stream)
        stream.read()

    def _admit(self, secret: bytes, request: HookRequest) -> None:
        if hmac.compare_digest(secret, self._secret):
            self.bad_secrets = 0
            self._handle(request)
            if request.is_held:  # Its holder ends it, so it is neither idle nor one too many.
                self._open.remove(request.stream)
        else:
            self.bad_secrets += 1
            log.warning("Ignored a hook from pid %d with a wrong or old secret", request.pid)
            request.stream.close()


def _peer_pid(connection: socket.socket) -> int | None:
    """In a sandbox with process ids of its own, the id that the shim states is some other process's out here."""
    if sys.platform != "linux":
        return None
    credentials = struct.Struct("3i")
    return credentials.unpack(connection.getsockopt(socket.SOL_SOCKET, socket.SO_PEERCRED, credentials.size))[0]
