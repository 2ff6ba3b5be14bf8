"""Finds and ends a team's own processes that no lock leads to, because the state folder was deleted under them."""

import contextlib
import itertools
import os
import signal

import psutil

from ...config.paths import Paths
from ..keeper.keeper import EXIT_TIMEOUT
from ..process import locks, tree
from ..process.shared_use import PROCESS_ERRORS
from .waiting import wait_at_most

_PACKAGE = __name__.split(".")[0]
_SUPERVISOR = f"{_PACKAGE}.supervisor.keeper"
_MODULES = (
    _SUPERVISOR,
    f"{_PACKAGE}.workers",
    *(f"{_PACKAGE}.supervisor.{service}" for service in ("broker", "watchdog", "router")),
)


def supervisors(paths: Paths) -> list[psutil.Process]:
    """Any that runs on this state folder, with its lock or without."""
    return _running(paths, (_SUPERVISOR,))


def mail_is_served(paths: Paths) -> bool:
    """Whether a router runs on this state folder, or a supervisor that will start one, with its lock or without."""
    return bool(_running(paths, (_SUPERVISOR, f"{_PACKAGE}.supervisor.router")))


def without_locks(paths: Paths) -> list[psutil.Process]:
    holders = set()
    with contextlib.suppress(OSError):
        holders = {holder.pid for name in os.listdir(paths.locks) if (holder := locks.holder(paths.lock(name)))}
    strays = []
    for process in _running(paths, _MODULES):
        with contextlib.suppress(psutil.Error):
            if not {process.pid, process.ppid()} & holders:
                strays.append(process)
    return strays


def end(processes: list[psutil.Process], timeout: float = EXIT_TIMEOUT) -> None:
    """A worker that is asked ends its own engine and tools."""
    for number, wait in ((signal.SIGTERM, timeout), (signal.SIGKILL, EXIT_TIMEOUT)):
        tree.send(processes, number)
        tree.send(processes, signal.SIGCONT)
        wait_at_most(wait, lambda: not any(map(tree.is_alive, processes)))


def _running(paths: Paths, modules: tuple[str, ...]) -> list[psutil.Process]:
    wanted = {(module, paths.state) for module in modules}
    found = []
    for pid in psutil.pids():
        with contextlib.suppress(*PROCESS_ERRORS):
            process = psutil.Process(pid)
            if (
                _runs_module(process.cmdline(), wanted)
                and process.uids().real == os.getuid()
                and _shares_our_files(pid)
            ):
                found.append(process)
    return found


def _runs_module(words: list[str], wanted: set[tuple[str, str]]) -> bool:
    """The words between these depend on how inview is installed."""
    return words[1:2] == ["-P"] and not wanted.isdisjoint(itertools.pairwise(words))


def _shares_our_files(pid: int) -> bool:
    """The same path in a container is another folder."""
    return not psutil.LINUX or os.path.samefile(f"/proc/{pid}/root", "/")
