"""Keeps the proxy's process running.

The worker holds the listening socket, so the engine's requests wait in its queue while a dead proxy is replaced.
"""

import logging
import socket
import subprocess
from collections.abc import Callable

import msgspec

from ....config.interpreter import module_command
from ....supervisor.process.loop import Loop
from ... import proxy
from ...proxy.reports import Broken, ProxySettings, Ready, Report, encode

START_TIMEOUT = 30.0
TRIES, RETRY = 3, 1.0  # to replace one that has worked

log = logging.getLogger(__name__)


class Sidecar:
    def __init__(
        self,
        loop: Loop,
        settings: ProxySettings,
        env: dict[str, str],
        take: Callable[[Report], None],
        lost: Callable[[], None],
    ) -> None:
        """`lost` is called when a process has died, and with it every request that was open."""
        self._loop, self._settings, self._env, self._take, self._lost = loop, settings, env, take, lost
        self._running: tuple[subprocess.Popen[bytes], socket.socket] | None = None
        self._listener: socket.socket | None = None
        self._unread = b""
        self._tries_left = 1
        self._due = 0.0  # when to start the next process, or to give up on one that is starting
        self._why: str | None = None
        self.ready = False
        self.failure: str | None = None  # why it has given up
        self.url = ""
        try:
            self._listener = socket.create_server(("127.0.0.1", 0))
        except OSError as error:
            self.failure = f"it could not listen on 127.0.0.1 ({error.strerror})"
        else:
            self.url = f"http://127.0.0.1:{self._listener.getsockname()[1]}{settings.prefix}"
            self._start(self._listener)

    def step(self) -> None:
        if self.ready or not self._listener or self._loop.now < self._due:
            return
        if self._running:
            self._died("it did not start in time")
        else:
            self._start(self._listener)

    def close(self) -> None:
        self._end_process()
        if self._listener:
            self._listener.close()
            self._listener = None

    def drain(self) -> None:
        while self._running:
            try:
                data = self._running[1].recv(1 << 16)
            except BlockingIOError:
                return
            except OSError:
                data = b""
            if not data:
                self._died(self._why or "its process ended")
                return
            *lines, self._unread = (self._unread + data).split(b"\n")
            for line in lines:
                self._read(line)

    def _read(self, line: bytes) -> None:
        try:
            report = msgspec.json.decode(line, type=Report)
        except msgspec.DecodeError as error:  # Ids and counts come from the provider, and may be of any type.
            log.warning("A report from the proxy could not be read: %s", error)
            return
        if isinstance(report, Ready):
            self.ready, self._tries_left = True, TRIES
        elif isinstance(report, Broken):
            self._why = report.why
        self._take(report)

    def _start(self, listener: socket.socket) -> None:
        self._tries_left -= 1
        self._unread, self._why, self._due = b"", None, self._loop.now + START_TIMEOUT
        ours, theirs = socket.socketpair()
        descriptors = listener.fileno(), theirs.fileno()
        argv = [*module_command(proxy.__name__, isolated=True), *map(str, descriptors)]
        nowhere = subprocess.DEVNULL
        try:
            with theirs:
                ours.sendall(encode(self._settings))  # Other users can read arguments.
                process = subprocess.Popen(argv, env=self._env, pass_fds=descriptors, stdout=nowhere, stderr=nowhere)
        except OSError as error:
            ours.close()
            self._died(str(error))
            return
        self._running = process, ours
        ours.setblocking(False)
        self._loop.watch(ours.fileno(), self.drain)

    def _died(self, why: str) -> None:
        log.warning("The proxy is down: %s", why)
        self._due = self._loop.now + (0 if self.ready else RETRY)
        self._end_process()
        if not self._tries_left:
            self.failure = why
            self.close()
        self._lost()

    def _end_process(self) -> None:
        self.ready = False
        if self._running:
            (process, channel), self._running = self._running, None
            self._loop.watch(channel.fileno())
            channel.close()
            process.kill()
            process.wait()
