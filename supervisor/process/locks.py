"""Each process holds a lock on its own file for as long as it lives.

The kernel drops the lock at death, so a held lock proves that the pid in the file is ours, which a pid alone
cannot after a reboot. The file's modification time is the process's pulse.
"""

import fcntl
import json
import os
from typing import NamedTuple


class Holder(NamedTuple):
    pid: int
    run: str = ""
    build: str = ""


def take(path: str, wait: bool = True, build: str = "") -> int:
    """The locked descriptor. Raises BlockingIOError if the lock is held and `wait` is false."""
    descriptor = os.open(path, os.O_RDWR | os.O_CREAT, 0o600)
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX | (0 if wait else fcntl.LOCK_NB))
    except OSError:
        os.close(descriptor)
        raise
    sign(descriptor, Holder(0, build=build))
    return descriptor


def sign(descriptor: int, holder: Holder) -> None:
    os.pwrite(descriptor, json.dumps(holder).encode().ljust(128), 0)  # In place, so that it works on a full disk.


def sign_as_self(descriptor: int) -> None:
    """The process that took the lock for this one may have been killed before it could."""
    sign(descriptor, Holder(*json.loads(os.pread(descriptor, 128, 0)))._replace(pid=os.getpid()))


def last_holder(path: str) -> Holder | None:
    """Who took the lock last, alive or not."""
    try:
        with open(path, "rb") as file:
            holder = Holder(*json.load(file))
    except (OSError, ValueError, TypeError):
        return None
    return holder if holder.pid else None


def holder(path: str) -> Holder | None:
    return last_holder(path) if is_held(path) else None


def is_held(path: str) -> bool:
    try:
        with open(path, "rb") as file:
            fcntl.flock(file, fcntl.LOCK_SH | fcntl.LOCK_NB)
    except BlockingIOError:
        return True
    except (FileNotFoundError, NotADirectoryError):
        pass
    return False


def wait_for_release(path: str) -> None:
    with open(path, "rb") as file:
        fcntl.flock(file, fcntl.LOCK_SH)
