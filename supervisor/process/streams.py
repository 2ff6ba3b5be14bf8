"""Non-blocking Unix sockets on the worker's loop. No peer, however slow, makes the worker wait."""

import contextlib
import os
import socket
from collections.abc import Callable

from ...config.paths import is_private_folder
from .loop import Loop


class Stream:
    """`on_data` is called as `received` grows, and takes from it what it has used."""

    def __init__(
        self,
        loop: Loop,
        connection: socket.socket,
        on_data: Callable[["Stream"], None],
        on_closed: Callable[[], None] | None = None,
    ) -> None:
        self._loop, self._socket, self._on_data, self._on_closed = loop, connection, on_data, on_closed
        self.received = bytearray()
        self.unsent = bytearray()
        self.opened_at = loop.now
        self.closed = False
        self._on_drained: Callable[[], None] | None = None
        self._on_cut_short: Callable[[], object] | None = None
        connection.setblocking(False)
        loop.watch(connection.fileno(), self.read)

    def read(self) -> None:
        try:
            data = self._socket.recv(1 << 20)
        except BlockingIOError:
            return
        except OSError:
            data = b""
        if data:
            self.received += data
            self._on_data(self)
        else:
            self.close()

    def write(self, data: bytes) -> None:
        if not self.closed:
            self.unsent += data
            self._flush()

    def finish(self, data: bytes, on_cut_short: Callable[[], object] | None = None) -> bool:
        """Write this and then close. Returns False if the peer has gone, and calls `on_cut_short` if it goes later."""
        if self.closed:
            return False
        self.when_drained(self.close)
        self.write(data)
        self._on_cut_short = on_cut_short
        return not (self.closed and self.unsent)

    def when_drained(self, callback: Callable[[], None]) -> None:
        """It is called once, when a write next leaves nothing unsent."""
        self._on_drained = callback

    def _flush(self) -> None:
        try:
            del self.unsent[: self._socket.send(self.unsent)]
        except BlockingIOError:
            pass
        except OSError:
            self.close()
            return
        self._loop.watch(self._socket.fileno(), self.read, self._flush if self.unsent else None)
        if not self.unsent and (drained := self._on_drained):
            self._on_drained = None
            drained()

    def close(self) -> None:
        if not self.closed:
            self.closed = True
            self._loop.watch(self._socket.fileno())
            self._socket.close()
            if self.unsent and self._on_cut_short:
                self._on_cut_short()
            if self._on_closed:
                self._on_closed()


class Listener:
    """The caller holds the agent's lock, so whatever is at `path` is an earlier run's."""

    def __init__(self, loop: Loop, path: str, accept: Callable[[socket.socket], None]) -> None:
        self._loop, self._path, self._accept = loop, path, accept
        with contextlib.suppress(FileNotFoundError):
            os.unlink(path)
        self._server = self._bind()

    def renew_if_gone(self) -> None:
        """The supervisor makes the folder again, and this waits until it has."""
        if not os.path.exists(self._path) and is_private_folder(os.path.dirname(self._path)):
            with contextlib.suppress(OSError):
                old, self._server = self._server, self._bind()
                self._loop.watch(old.fileno())
                old.close()

    def _bind(self) -> socket.socket:
        server = socket.socket(socket.AF_UNIX)
        try:
            server.bind(self._path)
        except OSError:
            server.close()
            raise
        server.listen(128)
        server.setblocking(False)
        self._loop.watch(server.fileno(), self._ready)
        return server

    def _ready(self) -> None:
        with contextlib.suppress(OSError):
            self._accept(self._server.accept()[0])
