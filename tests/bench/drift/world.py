"""All that lies outside a worker in a replay: its clock and loop, terminal, hook socket, processes and threads."""

import contextlib
import json
import logging
import time
from types import SimpleNamespace
from unittest.mock import patch

import msgspec
import psutil

from inview.workers import worker
from inview.workers.bridges import socket_bridge
from inview.workers.bridges.hook_socket import HookRequest
from inview.workers.bridges.hooks.bridge import HooksBridge
from inview.workers.engines.common.programs import Installed
from inview.workers.engines.facts import Launch
from inview.workers.guards.bookkeeper import Bookkeeper
from inview.workers.guards.freezer import AFTER_REPLY
from inview.workers.launch import pipeline
from inview.workers.launch.setup import make_engine
from inview.workers.sight import causes

from .files import PID
from .player import shape

GRAIN, QUIET_GRAIN = 0.5, 20.0  # The worker steps no more often than this, as on a very busy machine.
BOOTED = 1000.0


class Over(BaseException):
    """Ends the worker's loop."""


def _nothing(*_, **__):
    pass


class _Inert:
    def __init__(self, *_):
        pass

    def __getattr__(self, name):
        return _nothing


class _AtOnce:
    def __init__(self, target, args=(), daemon=True):
        self.start = lambda: target(*args)


def build_engine(team, name, run, transcript):
    """The real engine package, which launches nothing."""
    guard = make_engine(team, name, run, None)
    guard._engine.launcher.launch = lambda limits: Launch(argv=["recorded"], env={})
    transcript.connect(guard._engine)
    return guard


class World:
    """To the worker, this is its `Loop`, its `EnginePty` and the emulated terminal, and its `Freezer`."""

    def __init__(self, team, player, services, transcript, tape=None):
        self.team, self.services = team, services
        self._player, self._transcript, self._tape = player, transcript, tape
        self.terminal, self.pid = self, None
        self.on_output = self.on_keys = self._on_hook = self._on_bus = None
        self._refusals, self.tool_event = [], None
        self._searched = self._found = None
        self._hooks = 0
        self._owner_types = False
        player.world = self

    # The loop

    catch = nudge = wake_within = drain = _nothing

    @property
    def now(self):
        return self._player.now

    def caught(self, number):
        return False

    def watch(self, source, read):
        self._on_bus = read

    def turn(self, timeout):
        player = self._player
        if player.is_over:
            raise Over
        if not self.pid:
            return
        self.services.offer_if_due()
        if self.services.inbox and not player.is_quiet:
            self._on_bus()
            return
        until = self.now + max(timeout, QUIET_GRAIN if player.is_quiet else GRAIN)
        while (at := player.next_at) <= until:
            player.now, until = at, min(until, at + GRAIN)
            if player.play_next():
                until = min(until, at + worker.TICK)
            self._on_bus()
        player.now = until
        player.flush()
        self.services.offer_if_due()
        self._on_bus()

    # The terminal

    def spawn(self, argv, env, cwd):
        self.pid = PID
        return PID

    def write(self, keys):
        if keys == b"\r" and not self._owner_types:
            self._player.on_enter()

    def type_line(self, line):
        self._player.on_line_typed()

    def set_colours(self, colours):
        pass

    def rows(self):
        return self._player.rows

    def contents(self):
        return "\n".join(self.rows())

    # The hook socket

    def ask(self, body, label):
        replies = []
        self._hooks += 1
        self._on_hook.__self__._context.read_transcript()  # The tap did this too, and a cap's refusals depend on it.
        stream = SimpleNamespace(finish=lambda data, _: replies.append(data[:-1]) or True)
        self._on_hook(HookRequest(0, label, body, False, stream))
        self._on_bus()
        assert len(replies) == 1, f"A hook got {len(replies)} replies."
        return json.loads(replies[0] or "null")

    def is_refusal(self, reply):
        return bool(reply) and shape(reply) in self._refusals

    # The freezer

    @property
    def frozen(self):
        return self._player.frozen

    def try_to_freeze(self, replied_at):
        self._player.frozen |= time.monotonic() >= replied_at + AFTER_REPLY

    def thaw(self):
        self._player.frozen = False

    # Putting it in the real one's place

    def _make_engine(self, team, name, run, *_saved):
        guard = build_engine(team, name, run, self._transcript)
        self._refusals = [shape(guard.refusal("No.")), shape(guard.block_prompt("No."))]
        self.tool_event = guard.mcp_rule.event
        guard._engine.screen = SimpleNamespace(read=lambda _: self._player.screen)
        if self._tape:
            self._tape.listen_to(guard, self._transcript)
        search = guard.find_transcripts

        def find(pid):
            """Searching is slow, and can only give another answer after a hook or a first line."""
            if (state := (self._hooks, bool(self._transcript.lines))) != self._searched:
                self._found, self._searched = search(pid), state
            return self._found

        guard.find_transcripts = find
        return guard

    def _make_pty(self, loop, on_output):
        self.on_output = on_output
        return self

    def _make_viewers(self, loop, name, terminal, on_input, on_resize, on_colours):
        def on_keys(keys, typed):
            self._owner_types = True
            on_input(keys, typed)
            self._owner_types = False

        self.on_keys, viewers = on_keys, _Inert()
        viewers.attached = viewers.attended = False
        return viewers

    def _make_socket(self, loop, path, secret, handle):
        self._on_hook = handle
        return SimpleNamespace(bad_secrets=0, listener=_Inert())

    @contextlib.contextmanager
    def in_place(self, version):
        threads = SimpleNamespace(Thread=_AtOnce)
        with (
            virtual_machine(lambda: (self._player.wall, BOOTED + self.now), self._transcript),
            patch.multiple(
                worker,
                Loop=lambda: self,
                Link=SimpleNamespace(connect=lambda *_: self.services),
                TeamFile=lambda _: SimpleNamespace(current=lambda: self.team),
                EnginePty=self._make_pty,
                Viewers=self._make_viewers,
                SavedScreen=_Inert,
                StintKeeper=_Inert,
                ProcessTracker=_Inert,
                Ending=_Inert,
                Freezer=lambda *_: self,
                make_engine=self._make_engine,
            ),
            patch.multiple(socket_bridge, HookSocket=self._make_socket, issue_ticket=_nothing),
            patch.multiple(causes, threading=threads, installed_version=lambda *_: Installed("", version)),
            patch.object(pipeline, "threading", threads),
            patch.object(HooksBridge, "search_for_causes", lambda _: []),
            patch.object(Bookkeeper, "save", lambda _: True),
        ):
            yield


class SavedNowhere:
    def has_gone(self):
        return False

    def save(self, saved, has_gone=False):
        msgspec.json.encode(saved)


@contextlib.contextmanager
def virtual_machine(clocks, transcript):
    """`clocks` gives the wall time and the monotonic time."""
    real = time.time, time.monotonic, psutil.Process
    time.time, time.monotonic, psutil.Process = lambda: clocks()[0], lambda: clocks()[1], transcript.process
    logging.disable()
    try:
        yield
    finally:
        time.time, time.monotonic, psutil.Process = real
        logging.disable(logging.NOTSET)
