"""The owner's terminals that are attached to this agent.

A viewer that is in step gets the engine's output as it comes. Any other gets pictures of the screen, as fast as it
takes them: one that has just come, has fallen behind, or has another size. The viewer last used sets the size.
"""

import os
import socket
from collections.abc import Callable
from dataclasses import dataclass, field

import msgspec

from ...config.names import title
from ...config.paths import is_private_folder
from ...config.text import one_line
from ...supervisor.process.loop import Loop
from ...supervisor.process.streams import Listener, Stream
from .emulator import Terminal
from .overlay import overlay
from .presence import Presence
from .protocol import (
    AFRESH,
    DETACH_KEY,
    FOCUS,
    KEYS,
    LINE,
    NEXT_KEY,
    OUTPUT,
    OVERLAY,
    REPORTS,
    RESIZE,
    SIZE,
    Line,
    Overlay,
    frame,
    take_frames,
)

# The greeting also covers the engine's redraw at the new size, which would put its history in the scrollback twice.
GREETING = 2.0
_MAX_FRAME = 1 << 20
_MAX_BEHIND = 1 << 20
_SIDES = range(2, 1001)


@dataclass
class Viewer:
    stream: Stream
    presence: Presence
    size: tuple[int, int] | None = None
    greeted_until: float = 0
    in_step: bool = False
    has_history: bool = False
    stale: bool = True
    line: Line = field(default_factory=Line)  # what it has asked to be shown
    overlaid: tuple[str, Line] | None = None  # the notice and the line that it shows, if there is either
    # What its last picture had.
    settings: bytes | None = None
    alternate: bool = False


class Viewers:
    def __init__(
        self,
        loop: Loop,
        name: str,
        terminal: Terminal,
        on_input: Callable[[bytes, bool], None],
        on_resize: Callable[[int, int], None],
        on_viewer: Callable[[], None],
    ) -> None:
        """`on_input` takes bytes for the engine, and whether the owner typed them.

        `on_viewer` is called whenever one gives its size, which it does again once it has stored its colours.
        It is also called when one leaves, and when what one sends changes `attended`.
        """
        self._loop, self._name, self._terminal = loop, name, terminal
        self._on_input, self._on_resize, self._on_viewer = on_input, on_resize, on_viewer
        self._viewers: list[Viewer] = []  # the one last used is last
        self._paused, self._path = False, ""
        self._listener: Listener | None = None
        self._trouble: str | None = None

    def listen(self, path: str) -> None:
        self._path = path
        try:
            self._listener, self._trouble = Listener(self._loop, path, self._accept), None
        except OSError as error:
            self._trouble = str(error)

    def renew_socket(self) -> str | None:
        """Returns why the socket could never be made, if that is so."""
        if self._listener:
            self._listener.renew_if_gone()
        elif is_private_folder(os.path.dirname(self._path)):
            self.listen(self._path)
        return self._trouble

    @property
    def attached(self) -> bool:
        return bool(self._attached())

    @property
    def attended(self) -> bool:
        """Whether the owner is looking at this terminal."""
        return any(viewer.presence.is_there(self._loop.now) for viewer in self._attached())

    @property
    def has_lapsed(self) -> bool:
        """Whether the terminal last used is still in front, with no sign of the owner."""
        return any(viewer.presence.has_lapsed(self._loop.now) for viewer in self._attached()[-1:])

    def show(self, output: bytes) -> None:
        """Output that the terminal has just been fed."""
        for viewer in self._viewers:
            # A picture of the alternate screen says nothing of the one beneath it.
            uncovered = viewer.alternate and not self._terminal.snapshot.alternate
            if viewer.in_step and not uncovered and len(viewer.stream.unsent) < _MAX_BEHIND:
                viewer.stream.write(frame(OUTPUT, output) + (self._overlay(viewer) if viewer.overlaid else b""))
                viewer.settings = None
            else:
                viewer.in_step, viewer.stale = False, True

    def tick(self, paused: bool) -> None:
        self._paused = paused
        self._viewers = [viewer for viewer in self._viewers if not viewer.stream.closed]
        self._fit()
        self.draw()

    def draw(self) -> None:
        for viewer in self._viewers:
            self._draw(viewer)

    def _attached(self) -> list[Viewer]:
        return [viewer for viewer in self._viewers if viewer.size and not viewer.stream.closed]

    def _accept(self, connection: socket.socket) -> None:
        stream = Stream(self._loop, connection, lambda _: self._received(viewer), self._on_viewer)
        viewer = Viewer(stream, Presence(self._loop.now))
        self._viewers.insert(0, viewer)

    def _received(self, viewer: Viewer) -> None:
        now = self._loop.now
        was_there = viewer.presence.is_there(now)
        for kind, body in take_frames(viewer.stream.received):
            if kind == KEYS:
                viewer.presence.on_keys(now)
                viewer.greeted_until = 0
                self._use(viewer)
                self._on_input(body, True)
            elif kind == REPORTS:
                viewer.presence.on_reports(body, now)
                if viewer.size == self._terminal.size:  # Elsewhere, a click is not where it seems to be.
                    self._on_input(body, False)
            elif kind == FOCUS and not body:
                viewer.presence.on_lapse()
            elif kind == FOCUS:
                viewer.presence.on_reports(body, now)
            elif kind == LINE and (line := _decode_line(body)):
                viewer.line = line
                self._draw(viewer)
            elif kind == RESIZE and len(body) == SIZE.size:
                viewer.presence.on_resize(now)
                if not viewer.size:
                    viewer.greeted_until = now + GREETING
                columns, rows = (min(max(side, _SIDES[0]), _SIDES[-1]) for side in SIZE.unpack(body))
                viewer.size, viewer.in_step, viewer.stale = (columns, rows), False, True
                self._on_viewer()
                self._use(viewer)
            else:
                viewer.stream.close()
                return
        if viewer.presence.is_there(now) != was_there:
            self._on_viewer()
        if len(viewer.stream.received) > _MAX_FRAME:
            viewer.stream.close()

    def _use(self, viewer: Viewer) -> None:
        self._viewers.sort(key=lambda other: other is viewer)
        self._fit()
        self._draw(viewer)

    def _fit(self) -> None:
        size = next((viewer.size for viewer in reversed(self._viewers) if viewer.size), None)
        if size and size != self._terminal.size:
            self._on_resize(*size)
            for viewer in self._viewers:
                viewer.in_step, viewer.stale = False, True

    def _notice(self, viewer: Viewer) -> str:
        if self._paused:
            return f" Paused, so keys are dropped. {DETACH_KEY} detaches. To go on: inview resume {self._name}"
        if self._loop.now < viewer.greeted_until:
            next_key = f" {NEXT_KEY} goes to whoever needs you." if viewer.line.has_teammates else ""
            return f" Attached to {title(self._name)}. {DETACH_KEY} detaches.{next_key}"
        if viewer.size != self._terminal.size:
            return f" Sized for another viewer until you type. {DETACH_KEY} detaches."
        return ""

    def _draw(self, viewer: Viewer) -> None:
        if not viewer.size:
            return
        greeting = self._loop.now < viewer.greeted_until
        can_follow = viewer.size == self._terminal.size and not greeting
        needs_picture = viewer.stale or can_follow != viewer.in_step
        notice = self._notice(viewer)
        lines = (notice, viewer.line) if notice or viewer.line.text else None
        if not needs_picture and lines == viewer.overlaid:
            return
        if viewer.stream.unsent:
            viewer.stream.when_drained(lambda: self._draw(viewer))
            return
        picture = self._picture(viewer, viewer.size, greeting, can_follow) if needs_picture else b""
        viewer.overlaid = lines
        viewer.stream.write(picture + self._overlay(viewer))

    def _overlay(self, viewer: Viewer) -> bytes:
        found = overlay(self._terminal, viewer.size, *viewer.overlaid) if viewer.size and viewer.overlaid else Overlay()
        return frame(OVERLAY, msgspec.msgpack.encode(found))

    def _picture(self, viewer: Viewer, size: tuple[int, int], greeting: bool, can_follow: bool) -> bytes:
        snapshot = self._terminal.snapshot
        opening = drawing = b""
        settings = snapshot.settings()
        if not (viewer.has_history or greeting or snapshot.alternate):
            viewer.has_history, viewer.settings, drawing = True, None, snapshot.history(size[1])
        if settings != viewer.settings:
            opening = frame(AFRESH)
            drawing += settings
        drawing += b"\x1b]2;%b\x1b\\" % one_line(self._terminal.title or self._name).encode()
        drawing += snapshot.screen(*size)
        if can_follow:
            drawing += snapshot.unfinished()
        viewer.in_step, viewer.stale = can_follow, False
        viewer.settings, viewer.alternate = settings, snapshot.alternate
        return opening + frame(OUTPUT, drawing)


def _decode_line(body: bytes) -> Line | None:
    try:
        return msgspec.msgpack.decode(body, type=Line)
    except (msgspec.DecodeError, UnicodeDecodeError):
        return None
