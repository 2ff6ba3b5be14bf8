"""Pauses an engine and all its tools, with no help from any hook.

An engine that is frozen while it waits for a hook times the hook out on waking, and some then run a tool that
the hook refused. So a freeze that catches a hook in flight is undone, and tried again.
"""

import contextlib
import signal
import time

import psutil

from . import tree

AFTER_REFUSAL = 0.3  # for the engine to read a refusal from a shim that has already exited
RETRY = 0.05


class Freezer:
    def __init__(self, census: tree.Census, run: str, shim: str) -> None:
        self._census, self._run, self._shim = census, run, shim
        self.frozen = False
        self._next_try = 0.0

    def try_to_freeze(self, refused_at: float) -> None:
        now = time.monotonic()
        if self.frozen or now < max(self._next_try, refused_at + AFTER_REFUSAL):
            return
        processes = self._census.freeze(self._run)
        self.frozen = True
        if any(self._is_hook(process) for process in processes):
            self.thaw()
            self._next_try = time.monotonic() + RETRY

    def thaw(self) -> None:
        tree.send(reversed(self._census.members(self._run)), signal.SIGCONT)
        self.frozen = False

    def _is_hook(self, process: psutil.Process) -> bool:
        """The shim, or the shell that is about to become it. Some engines have its path among their arguments too."""
        with contextlib.suppress(psutil.Error):
            words = process.cmdline()
            in_shell = len(words) > 2 and words[-2] in ("-c", "-lc") and words[0].endswith("sh")
            return self._shim in words or (in_shell and self._shim.rpartition("/")[2] in words[-1])
        return False
