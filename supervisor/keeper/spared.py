"""The list of what agents started and inview left running, which `down` shows. Only a supervisor writes it."""

import contextlib
import logging
from collections.abc import Sequence
from pathlib import Path

import msgspec
import psutil

from ...config.paths import Paths, replace_file
from ..process.shared_use import PROCESS_ERRORS
from ..process.tree import describe, is_alive

_CLOCK_SLIP = 2.0  # A process's start time is worked out from the clock, which is adjusted all the time.

log = logging.getLogger(__name__)


class Spared(msgspec.Struct, frozen=True):
    agent: str
    program: str
    pid: int
    started_at: float

    def is_running(self) -> bool:
        with contextlib.suppress(*PROCESS_ERRORS):
            process = psutil.Process(self.pid)
            return is_alive(process) and abs(process.create_time() - self.started_at) < _CLOCK_SLIP
        return False


def still_running(paths: Paths) -> list[Spared]:
    with contextlib.suppress(OSError, msgspec.DecodeError):
        listed = msgspec.json.decode(Path(paths.spared).read_bytes(), type=list[Spared])
        return [one for one in listed if one.is_running()]
    return []


def record(paths: Paths, agent: str, processes: Sequence[psutil.Process]) -> None:
    log.info("Left running, since you may be using what %s started: %s", agent, describe(processes))
    listed = {one.pid: one for one in still_running(paths)}
    for process in processes:
        with contextlib.suppress(*PROCESS_ERRORS):
            listed[process.pid] = Spared(agent, process.name(), process.pid, process.create_time())
    with contextlib.suppress(OSError):
        replace_file(paths.spared, msgspec.json.encode(list(listed.values())))
