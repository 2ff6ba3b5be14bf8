"""Connects the owner's terminal to an agent's, until the owner detaches or the agent is gone for good."""

import contextlib
import os
import select
import socket
import time
from typing import NamedTuple

import msgspec

from ...config.errors import UserError
from ...config.names import title
from ...config.text import listed
from ...workers.terminal import colours
from ...workers.terminal.presence import Presence
from ...workers.terminal.protocol import (
    BRACKETED_PASTE,
    DETACH_KEY,
    FOCUS,
    FOCUS_IN,
    FOCUS_OUT,
    FOCUS_REPORTS,
    KEYS,
    LINE,
    REPORTS,
    RESIZE,
    SIZE,
    Line,
)
from ..client.attention import next_after
from ..client.client import Client
from ..client.status import TeamStatus
from ..client.wording import NOT_RUNNING
from . import tmux
from .alerts import Alerts, reachable
from .display import Display
from .input_sorter import ANSWER, DETACH, NEXT, InputSorter
from .key_guard import KeyGuard, reading_time
from .owner_terminal import (
    KEYBOARD,
    SCREEN,
    catch_signals,
    may_ask_for_colours,
    raw_terminal,
    screen_size,
    write_screen,
)
from .poller import Poller
from .worker_link import WorkerLink

RECONNECT_INTERVAL, STATUS_INTERVAL, TMUX_INTERVAL = 0.05, 0.25, 1.0


class Ended(NamedTuple):
    agent: str  # the one last shown, which is another if the owner has gone on to the next
    why: str  # a sentence


def attach_terminal(client: Client, name: str | None, guarded: bool = False) -> Ended:
    """Takes over this terminal until the owner detaches. It needs the main thread. With no name, it chooses one.

    `guarded` drops the first keys, as on a switch to another agent.
    """
    chosen = _choose(client) if name is None else client.agent(name)
    if not (os.isatty(KEYBOARD) and os.isatty(SCREEN)):
        raise UserError(
            f"attach needs a terminal for its input and output. For the screen as text: `inview logs {chosen}`"
        )
    if ending := _why_gone(client, chosen):
        raise UserError(ending if client.running else NOT_RUNNING)
    with catch_signals() as resized, raw_terminal(), contextlib.closing(Attachment(client, chosen, resized)) as viewer:
        viewer.guard_keys(was_named=name is not None and not guarded)
        return viewer.relay()


def _choose(client: Client) -> str:
    if not client.running:
        raise UserError(NOT_RUNNING)
    if name := next_after(reachable(client.status()), None):
        return name
    if len(names := client.names()) == 1:
        return names[0]
    raise UserError(f"No agent needs you, so name one: {listed(names)}.")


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
    """Follows an agent from worker to worker, and the owner from agent to agent."""

    def __init__(self, client: Client, name: str, resized: socket.socket) -> None:
        self._client, self._name, self._resized = client, name, resized
        self._input, self._display, self._guard = InputSorter(), Display(), KeyGuard()
        self._now = self._input_at = time.monotonic()
        self._alerts, self._presence = Alerts(name, client.status(), self._now), Presence(self._now)
        self._statuses = Poller(client.status, STATUS_INTERVAL)
        self._tmux = Poller(tmux.Pane().is_in_front, TMUX_INTERVAL) if tmux.is_in_tmux() else None
        self._worker: WorkerLink | None = None
        self._size = screen_size()
        self._said_waiting = self._detached = self._is_behind = False
        self._answers = b""
        # What has been passed on since the last connection was made or lost.
        self._told_line: Line | None = None
        self._told_presence: bool | None = None

    def relay(self) -> Ended:
        if may_ask_for_colours():
            write_screen(colours.QUESTION)
        while not self._detached:
            if not self._worker and (ending := self._connect()):
                return Ended(self._name, ending)
            self._turn()
        return Ended(self._name, f"Detached from {title(self._name)}.")

    def guard_keys(self, was_named: bool) -> None:
        """An owner who did not name this agent cannot know what its screen holds."""
        if (seconds := reading_time(self._alerts.status, self._name, was_named)) is not None:
            self._guard.until_shown_for(seconds)

    def close(self) -> None:
        self._disconnect()
        for poller in filter(None, (self._statuses, self._tmux)):
            poller.close()

    # The worker

    def _connect(self) -> str | None:
        try:
            self._worker = WorkerLink(self._client.paths.socket("terminal", self._name))
        except OSError:
            if ending := _why_gone(self._client, self._name):
                return ending
            if not self._said_waiting:
                self._said_waiting = True
                notice = f"{title(self._name)} is not running. Waiting; keys are dropped. {DETACH_KEY} detaches."
                write_screen(f"{notice}\r\n".encode())
            return None
        self._told_line, self._told_presence = None, self._presence.is_there(self._now)
        if not self._told_presence:  # A restart must not pass for the owner's return.
            self._send(REPORTS, FOCUS_OUT)
        self._send_size()
        return None

    def _disconnect(self) -> None:
        if self._worker:
            self._worker.close()
        if self._display.is_drawn:
            write_screen(self._display.leave())
            self._said_waiting = False
        self._worker, self._display, self._told_line = None, Display(), None

    def _send(self, kind: bytes, body: bytes) -> None:
        if self._worker:
            self._worker.send(kind, body)

    def _send_size(self) -> None:
        self._size = screen_size()
        self._send(RESIZE, SIZE.pack(*self._size))

    def _read_worker(self, worker: WorkerLink) -> None:
        if (frames := worker.receive()) is None:
            self._disconnect()
            return
        had_overlays = self._display.has_overlays
        write_screen(self._display.show(frames, self._size[1]))
        if frames:
            self._guard.on_drawn(time.monotonic())
        if self._display.has_overlays and not had_overlays:
            self._told_line = None
            self._tell_line()

    # The loop

    def _turn(self) -> None:
        worker, timeout = self._worker, self._input.timeout
        left = None if timeout is None else max(self._input_at + timeout - time.monotonic(), 0)
        readable, writable, _ = select.select(
            [KEYBOARD, self._resized, *filter(None, (self._statuses, self._tmux, worker))],
            [worker] if worker and worker.unsent else [],
            [],
            left if worker else RECONNECT_INTERVAL,
        )
        self._now = time.monotonic()
        was_there = self._presence.is_there(self._now)
        if KEYBOARD in readable:
            self._read_keyboard()
        elif left == 0:
            self._pass_on(self._input.give_up())
        if self._resized in readable:
            self._resized.recv(4096)
            self._presence.on_resize(self._now)
            self._send_size()
            self._tell_line()
        if worker and worker is self._worker:  # A key may have gone on to another agent.
            if writable:
                worker.flush()
            if worker in readable:
                self._read_worker(worker)
        if self._tmux and self._tmux in readable:
            self._follow_tmux(self._tmux.take())
        if self._statuses in readable:
            self._follow_team()
        self._tell_presence(was_there)

    # The owner's input

    def _read_keyboard(self) -> None:
        try:
            data = os.read(KEYBOARD, 1 << 16)
        except OSError:
            data = b""
        self._input_at = self._now
        self._detached = not data or (data == b"\x03" and not self._worker)
        self._pass_on(self._input.sort(data, self._display.filter.is_on(BRACKETED_PASTE)))

    def _pass_on(self, pieces: list[tuple[bytes, bytes]]) -> None:
        for kind, body in pieces:
            if kind == DETACH:
                self._detached = True
                return
            if kind == ANSWER:
                self._take_answer(body)
            elif kind == NEXT:
                self._go_to_next()
            elif kind == KEYS:
                self._take_keys(body)
            else:
                self._take_reports(kind, body)

    def _take_answer(self, answer: bytes) -> None:
        self._answers += answer
        if (found := colours.from_answers(self._answers)) and found != colours.load(self._client.paths.colours):
            colours.store(self._client.paths.colours, found)
            self._send_size()  # That has the worker read them.

    def _take_keys(self, keys: bytes) -> None:
        self._presence.on_keys(self._now)
        if self._guard.is_up(self._now):
            self._guard.on_keys_dropped(self._now)
            self._remark(f"Keys were dropped, as this is now {title(self._name)}. Look, then type again.")
        else:
            self._send(KEYS, keys)

    def _take_reports(self, kind: bytes, reports: bytes) -> None:
        self._presence.on_reports(reports, self._now)
        if kind == FOCUS:
            self._told_presence = None
        is_wanted = kind == REPORTS or self._display.filter.is_on(FOCUS_REPORTS)
        if is_wanted and not self._guard.is_up(self._now):
            self._send(REPORTS, reports)

    def _go_to_next(self) -> None:
        self._presence.on_keys(self._now)
        self._told_presence = None
        if not (name := self._alerts.target):
            is_stale = self._alerts.status["stale"]
            self._remark("The watchdog cannot say who needs you." if is_stale else "No other agent needs you.")
            return
        self._disconnect()
        self._name, self._said_waiting = name, False
        self._alerts.on_agent(name, self._now)
        self.guard_keys(was_named=False)

    # Where the owner is

    def _follow_tmux(self, is_in_front: bool | None) -> None:
        if is_in_front is None:  # A tmux that does not answer is no sign that the owner is back.
            return
        if not is_in_front or self._is_behind:
            self._presence.on_reports(FOCUS_IN if is_in_front else FOCUS_OUT, self._now)
            self._told_presence = None
        self._is_behind = not is_in_front

    def _tell_presence(self, was_there: bool) -> None:
        is_there = self._presence.is_there(self._now)
        if is_there and not was_there:
            self._alerts.repeat(self._now)
        if is_there != self._told_presence and self._display.has_overlays:
            self._told_presence = is_there
            gone = b"" if self._presence.has_lapsed(self._now) else FOCUS_OUT
            self._send(FOCUS, FOCUS_IN if is_there else gone)

    # The rest of the team

    def _follow_team(self) -> None:
        status: TeamStatus
        try:
            status = self._statuses.take()
        except (OSError, ValueError, UserError):
            status = {**self._alerts.status, "stale": True}
        if self._alerts.update(status, self._now):
            write_screen(b"\a")
        self._tell_line()

    def _remark(self, text: str) -> None:
        self._alerts.remark(text, self._now)
        self._tell_line()

    def _tell_line(self) -> None:
        line = self._alerts.line(self._size[0], self._now)
        line = msgspec.structs.replace(line, has_teammates=len(self._alerts.status["agents"]) > 1)
        if line == self._told_line:
            return
        had_text, self._told_line = self._told_line and self._told_line.text, line
        if self._display.has_overlays:
            self._send(LINE, msgspec.msgpack.encode(line))
        elif self._display.is_drawn:  # An older worker cannot draw it, so the window's title has to do.
            if line.text or had_text:
                write_screen(f"\x1b]2;{line.text.strip() or self._name}\x1b\\".encode())
        elif self._said_waiting and line.text and not line.width:
            write_screen(f"{line.text.strip()}\r\n".encode())
