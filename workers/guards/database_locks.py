"""Tells whether a stopped process is in the middle of a write to a SQLite database.

OpenCode, Codex and Copilot each share one with the owner's other copies of them, which fail while it is locked.
"""

import contextlib
import fcntl
import os
import struct
import sys
import time
from collections.abc import Iterable

import psutil

# With a write-ahead log, SQLite locks these bytes of the `-shm` file to write, to checkpoint and to recover.
_FIRST_LOCK, _LOCKS = 120, 3
_STOP_TIMEOUT = 0.05


class DatabaseLocks:
    def __init__(self) -> None:
        # None is ever closed, since that would drop the locks of this process's own connection to the database.
        self._descriptors: dict[tuple[int, int], int] = {}

    def held_by(self, processes: Iterable[psutil.Process]) -> bool:
        return any(map(self._holds_one, processes))

    def _holds_one(self, process: psutil.Process) -> bool:
        with contextlib.suppress(psutil.Error, OSError):
            indexes = [file.path for file in process.open_files() if file.path.endswith("-shm")]
            deadline = time.monotonic() + _STOP_TIMEOUT  # SIGSTOP takes a moment, in which a write may begin.
            while indexes and process.status() != psutil.STATUS_STOPPED and time.monotonic() < deadline:
                time.sleep(0.001)
            locks = range(_FIRST_LOCK, _FIRST_LOCK + _LOCKS)
            return any(_holder(self._open(index), byte) == process.pid for index in indexes for byte in locks)
        return False

    def _open(self, path: str) -> int:
        status = os.stat(path)
        if (key := (status.st_dev, status.st_ino)) not in self._descriptors:
            self._descriptors[key] = os.open(path, os.O_RDONLY)
        return self._descriptors[key]


def _holder(descriptor: int, byte: int) -> int:
    """The process that has a write lock on this byte, or 0. Each system has its own order for `struct flock`."""
    if sys.platform == "darwin":
        layout, question, pid = "qqihh", (byte, 1, 0, fcntl.F_RDLCK, os.SEEK_SET), 2
    else:
        layout, question, pid = "hhqqi4x", (fcntl.F_RDLCK, os.SEEK_SET, byte, 1, 0), 4
    return struct.unpack(layout, fcntl.fcntl(descriptor, fcntl.F_GETLK, struct.pack(layout, *question)))[pid]
