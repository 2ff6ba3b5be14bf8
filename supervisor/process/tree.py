"""Which processes belong to which run, so that inview signals its own and no others.

Tools start sessions of their own and outlive their parents, so neither the process group nor the parent link is
enough. A process belongs to a run if its parent did when it was first seen, or if it carries the run's marker.
One that has left the run's tree, and that the owner may be using, is spared with all that runs under it.
"""

import contextlib
import os
import signal
from collections.abc import Iterable
from dataclasses import dataclass

import psutil

from .shared_use import PROCESS_ERRORS, is_in_multiplexer, may_be_in_use

MARKER = "INVIEW_RUN"


@dataclass
class _Member:
    process: psutil.Process
    run: str
    engine: psutil.Process | None = None  # the one that it descends from, until it leaves that engine's tree
    parent_pid: int | None = None  # when it was first seen
    is_doomed: bool = False
    is_spared: bool = False  # This counts only once it has no parent in the run.

    @property
    def is_tied(self) -> bool:
        return self.is_doomed or self.engine is not None

    def on_orphaned(self) -> None:
        """To lose a parent while the engine lives is to leave its tree. To lose the engine itself is not."""
        if self.engine and self.engine != self.process and is_alive(self.engine):
            self.engine = None


class ProcessTracker:
    def __init__(self, spares: bool = True) -> None:
        """`spares` is false only for runs in scratch folders, where nothing can be the owner's."""
        self._spares = spares
        self._runs: dict[str, psutil.Process | None] = {}  # each with its worker, if that is a member
        self._members: dict[int, _Member] = {}
        self._seen: set[int] = set()

    def enrol(self, run: str, engine: int | None) -> None:
        self._runs.setdefault(run, None)
        if engine:
            with contextlib.suppress(psutil.Error):
                process = psutil.Process(engine)
                self._members[engine] = _Member(process, run, engine=process)
                self._seen.add(engine)

    def enrol_worker(self, run: str, worker: int) -> None:
        """Each of a worker's children counts as an engine."""
        self.enrol(run, worker)
        self._runs[run] = member.process if (member := self._members.get(worker)) else None

    def forget(self, run: str) -> None:
        self._runs.pop(run, None)
        self._members = {pid: member for pid, member in self._members.items() if member.run != run}

    def update(self) -> None:
        """Only processes that are new or gone since the last update are looked at, so this can run often."""
        pids = set(psutil.pids())
        if ended := {pid for pid in self._seen - pids if self._members.pop(pid, None)}:
            for member in self._members.values():
                if member.parent_pid in ended:
                    member.on_orphaned()
        self._seen &= pids
        for pid in pids - self._seen:
            self._place(pid)

    def _place(self, pid: int) -> None:
        if pid in self._seen:
            return
        self._seen.add(pid)
        with contextlib.suppress(*PROCESS_ERRORS):
            process = psutil.Process(pid)
            self._place(parent_pid := process.ppid())
            parent = self._members.get(parent_pid)
            if not (parent and parent.process.is_running()):
                if (marker := process.environ().get(MARKER, "")) in self._runs:
                    self._members[pid] = _Member(process, marker)
            elif parent.process == self._runs[parent.run]:
                self._members[pid] = _Member(process, parent.run, engine=process)
            else:
                member = self._members[pid] = _Member(process, parent.run, parent.engine, parent_pid)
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
            member.is_doomed, member.is_spared = True, False
        return [member.process for member in doomed]

    def freeze(self, run: str) -> list[psutil.Process]:
        """Stop them all. One may fork before it stops, so go round until there is none new."""
        frozen: list[psutil.Process] = []
        while fresh := [process for process in self.members(run) if process not in frozen]:
            send(fresh, signal.SIGSTOP)
            frozen += fresh
        return frozen

    def signal_group(self, run: str, group: int, number: int) -> None:
        """Signal the engine's process group, but for what is spared. Most engines give tools groups of their own."""
        for process in self.tie(run):
            with contextlib.suppress(OSError):
                if os.getpgid(process.pid) == group:
                    send([process], number)

    def kill_engine(self, run: str) -> None:
        """For an engine that must not run again for a moment."""
        for member in list(self._members.values()):
            if member.run == run and member.engine == member.process:
                self.signal_group(run, member.process.pid, signal.SIGKILL)

    def _family(self, run: str) -> list[tuple[_Member, _Member]]:
        """Each living member, with its highest ancestor that is one."""
        self.update()
        parents: dict[int, int] = {}
        for pid, member in self._members.items():
            with contextlib.suppress(*PROCESS_ERRORS):
                if member.run == run and is_alive(member.process):
                    parents[pid] = member.process.ppid()
        families: dict[int, list[_Member]] = {}
        for pid in parents:
            top = pid
            while parents[top] in parents:
                top = parents[top]
            families.setdefault(top, []).append(self._members[pid])
        for top, family in families.items():
            if self._spares and parents[top] != os.getpid():
                _judge_orphan(self._members[top], family)
        return [(member, self._members[top]) for top, family in families.items() for member in family]


def _judge_orphan(top: _Member, family: list[_Member]) -> None:
    """A server or a program with windows often runs under the script that launched it."""
    top.on_orphaned()
    if not (top.is_tied or top.is_spared):
        for member in family:
            member.engine = None
        top.is_spared = any(may_be_in_use(member.process) for member in family)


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
