"""A service's end of its sender, the process in `__main__.py`. No call here waits on the network."""

import contextlib
import os
import socket
import subprocess
import threading
import time

import msgspec

from ...config.interpreter import module_command
from ..process import locks
from .carriers import SEND_TIMEOUT
from .destinations import Destination
from .sending import SendJob

LOAD_APPRISE, LOAD_NOTHING, SEND = b"A", b"N", b"S"
_LOAD_TIMEOUT, _POLL = 30.0, 0.25
_RESTART_AFTER = 10.0

Process = subprocess.Popen[bytes]


def is_loading(folder: str) -> bool:
    """Whether the sender of the service with these receipts still needs Python's files."""
    return locks.is_held(f"{folder}.loading")


def make_receipts_folder(folder: str) -> None:
    """The state folder above it is never made, since the owner may have moved or deleted it."""
    for path in (os.path.dirname(folder), folder):
        with contextlib.suppress(OSError):
            os.mkdir(path, 0o700)


class SendAttempt:
    """`error` is known once `wait` has returned true."""

    def __init__(self, error: str | None = None) -> None:
        self.error = error
        self._channel: socket.socket | None = None
        self._thread: threading.Thread | None = None

    def follow(self, job: SendJob, channel: socket.socket, far_end: socket.socket, sender: Process) -> None:
        """The sender has been handed `far_end`."""
        self.error, self._channel = "the sender failed", channel

        def work() -> None:
            with channel, contextlib.suppress(OSError):
                with far_end:  # macOS may drop a descriptor in transit that its owner has closed.
                    is_taken = _await_sender(channel, sender)
                if is_taken:
                    self._await_outcome(job, channel)

        self._thread = threading.Thread(target=work, daemon=True)
        self._thread.start()

    def _await_outcome(self, job: SendJob, channel: socket.socket) -> None:
        began = time.monotonic()
        channel.settimeout(2 * SEND_TIMEOUT)
        channel.sendall(msgspec.json.encode(job) + b"\n")
        with channel.makefile("rb") as answers:
            answer = answers.read()  # It ends with the process, so no later try can overtake this one.
        if answer.endswith(b"\n"):
            self.error = answer.decode().strip() or None
        elif time.monotonic() - began >= SEND_TIMEOUT:
            self.error = f"there was no answer in {SEND_TIMEOUT} s"

    def wait(self, seconds: float | None) -> bool:
        if self._thread:
            self._thread.join(seconds)
        return not (self._thread and self._thread.is_alive())

    def abandon(self) -> None:
        if self._channel:
            with contextlib.suppress(OSError):
                self._channel.send(b"\0")
        self.wait(1)


def _await_sender(channel: socket.socket, sender: Process) -> bool:
    """Whether it has taken the channel. One that hangs is ended, so that it is replaced."""
    channel.settimeout(_POLL)
    for _ in range(int(_LOAD_TIMEOUT / _POLL)):
        with contextlib.suppress(TimeoutError):
            return bool(channel.recv(1))
        if sender.poll() is not None:
            return False
    sender.kill()
    return False


class Sender:
    def __init__(self, folder: str = "") -> None:
        """It keeps files beside `folder`, which holds the service's receipts. A command needs none."""
        self._folder = folder
        self._running: tuple[Process, socket.socket] | None = None
        self._loaded: bytes | None = None
        self._prepared_at = -_RESTART_AFTER

    def prepare(self, for_urls: bool, now: float) -> None:
        """Call this often. It keeps the process running and loaded, since that may be impossible when it is needed."""
        wanted = LOAD_APPRISE if for_urls else LOAD_NOTHING
        if self._is_running and self._loaded in (wanted, LOAD_APPRISE):
            return
        if not self._is_running and now - self._prepared_at < _RESTART_AFTER:
            return
        self._prepared_at = now
        with contextlib.suppress(OSError):  # The next try reports it.
            self._ask(wanted, [], f"{self._folder}.loading")
            self._loaded = wanted

    def send(self, to: Destination, job: SendJob, lock: str | None = None) -> SendAttempt:
        """The try's process holds `lock` for as long as it lives."""
        attempt = SendAttempt(to.variable_error)
        if attempt.error:
            return attempt
        try:
            with contextlib.ExitStack() as on_failure:
                channel, far_end = map(on_failure.enter_context, socket.socketpair())
                sender = self._ask(SEND, [far_end.fileno()], lock)
                on_failure.pop_all()
        except OSError as error:
            return SendAttempt(f"the sender could not be started ({error.strerror})")
        attempt.follow(job, channel, far_end, sender)
        return attempt

    def close(self) -> None:
        if self._running:
            (process, control), self._running, self._loaded = self._running, None, None
            control.close()
            process.kill()
            process.wait()

    @property
    def _is_running(self) -> bool:
        return bool(self._running and self._running[0].poll() is None)

    def _ask(self, request: bytes, descriptors: list[int], lock: str | None) -> Process:
        if not self._is_running:
            self._start()
        assert self._running
        with contextlib.ExitStack() as stack:
            if lock:
                make_receipts_folder(self._folder)
                with contextlib.suppress(OSError):  # A full disk must not keep a card from the owner.
                    descriptors = [*descriptors, locks.take(lock, wait=False)]
                    stack.callback(os.close, descriptors[-1])
            socket.send_fds(self._running[1], [request], descriptors)
        return self._running[0]

    def _start(self) -> None:
        self.close()
        control, theirs = socket.socketpair()
        nowhere = subprocess.DEVNULL  # Apprise's messages quote URLs.
        with theirs, contextlib.ExitStack() as on_failure:
            on_failure.enter_context(control)
            command = [*module_command(str(__package__)), self._folder]
            self._running = subprocess.Popen(command, stdin=theirs.fileno(), stdout=nowhere, stderr=nowhere), control
            on_failure.pop_all()
        control.setblocking(False)
