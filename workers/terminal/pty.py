"""The engine's process and its PTY. pexpect spawns it; its reads and writes block or sleep, so ours are direct."""

import contextlib
import os
import shlex
import signal
from collections.abc import Callable

import pexpect

from ...supervisor.process.loop import Loop
from .emulator import Terminal

_MOST_READ = 256 << 10  # No more is read in one turn, so that a flood cannot keep a hook waiting.
_MAX_UNSENT = 16 << 20


def _default_signals() -> None:
    for number in (signal.SIGPIPE, signal.SIGXFSZ, signal.SIGINT, signal.SIGQUIT, signal.SIGHUP):
        signal.signal(number, signal.SIG_DFL)


class EnginePty:
    def __init__(self, loop: Loop, on_output: Callable[[bytes], None]) -> None:
        self._loop, self._on_output = loop, on_output
        self.terminal = Terminal(self.write)
        self.pid: int | None = None
        self._child: pexpect.spawn | None = None
        self._descriptor: int | None = None
        self._unsent = bytearray()

    def spawn(self, argv: list[str], env: dict[str, str], cwd: str) -> int:
        program, *arguments = argv
        columns, rows = self.terminal.size  # A viewer may have changed it while the launch was prepared.
        self._child = child = pexpect.spawn(
            program if arguments else shlex.quote(program),  # With no arguments, pexpect splits it like a shell.
            arguments,
            env=env,  # pyright: ignore[reportArgumentType]
            cwd=cwd,
            dimensions=(rows, columns),
            preexec_fn=_default_signals,
        )
        assert child.pid
        self.pid, self._descriptor = child.pid, child.child_fd
        os.set_blocking(child.child_fd, False)
        os.set_inheritable(child.child_fd, False)
        self._loop.watch(child.child_fd, self.drain)
        return child.pid

    def drain(self) -> None:
        chunks, size = [], 0
        while self._descriptor is not None and size < _MOST_READ:
            try:
                chunk = os.read(self._descriptor, _MOST_READ)
            except BlockingIOError:
                break
            except OSError:  # This is how Linux says that the other end is closed.
                chunk = b""
            if not chunk:
                self._loop.watch(self._descriptor)
                self._descriptor = None
            chunks.append(chunk)
            size += len(chunk)
        if size:
            output = b"".join(chunks)
            self.terminal.feed(output)
            self._on_output(output)

    def write(self, keys: bytes = b"") -> None:
        if self._descriptor is None:
            return
        if len(self._unsent) < _MAX_UNSENT:
            self._unsent += keys
        with contextlib.suppress(OSError):
            del self._unsent[: os.write(self._descriptor, self._unsent)]
        self._loop.watch(self._descriptor, self.drain, self.write if self._unsent else None)

    def type_line(self, line: str) -> None:
        text = line.encode()
        self.write(b"\x1b[200~%b\x1b[201~" % text if self.terminal.bracketed_paste else text)

    def resize(self, columns: int, rows: int) -> None:
        self.terminal.resize(columns, rows)
        if self._child and self._descriptor is not None:
            self._child.setwinsize(rows, columns)

    def exit_code(self) -> int | None:
        """Negative for a signal, and None while it runs."""
        if self.pid is None:
            return None
        pid, status = os.waitpid(self.pid, os.WNOHANG)
        if not pid:
            return None
        self.pid = None
        self.drain()
        return os.waitstatus_to_exitcode(status)
