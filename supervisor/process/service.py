"""How the broker, watchdog and router start and show that they are alive."""

import os
import signal
import sys
from collections.abc import Iterator
from typing import NoReturn

from ...config.paths import Paths
from . import locks
from .loop import Loop, open_log
from .preload import load_basics


class Service:
    """Started by the supervisor as `python -m MODULE STATE_DIR LOCK_DESCRIPTOR`, with the lock already taken."""

    def __init__(self, name: str) -> None:
        self._name, self.paths = name, Paths(sys.argv[1])
        self._lock = int(sys.argv[2])
        os.set_inheritable(self._lock, False)
        locks.sign_as_self(self._lock)
        open_log(self.paths.log(name))
        self.loop = Loop()
        self.loop.catch(signal.SIGTERM)
        load_basics()

    def renew_files(self) -> None:
        """Take a new lock if the old one's file has gone, and open the log again. Raises OSError."""
        path = self.paths.lock(self._name)
        if not (os.path.exists(path) and os.path.samestat(os.stat(path), os.fstat(self._lock))):
            old, self._lock = self._lock, locks.take(path, wait=False)
            os.close(old)
            locks.sign_as_self(self._lock)
        open_log(self.paths.log(self._name))

    def become(self, command: list[str], state: str | None = None) -> NoReturn:
        """Run other code as this same process, without letting go of the lock. `state` is where that has moved to."""
        os.set_inheritable(self._lock, True)
        os.execv(command[0], [*command, state or self.paths.state, str(self._lock)])

    def turns(self, interval: float) -> Iterator[bool]:
        """Run the loop until SIGTERM. Yields after each turn whether `interval` has come round."""
        due = 0.0
        while not self.loop.caught(signal.SIGTERM):
            self.loop.turn(due - self.loop.now)
            if is_due := self.loop.now >= due:
                due = self.loop.now + interval
                os.utime(self._lock)
            yield is_due
