"""Takes a reading again and again in a thread, so that a slow one never holds up a key."""

import contextlib
import socket
import threading
from collections.abc import Callable
from typing import Generic, TypeVar

T = TypeVar("T")


class Poller(Generic[T]):
    """It is readable, for `select`, when there is a new reading."""

    def __init__(self, read: Callable[[], T], interval: float) -> None:
        self._reader, writer = socket.socketpair()
        self._closed = threading.Event()
        self._latest: T | Exception = LookupError("There is no reading yet.")
        threading.Thread(target=self._poll, args=(read, interval, writer), daemon=True).start()

    def fileno(self) -> int:
        return self._reader.fileno()

    def take(self) -> T:
        """Raises what the reading raised."""
        self._reader.recv(4096)
        if isinstance(latest := self._latest, Exception):
            raise latest
        return latest

    def close(self) -> None:
        self._closed.set()
        self._reader.close()

    def _poll(self, read: Callable[[], T], interval: float, writer: socket.socket) -> None:
        with writer:
            while not self._closed.wait(interval):
                try:
                    self._latest = read()
                except Exception as error:
                    self._latest = error
                with contextlib.suppress(OSError):
                    writer.send(b".", socket.MSG_DONTWAIT | getattr(socket, "MSG_NOSIGNAL", 0))
