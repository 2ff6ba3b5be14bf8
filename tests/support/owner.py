"""The owner's own terminal: an inview command in a PTY, and an emulator that shows it and answers its queries."""

import contextlib
import os
import select
import termios

import pexpect
import pyghostty
from pyghostty.core import ffi, lib

from inview.supervisor.client import actions
from inview.workers.terminal.snapshot import ScreenSnapshot, set_limit

from .crew import INVIEW, until


class OwnerTerminal:
    """It takes output only while a test waits on it, so a test that looks away makes it a slow terminal."""

    def __init__(self, crew, *args, columns=80, rows=24, fg=None, bg=None):
        self.emulator = pyghostty.Terminal(columns, rows, fg=fg, bg=bg)
        set_limit(self.emulator, "SCROLLBACK_MAX_BYTES", 32 << 20)
        self.emulator.on_reply(self.press)
        self.snapshot = ScreenSnapshot(self.emulator)
        self.emulator.feed("$ before\r\n")
        self.received = self.bells = 0
        self._on_bell = ffi.callback("GhosttyTerminalBellFn", self._count_bell)
        lib.ghostty_terminal_set(self.emulator._t[0], lib.GHOSTTY_TERMINAL_OPT_BELL, self._on_bell)
        arguments = ["-c", str(crew.file), *args]
        self.process = pexpect.spawn(INVIEW, arguments, env=crew.env, dimensions=(rows, columns))

    def _count_bell(self, *_):
        self.bells += 1

    def _take_output(self):
        with contextlib.suppress(OSError):
            while select.select([self.process], [], [], 0)[0] and (data := os.read(self.process.child_fd, 1 << 16)):
                self.received += len(data)
                self.emulator.feed(data)

    def until(self, condition):
        __tracebackhide__ = True
        return until(lambda: self._take_output() or condition())

    def shows(self, text):
        __tracebackhide__ = True
        self.until(lambda: text in self.emulator.text())

    def mirrors(self, crew, name):
        """Waits until every row is the same as the worker's, colours included."""
        __tracebackhide__ = True

        def same():
            columns, rows = self.emulator.size
            inspection = actions.inspect(crew.client, name, coloured=True)
            return inspection and _cells(inspection.coloured.split("\n"), columns) == _cells(
                [self.snapshot.row(row, columns) for row in range(rows)], columns
            )

        self.until(same)

    def press(self, keys):
        while keys:
            keys = keys[os.write(self.process.child_fd, keys) :]

    def resize(self, columns, rows):
        self.emulator.resize(columns, rows)
        self.process.setwinsize(rows, columns)

    def ends(self):
        """The exit status, negative for a signal."""
        __tracebackhide__ = True
        self.until(lambda: not self.process.isalive())
        self._take_output()
        return self.process.exitstatus if self.process.signalstatus is None else -self.process.signalstatus

    @property
    def title(self):
        title = self.emulator.get("title", "GhosttyString")
        return ffi.buffer(title.ptr, title.len)[:].decode() if title.len else ""

    @property
    def restored(self):
        cooked = termios.ICANON | termios.ECHO | termios.ISIG
        return self.snapshot.settings() == b"" and termios.tcgetattr(self.process.child_fd)[3] & cooked == cooked

    def __enter__(self):
        return self

    def __exit__(self, *_):
        print(f"--- the owner's terminal\n{self.emulator.text()}")
        self.process.close(force=True)


def _cells(rows, columns):
    """Each row's text, and the style of each letter. A blank may have been written or merely left."""
    with pyghostty.Terminal(columns, len(rows)) as screen:
        screen.feed("\r\n".join(rows))
        lines = [line.rstrip() for line in screen.text().rstrip().split("\n")]
        return [
            (line, [screen.style(x, y) for x in range(len(line)) if line[x] != " "]) for y, line in enumerate(lines)
        ]
