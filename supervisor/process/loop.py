"""The event loop of one inview process, with its listening time and its log."""

import contextlib
import logging
import logging.handlers
import math
import signal
import socket
import time
from collections.abc import Callable
from typing import Any

import zmq

_LATE = 1.0  # A turn of the loop that overruns by more than this was not listening.


def open_log(path: str) -> None:
    handler = logging.handlers.RotatingFileHandler(
        path, maxBytes=1 << 20, backupCount=1, encoding="utf-8", errors="backslashreplace"
    )
    logging.basicConfig(handlers=[handler], level=logging.INFO, format="%(asctime)s %(message)s", force=True)
    logging.raiseExceptions = False  # A full disk must not stop the watch.


class Loop:
    def __init__(self) -> None:
        # Seconds in which this process could listen. Sleep, SIGSTOP and stalls are left out, so nobody is blamed.
        self.now = 0.0
        self._mark = time.monotonic()
        self._longest = math.inf
        self._poller = zmq.Poller()
        self._handlers: dict[Any, tuple[Callable[[], None] | None, Callable[[], None] | None]] = {}
        self._signals: set[int] = set()
        self._wake_reader, self._wake_writer = socket.socketpair()
        self._wake_writer.setblocking(False)
        self.watch(self._wake_reader.fileno(), lambda: self._wake_reader.recv(4096))

    def close(self) -> None:
        self._wake_reader.close()
        self._wake_writer.close()

    def watch(self, source: Any, read: Callable[[], Any] | None = None, write: Callable[[], Any] | None = None) -> None:
        """Call these when a descriptor or ZeroMQ socket is ready. With neither, stop watching it."""
        self._poller.register(source, (zmq.POLLIN if read else 0) | (zmq.POLLOUT if write else 0))
        if read or write:
            self._handlers[source] = read, write
        else:
            self._handlers.pop(source, None)

    def catch(self, *numbers: int) -> None:
        signal.set_wakeup_fd(self._wake_writer.fileno(), warn_on_full_buffer=False)
        for number in numbers:
            signal.signal(number, lambda caught, _: self._signals.add(caught))

    def caught(self, number: int) -> bool:
        """Whether the signal came since this was last asked."""
        came = number in self._signals
        self._signals.discard(number)
        return came

    def nudge(self) -> None:
        """End the current wait. Other threads may call this."""
        with contextlib.suppress(OSError):
            self._wake_writer.send(b".")

    def wake_within(self, seconds: float) -> None:
        """Cut the next wait short."""
        self._longest = min(self._longest, seconds)

    def turn(self, timeout: float) -> None:
        timeout, self._longest = max(min(timeout, self._longest), 0), math.inf
        ready = self._poller.poll(int(timeout * 1000 + 0.999))
        mark = time.monotonic()
        passed, self._mark = mark - self._mark, mark
        self.now += passed if passed < timeout + _LATE else 0
        for source, events in ready:
            # Looked up each time, because one handler may end another's watch.
            if events & ~zmq.POLLOUT and (read := self._handlers.get(source, (None, None))[0]):
                read()
            if events & ~zmq.POLLIN and (write := self._handlers.get(source, (None, None))[1]):
                write()
