"""The owner's terminals that are attached to this agent.

A viewer sends frames of a kind byte, a four-byte size and a body. It gets the screen, then the raw output.
"""

import socket
import struct
from collections.abc import Callable

from ..supervisor.bus.loop import Loop
from .streams import Stream, listen
from .terminal import Terminal

FRAME = struct.Struct("!cI")
SIZE = struct.Struct("!HH")  # columns, rows
KEYS, RESIZE = b"K", b"R"
_MAX_FRAME = 1 << 20
_MAX_BEHIND = 4 << 20


def frame(kind: bytes, body: bytes) -> bytes:
    return FRAME.pack(kind, len(body)) + body


class Viewers:
    def __init__(
        self,
        loop: Loop,
        path: str,
        terminal: Terminal,
        on_keys: Callable[[bytes], None],
        on_resize: Callable[[int, int], None],
    ) -> None:
        self._loop, self._terminal, self._on_keys, self._on_resize = loop, terminal, on_keys, on_resize
        self._streams: list[Stream] = []
        self._server = listen(loop, path, self._accept)

    def show(self, output: bytes) -> None:
        for stream in self._streams:
            if len(stream.unsent) > _MAX_BEHIND:
                stream.close()
            stream.write(output)

    def _accept(self, connection: socket.socket) -> None:
        self._streams = [stream for stream in self._streams if not stream.closed]
        self._streams.append(Stream(self._loop, connection, self._received))

    def _received(self, stream: Stream) -> None:
        while len(stream.received) >= FRAME.size:
            kind, size = FRAME.unpack_from(stream.received)
            if size > _MAX_FRAME or not (kind == KEYS or (kind == RESIZE and size == SIZE.size)):
                stream.close()
                return
            if len(stream.received) < FRAME.size + size:
                return
            body = bytes(stream.received[FRAME.size : FRAME.size + size])
            del stream.received[: FRAME.size + size]
            if kind == KEYS:
                self._on_keys(body)
            else:
                self._on_resize(*(min(max(side, 2), 1000) for side in SIZE.unpack(body)))
