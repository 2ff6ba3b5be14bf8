"""Which processes belong to which run, so that inview signals its own and no others.

Tools start sessions of their own and outlive their parents, so neither the process group nor the parent link is
enough. A process belongs to a run if its parent did when it was first seen, or if it carries the run's marker.
"""

import contextlib
import signal
import time
from collections.abc import Iterable

import psutil

MARKER = "INVIEW_RUN"


class ProcessTracker:
    def __init__(self) -> None:
        self._runs: set[str] = set()
        self._members: dict[int, tuple[psutil.Process, str]] = {}
        self._seen: set[int] = set()

    def enrol(self, run: str, root: int | None) -> None:
        self._runs.add(run)
        if root:
            with contextlib.suppress(psutil.Error):
                self._members[root] = psutil.Process(root), run
                self._seen.add(root)

    def update(self) -> None:
        """Only processes that are new since the last update are looked at, so this can run often."""
        pids = set(psutil.pids())
        for gone in self._seen - pids:
            self._members.pop(gone, None)
        self._seen &= pids
        for pid in pids - self._seen:
            self._place(pid)

    def _place(self, pid: int) -> None:
        if pid in self._seen:
            return
        self._seen.add(pid)
        with contextlib.suppress(psutil.Error, OSError):
            process = psutil.Process(pid)
            self._place(parent_pid := process.ppid())
            parent, run = self._members.get(parent_pid, (None, None))
            if not (parent and parent.is_running()):
                run = process.environ().get(MARKER)
            if run is not None and run in self._runs:
                self._members[pid] = process, run

    def members(self, run: str) -> list[psutil.Process]:
        self.update()
        return [process for process, owner in self._members.values() if owner == run and _alive(process)]

    def freeze(self, run: str) -> list[psutil.Process]:
        """Stop them all. One may fork before it stops, so go round until there is none new."""
        frozen: list[psutil.Process] = []
        while fresh := [process for process in self.members(run) if process not in frozen]:
            send(fresh, signal.SIGSTOP)
            frozen += fresh
        return frozen

    def reap(self, run: str, timeout: float = 2) -> None:
        deadline = time.monotonic() + timeout
        while (doomed := self.freeze(run)) and time.monotonic() < deadline:
            send(doomed, signal.SIGKILL)
            time.sleep(0.002)
        self._runs.discard(run)


def send(processes: Iterable[psutil.Process], number: int) -> None:
    for process in processes:
        with contextlib.suppress(psutil.Error):  # psutil refuses a pid that has been reused.
            process.send_signal(number)


def _alive(process: psutil.Process) -> bool:
    try:
        return process.is_running() and process.status() != psutil.STATUS_ZOMBIE
    except psutil.Error:
        return False
