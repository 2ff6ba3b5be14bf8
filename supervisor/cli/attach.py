"""`attach`: an agent's own terminal, in the owner's."""

import contextlib
import os
import select
import signal
import socket
import termios
import time
import tty
from collections.abc import Iterator

import click

from ...config.errors import UserError
from ...config.names import title
from ...workers.terminal.protocol import (
    AFRESH,
    BRACKETED_PASTE,
    DETACH_KEY,
    OUTPUT,
    RESIZE,
    SIZE,
    frame,
    set_mode,
    take_frames,
)
from ..attach.relay import DETACH, Inward, Outward
from ..client.client import NOT_RUNNING, Client
from .common import agent_name, say

KEYBOARD, SCREEN = 0, 1
RETRY = 0.05
_ENDINGS = (signal.SIGTERM, signal.SIGHUP, signal.SIGINT, signal.SIGQUIT)
_PUSH_TITLE, _POP_TITLE = b"\x1b[22;0t", b"\x1b[23;0t"


@click.command()
@agent_name
@click.pass_obj
def attach(client: Client, name: str) -> None:
    """Use an agent's own terminal. Ctrl-] detaches, and the agent goes on."""
    say(attach_terminal(client, name))


def attach_terminal(client: Client, name: str) -> str:
    """Takes over this terminal, and returns a sentence on why that ended. For the main thread only."""
    name = client.agent(name)
    if not (os.isatty(KEYBOARD) and os.isatty(SCREEN)):
        raise UserError(
            f"attach needs a terminal for its input and output. For the screen as text: `inview logs {name}`"
        )
    if ending := _gone(client, name):
        raise UserError(ending if client.running else NOT_RUNNING)
    with _signals() as resized, _raw_terminal():
        return Attachment(client, name, resized).run()


def _gone(client: Client, name: str) -> str | None:
    """Why no worker is going to come."""
    if not client.running:
        return "The team is down."
    if name not in client.names():
        return f"{title(name)} is no longer in the team."
    if not client.pid(name) and client.row(name)["sight"] == "stopped":
        return f"{title(name)} is stopped. To start it: `inview start {name}`"
    return None


class Signalled(BaseException):
    pass


@contextlib.contextmanager
def _signals() -> Iterator[socket.socket]:
    """Yields a socket that is readable after a resize. A signal to end takes effect once the body has unwound."""

    def end(number: int, _: object) -> None:
        raise Signalled(number)

    ear, bell = socket.socketpair()
    bell.setblocking(False)

    def ring(*_: object) -> None:
        with contextlib.suppress(BlockingIOError):
            bell.send(b".")

    handlers = dict.fromkeys(_ENDINGS, end) | {signal.SIGWINCH: ring, signal.SIGTSTP: signal.SIG_IGN}
    with ear, bell:
        before = {number: signal.signal(number, handler) for number, handler in handlers.items()}
        try:
            try:
                yield ear
            finally:
                for number, handler in before.items():
                    signal.signal(number, handler)
        except Signalled as signalled:
            signal.raise_signal(signalled.args[0])
            raise SystemExit(128 + signalled.args[0]) from None


@contextlib.contextmanager
def _raw_terminal() -> Iterator[None]:
    before = termios.tcgetattr(KEYBOARD)
    try:
        tty.setraw(KEYBOARD, termios.TCSADRAIN)
        _write(_PUSH_TITLE + set_mode(BRACKETED_PASTE, True))
        yield
    finally:
        try:
            _write(set_mode(BRACKETED_PASTE, False) + _POP_TITLE)
        finally:
            with contextlib.suppress(termios.error):
                termios.tcsetattr(KEYBOARD, termios.TCSAFLUSH, before)  # Mouse reports must not reach the shell.


def _write(data: bytes) -> None:
    rest = memoryview(data)
    while rest:
        try:
            rest = rest[os.write(SCREEN, rest) :]
        except BlockingIOError:
            select.select([], [SCREEN], [])
        except OSError:  # The terminal has gone, which reading from it shows.
            return


def _size() -> tuple[int, int]:
    columns, rows = os.get_terminal_size(SCREEN)
    return columns or 80, rows or 24


class Attachment:
    """Follows one agent from worker to worker."""

    def __init__(self, client: Client, name: str, resized: socket.socket) -> None:
        self._client, self._name, self._resized = client, name, resized
        self._inward, self._outward = Inward(), Outward()
        self._worker: socket.socket | None = None
        self._received, self._unsent = bytearray(), bytearray()
        self._drawn = self._said_waiting = self._detached = False
        self._input_at = 0.0

    def run(self) -> str:
        try:
            while not self._detached:
                if not self._worker and (ending := self._connect()):
                    return ending
                self._turn()
        finally:
            self._disconnect()
        return f"Detached from {title(self._name)}."

    def _connect(self) -> str | None:
        worker = socket.socket(socket.AF_UNIX)
        worker.setblocking(False)
        try:
            worker.connect(self._client.paths.socket("terminal", self._name))
        except OSError:
            worker.close()
            if ending := _gone(self._client, self._name):
                return ending
            if not self._said_waiting:
                self._said_waiting = True
                notice = f"{title(self._name)} is not running. Waiting; keys are dropped. {DETACH_KEY} detaches."
                _write(f"{notice}\r\n".encode())
            return None
        self._worker = worker
        self._send(RESIZE, SIZE.pack(*_size()))
        return None

    def _disconnect(self) -> None:
        if self._worker:
            self._worker.close()
        self._worker, self._received, self._unsent = None, bytearray(), bytearray()
        if self._drawn:
            below = b"\r\x1b[J" if self._outward.alternate else b"\x1b[9999H\n"
            _write(b"\x18" + self._outward.undo() + below)  # CAN ends a sequence that a signal has cut short.
            self._drawn = self._said_waiting = False

    def _turn(self) -> None:
        worker = [self._worker] if self._worker else []
        timeout = self._inward.timeout
        left = None if timeout is None else max(self._input_at + timeout - time.monotonic(), 0)
        readable, writable, _ = select.select(
            [KEYBOARD, self._resized, *worker], worker if self._unsent else [], [], left if worker else RETRY
        )
        if KEYBOARD in readable:
            self._read_keyboard()
        elif left == 0:
            self._pass_on(self._inward.give_up())
        if self._resized in readable:
            self._resized.recv(4096)
            self._send(RESIZE, SIZE.pack(*_size()))
        if writable:
            self._flush()
        if self._worker in readable:
            self._read_worker()

    def _read_keyboard(self) -> None:
        try:
            data = os.read(KEYBOARD, 1 << 16)
        except OSError:
            data = b""
        self._input_at = time.monotonic()
        self._detached = not data or (data == b"\x03" and not self._worker)
        self._pass_on(self._inward.sort(data, self._outward.wants_paste_marks))

    def _pass_on(self, pieces: list[tuple[bytes, bytes]]) -> None:
        for kind, body in pieces:
            if kind == DETACH:
                self._detached = True
                return
            self._send(kind, body)

    def _send(self, kind: bytes, body: bytes) -> None:
        if self._worker:
            self._unsent += frame(kind, body)
            self._flush()

    def _flush(self) -> None:
        assert self._worker
        with contextlib.suppress(OSError):  # Reading shows a worker that has gone.
            del self._unsent[: self._worker.send(self._unsent)]

    def _read_worker(self) -> None:
        assert self._worker
        try:
            data = self._worker.recv(1 << 16)
        except OSError:
            data = b""
        if not data:
            self._disconnect()
            return
        self._received += data
        shown = bytearray()
        for kind, body in take_frames(self._received):
            if not self._drawn:
                self._drawn = True
                shown += b"\r" + b"\n" * (_size()[1] - 1) + b"\x1b[H"  # What was on the screen goes to the scrollback.
            if kind == AFRESH:
                shown += self._outward.undo()
            elif kind == OUTPUT:
                shown += self._outward.filter(body)
        _write(bytes(shown))
