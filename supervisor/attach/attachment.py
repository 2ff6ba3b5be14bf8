"""Connects the owner's terminal to an agent's, until the owner detaches or the agent is gone for good."""

import contextlib
import os
import select
import socket
import time
from typing import NamedTuple

from ...config.errors import UserError
from ...config.names import title
from ...workers.terminal import colours
from ...workers.terminal.protocol import (
    AFRESH,
    DETACH_KEY,
    OUTPUT,
    RESIZE,
    SIZE,
    frame,
    take_frames,
)
from ..client.client import Client
from ..client.wording import NOT_RUNNING
from .input_sorter import ANSWER, DETACH, InputSorter
from .output_filter import OutputFilter
from .owner_terminal import (
    KEYBOARD,
    SCREEN,
    catch_signals,
    may_ask_for_colours,
    raw_terminal,
    screen_size,
    write_screen,
)

RECONNECT_INTERVAL = 0.05


class Ended(NamedTuple):
    agent: str  # the one last shown, which is another if the owner has gone on to the next
    why: str  # a sentence


def attach_terminal(client: Client, name: str) -> Ended:
    """Takes over this terminal until the owner detaches. It needs the main thread."""
    name = client.agent(name)
    if not (os.isatty(KEYBOARD) and os.isatty(SCREEN)):
        raise UserError(
            f"attach needs a terminal for its input and output. For the screen as text: `inview logs {name}`"
        )
    if ending := _why_gone(client, name):
        raise UserError(ending if client.running else NOT_RUNNING)
    with catch_signals() as resized, raw_terminal():
        return Ended(name, Attachment(client, name, resized).relay())


def _why_gone(client: Client, name: str) -> str | None:
    """Why it is no use to wait for a worker, or None if one may still start."""
    if not client.running:
        return "The team is down."
    if name not in client.names():
        return f"{title(name)} is no longer in the team."
    if not client.pid(name) and client.row(name)["sight"] == "stopped":
        return f"{title(name)} is stopped. To start it: `inview start {name}`"
    return None


class Attachment:
    """Follows one agent from worker to worker."""

    def __init__(self, client: Client, name: str, resized: socket.socket) -> None:
        self._client, self._name, self._resized = client, name, resized
        self._input, self._output = InputSorter(), OutputFilter()
        self._worker: socket.socket | None = None
        self._received, self._unsent = bytearray(), bytearray()
        self._drawn = self._said_waiting = self._detached = False
        self._input_at = 0.0
        self._answers = b""

    def relay(self) -> str:
        """Returns a sentence on why it ended."""
        if may_ask_for_colours():
            write_screen(colours.QUESTION)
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
            if ending := _why_gone(self._client, self._name):
                return ending
            if not self._said_waiting:
                self._said_waiting = True
                notice = f"{title(self._name)} is not running. Waiting; keys are dropped. {DETACH_KEY} detaches."
                write_screen(f"{notice}\r\n".encode())
            return None
        self._worker = worker
        self._send(RESIZE, SIZE.pack(*screen_size()))
        return None

    def _disconnect(self) -> None:
        if self._worker:
            self._worker.close()
        self._worker, self._received, self._unsent = None, bytearray(), bytearray()
        if self._drawn:
            below = b"\r\x1b[J" if self._output.alternate else b"\x1b[9999H\n"
            write_screen(b"\x18" + self._output.undo() + below)  # CAN ends a sequence that a signal has cut short.
            self._drawn = self._said_waiting = False

    def _turn(self) -> None:
        worker = [self._worker] if self._worker else []
        timeout = self._input.timeout
        left = None if timeout is None else max(self._input_at + timeout - time.monotonic(), 0)
        readable, writable, _ = select.select(
            [KEYBOARD, self._resized, *worker],
            worker if self._unsent else [],
            [],
            left if worker else RECONNECT_INTERVAL,
        )
        if KEYBOARD in readable:
            self._read_keyboard()
        elif left == 0:
            self._pass_on(self._input.give_up())
        if self._resized in readable:
            self._resized.recv(4096)
            self._send(RESIZE, SIZE.pack(*screen_size()))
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
        self._pass_on(self._input.sort(data, self._output.wants_paste_marks))

    def _pass_on(self, pieces: list[tuple[bytes, bytes]]) -> None:
        for kind, body in pieces:
            if kind == DETACH:
                self._detached = True
                return
            if kind == ANSWER:
                self._take_answer(body)
            else:
                self._send(kind, body)

    def _take_answer(self, answer: bytes) -> None:
        self._answers += answer
        if (found := colours.from_answers(self._answers)) and found != colours.load(self._client.paths.colours):
            colours.store(self._client.paths.colours, found)
            self._send(RESIZE, SIZE.pack(*screen_size()))  # That has the worker read them.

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
                # What was on the screen goes to the scrollback.
                shown += b"\r" + b"\n" * (screen_size()[1] - 1) + b"\x1b[H"
            if kind == AFRESH:
                shown += self._output.undo()
            elif kind == OUTPUT:
                shown += self._output.filter(body)
        write_screen(bytes(shown))
