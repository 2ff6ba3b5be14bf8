"""Which processes belong to which run, so that inview signals its own and no others.

Tools start sessions of their own and outlive their parents, so neither the process group nor the parent link is
enough. A process belongs to a run if its parent did when it was first seen, or if it carries the run's marker.
One that has left the run's tree, and that the owner may be using, is spared with all that runs under it.
"""

import contextlib
import os
import signal
from collections.abc import Iterable
from dataclasses import dataclass, field

import psutil

from .shared_use import PROCESS_ERRORS, is_in_multiplexer, may_be_in_use

MARKER = "INVIEW_RUN"


@dataclass
class _Member:
    process: psutil.Process
    run: str
    is_tied: bool = False  # It is the engine's, and stays so when its parent ends.
    is_spared: bool = False  # This counts only once it has no parent in the run.


@dataclass
class _Run:
    root: int | None = None
    sessions: set[int] = field(default_factory=set)  # those of the root and of its children


class ProcessTracker:
    def __init__(self, spares: bool = True) -> None:
        """`spares` is false only for runs in scratch folders, where nothing can be the owner's."""
        self._spares = spares
        self._runs: dict[str, _Run] = {}
        self._members: dict[int, _Member] = {}
        self._seen: set[int] = set()

    def enrol(self, run: str, root: int | None) -> None:
        """`root` is the run's worker or its engine, each of which leads a session."""
        known = self._runs.setdefault(run, _Run())
        if root:
            known.root = root
            known.sessions.add(root)
            with contextlib.suppress(psutil.Error):
                self._members[root] = _Member(psutil.Process(root), run, is_tied=True)
                self._seen.add(root)

    def forget(self, run: str) -> None:
        self._runs.pop(run, None)
        self._members = {pid: member for pid, member in self._members.items() if member.run != run}

    def update(self) -> None:
        """Only processes that are new since the last update are looked at, so this can run often."""
        pids = set(psutil.pids())
        for gone in self._seen - pids:
            self._members.pop(gone, None)
        self._seen &= pids
        new = pids - self._seen
        for pid in new:
            self._place(pid, new)

    def _place(self, pid: int, new: set[int]) -> None:
        if pid in self._seen:
            return
        self._seen.add(pid)
        with contextlib.suppress(*PROCESS_ERRORS):
            process = psutil.Process(pid)
            self._place(parent_pid := process.ppid(), new)
            parent = self._members.get(parent_pid)
            if not (parent and parent.process.is_running()):
                if (marker := process.environ().get(MARKER)) in self._runs:
                    self._members[pid] = _Member(process, marker)
                return
            member = self._members[pid] = _Member(process, parent.run)
            run = self._runs[parent.run]
            if parent_pid == run.root:
                run.sessions.add(pid)
            # A parent that is new too may be a daemon's first fork, which is about to leave it.
            member.is_tied = parent_pid not in new and os.getsid(parent_pid) in run.sessions
            member.is_spared = parent.is_spared or (self._spares and is_in_multiplexer(process.environ()))

    def members(self, run: str) -> list[psutil.Process]:
        """The living processes that inview may signal."""
        return [member.process for member, top in self._family(run) if not top.is_spared]

    def spared(self, run: str) -> list[psutil.Process]:
        """The top process of each family that is left alone."""
        return [member.process for member, top in self._family(run) if member is top and top.is_spared]

    def tie(self, run: str) -> list[psutil.Process]:
        """Call this before ending a run's members, so that none passes for a daemon once its parent has gone."""
        doomed = [member for member, top in self._family(run) if not top.is_spared]
        for member in doomed:
            member.is_tied = True
        return [member.process for member in doomed]

    def freeze(self, run: str) -> list[psutil.Process]:
        """Stop them all. One may fork before it stops, so go round until there is none new."""
        frozen: list[psutil.Process] = []
        while fresh := [process for process in self.members(run) if process not in frozen]:
            send(fresh, signal.SIGSTOP)
            frozen += fresh
        return frozen

    def kill_root(self, run: str) -> None:
        """For an engine that must not run again for a moment. Its tools have process groups of their own."""
        self.tie(run)
        root = self._members.get(self._runs[run].root or 0)
        if root and root.process.is_running():
            with contextlib.suppress(OSError):
                os.killpg(root.process.pid, signal.SIGKILL)

    def _family(self, run: str) -> list[tuple[_Member, _Member]]:
        """Each living member, with its highest ancestor that is one."""
        self.update()
        parents: dict[int, int] = {}
        for pid, member in self._members.items():
            with contextlib.suppress(*PROCESS_ERRORS):
                if member.run == run and is_alive(member.process):
                    parents[pid] = member.process.ppid()
        family = []
        for pid in parents:
            top = pid
            while parents[top] in parents:
                top = parents[top]
            if top == pid and parents[pid] != os.getpid():
                self._judge_orphan(self._members[pid])
            family.append((self._members[pid], self._members[top]))
        return family

    def _judge_orphan(self, member: _Member) -> None:
        if self._spares and not (member.is_tied or member.is_spared):
            with contextlib.suppress(OSError):
                left = os.getsid(member.process.pid) not in self._runs[member.run].sessions
                member.is_spared = left and may_be_in_use(member.process)


def send(processes: Iterable[psutil.Process], number: int) -> None:
    for process in processes:
        with contextlib.suppress(psutil.Error):  # psutil refuses a pid that has been reused.
            process.send_signal(number)


def is_alive(process: psutil.Process) -> bool:
    try:
        return process.is_running() and process.status() != psutil.STATUS_ZOMBIE
    except psutil.Error:
        return False


def describe(processes: Iterable[psutil.Process]) -> str:
    """By name alone, since arguments may hold secrets."""
    named = []
    for process in processes:
        with contextlib.suppress(*PROCESS_ERRORS):
            named.append(f"{process.name()!r} (pid {process.pid})")
    return ", ".join(named)
