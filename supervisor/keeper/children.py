"""Starting processes, and learning of their death whether or not they are our children."""

import contextlib
import os
import queue
import select
import subprocess
import threading
import time
from collections.abc import Callable
from dataclasses import dataclass, field

import msgspec
import psutil

from ... import workers
from ...config.interpreter import module_command
from ...config.paths import Paths
from ...workers.state.saved import Assignment
from ..bus.messages import Usage
from ..process import locks
from ..process.ending import Ending
from ..process.tree import is_alive
from .restart_policy import RestartPolicy

_FORK_TIMEOUT = 20.0
_POLL = 0.1
_SUPERVISOR = __name__.rsplit(".", 2)[0]


@dataclass
class Child:
    """The keeper's record of a service or an agent's worker, across all its restarts."""

    name: str
    wanted: bool = True
    pid: int | None = None  # while its lock is held
    process: psutil.Process | None = None
    run: str = ""
    build: str = ""
    started_at: float = 0
    start_at: float = 0
    asked_to_exit_at: float | None = None
    kill_ordered: bool = False  # The owner ran `inview kill` on this run.
    trouble: str | None = None  # why inview itself is ending this run
    fresh: bool = False
    by_owner: bool = False  # The next start is on the owner's word, which lifts a pause.
    pulse: tuple[int, float] = (0, 0)  # its lock's last modification time, and when that was first seen
    restarts: RestartPolicy = field(default_factory=RestartPolicy)
    detail: str | None = None  # why it is not running
    last_failure: str = ""
    usage: Usage = field(default_factory=Usage)
    ending: Ending | None = None  # of what its last run left, which is over before the next starts

    def is_older_than(self, build: str) -> bool:
        return bool(self.pid) and self.build != build

    def signal(self, number: int) -> None:
        if self.process:
            with contextlib.suppress(psutil.Error):
                self.process.send_signal(number)


class DeathWatch:
    """One thread waits on each process's lock."""

    def __init__(self, paths: Paths, nudge: Callable[[], None]) -> None:
        self._paths, self._nudge = paths, nudge
        self._queue: queue.SimpleQueue[str] = queue.SimpleQueue()

    def watch(self, name: str, pid: int) -> None:
        def wait() -> None:
            try:
                locks.wait_for_release(self._paths.lock(name))
            except OSError:  # The lock was deleted in this very moment.
                with contextlib.suppress(psutil.Error):
                    process = psutil.Process(pid)
                    while is_alive(process):
                        time.sleep(_POLL)
            self._queue.put(name)
            self._nudge()

        threading.Thread(target=wait, daemon=True).start()

    def take(self) -> list[str]:
        return [self._queue.get() for _ in range(self._queue.qsize())]


def python(module: str, *arguments: str) -> list[str]:
    return [*module_command(module), *arguments]


def start_service(paths: Paths, name: str, build: str) -> subprocess.Popen[bytes]:
    lock = locks.take(paths.lock(name), build=build)
    try:
        with open(paths.log(name), "ab") as log:
            process = subprocess.Popen(
                python(f"{_SUPERVISOR}.{name}", paths.state, str(lock)),
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                pass_fds=[lock],
                start_new_session=True,
            )
        locks.sign(lock, locks.Holder(process.pid, build=build))
        return process
    finally:
        os.close(lock)


class ForkServer:
    def __init__(self, paths: Paths) -> None:
        # Workers keep this command line, by which `down` finds them if the state folder has been deleted.
        self._command = python(workers.__name__, paths.state)
        self._process: subprocess.Popen[bytes] | None = None

    def warm(self) -> subprocess.Popen[bytes]:
        if not self._process or self._process.poll() is not None:
            self.close()
            self._process = subprocess.Popen(self._command, stdin=subprocess.PIPE, stdout=subprocess.PIPE)
        return self._process

    def start(self, assignment: Assignment) -> int:
        process = self.warm()
        assert process.stdin and process.stdout
        try:
            process.stdin.write(msgspec.json.encode(assignment) + b"\n")
            process.stdin.flush()
            if not select.select([process.stdout], [], [], _FORK_TIMEOUT)[0]:
                raise TimeoutError
            return int(process.stdout.readline())
        except (OSError, ValueError):
            self.close()
            raise OSError("inview's fork server failed; see `inview logs supervisor`") from None

    def close(self) -> None:
        if self._process:
            with contextlib.suppress(OSError), self._process:
                self._process.kill()
        self._process = None
