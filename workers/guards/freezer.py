"""Pauses an engine and all its tools, with no help from any hook.

An engine that is frozen while it waits for a hook times the hook out on waking, and some then run a tool that
the hook refused. So a hook that is caught in flight is let finish, and if its reply says anything at all, the
freeze is undone and tried again. An engine that leaves no such moment is frozen anyway, and then never woken:
it is killed on resume, and so continues in a new process. Its tools then end as after any other death.
"""

import contextlib
import signal
import time

import psutil

from ...supervisor.process import tree
from .database_locks import DatabaseLocks

AFTER_REPLY = 0.3  # The engine needs this long to read a reply from a shim that has already exited.
HOOK_TIMEOUT = 0.5  # A shim that is still waiting for the frozen engine's event will never finish.
LOCK_TIMEOUT = 3.0  # A transaction that lasts longer is no engine's, so it must not hold the pause up.
FREEZE_TIMEOUT = 5.0


class Freezer:
    def __init__(self, processes: tree.ProcessTracker, run: str, shim: str) -> None:
        self._processes, self._run, self._shim = processes, run, shim
        self.frozen = False
        self._finishing_since: float | None = None  # Since then, all is frozen but the hooks in flight.
        self._trying_since: float | None = None
        self._forced = False
        self._locks = DatabaseLocks()
        self._stopped: list[psutil.Process] = []

    def try_to_freeze(self, replied_at: float) -> None:
        """Call this until `frozen`. `replied_at` is when a hook last had a reply that was not empty."""
        now, since = time.monotonic(), self._finishing_since
        if self.frozen:
            return
        self._trying_since = self._trying_since or now
        if now > self._trying_since + FREEZE_TIMEOUT:
            self._freeze()
            self.frozen = self._forced = True
            return
        if now < replied_at + AFTER_REPLY or (since is not None and now > since + HOOK_TIMEOUT):
            if since is not None:
                self._wake()
            return
        processes = self._freeze() if since is None else self._processes.members(self._run)
        if hooks := [process for process in processes if self._is_hook(process)]:
            tree.send(hooks, signal.SIGCONT)
            self._finishing_since = since or now
        elif self._locks.held_by(self._freeze()) and now < self._trying_since + LOCK_TIMEOUT:
            self._wake()
        else:
            self.frozen, self._finishing_since = True, None

    def thaw(self, is_safe: bool = True) -> None:
        if (self._forced or not is_safe) and self._stopped:
            self._processes.kill_engine(self._run)
        else:
            self._wake()
        self.frozen, self._trying_since = False, None

    def _freeze(self) -> list[psutil.Process]:
        frozen = self._processes.freeze(self._run)
        self._stopped += (process for process in frozen if process not in self._stopped)
        return frozen

    def _wake(self) -> None:
        tree.send(reversed(self._stopped), signal.SIGCONT)
        self._stopped, self._finishing_since = [], None

    def _is_hook(self, process: psutil.Process) -> bool:
        """The shim, or the shell that is about to become it. Some engines have its path among their arguments too."""
        with contextlib.suppress(psutil.Error):
            words = process.cmdline()
            in_shell = len(words) > 2 and words[-2] in ("-c", "-lc") and words[0].endswith("sh")
            return self._shim in words or (in_shell and self._shim.rpartition("/")[2] in words[-1])
        return False
