"""One try at one destination, in a process of its own.

That way a hang can be ended, and Apprise and its logs stay out of the watchdog. The process stores the receipt
itself, so that if the watchdog is killed as the message arrives, the next one does not send it again.
"""

import contextlib
import os
import signal
import subprocess
import sys
import threading

import msgspec

from ...config.paths import replace_file
from .carriers import carry
from .destinations import Destination
from .notices import Notice, Receipt

SEND_TIMEOUT = 30
_FAILED = 3


class SendJob(msgspec.Struct):
    url: str
    notice: Notice
    receipt: tuple[str, Receipt] | None


class SendAttempt:
    """The process holds `lock` for as long as it lives. `error` is known once `wait` has returned true."""

    def __init__(
        self, to: Destination, notice: Notice, receipt: tuple[str, Receipt] | None = None, lock: int | None = None
    ) -> None:
        self.error = to.variable_error
        self._process: subprocess.Popen[bytes] | None = None
        self._thread = threading.Thread(
            target=self._await_outcome, args=[SendJob(to.url, notice, receipt)], daemon=True
        )
        if not self.error:
            try:
                self._process = subprocess.Popen(
                    [sys.executable, "-P", "-m", __name__],
                    stdin=subprocess.PIPE,  # Other users can read arguments.
                    stdout=subprocess.PIPE,
                    stderr=subprocess.DEVNULL,
                    pass_fds=[] if lock is None else [lock],
                )
            except OSError as error:
                self.error = f"the sender could not be started ({error.strerror})"
        self._thread.start()

    def _await_outcome(self, job: SendJob) -> None:
        if not self._process:
            return
        self.error = "the sender failed"
        said, _ = self._process.communicate(msgspec.json.encode(job))
        if self._process.returncode == 0:
            self.error = None
        elif self._process.returncode == _FAILED:
            self.error = said.decode()
        elif self._process.returncode == -signal.SIGALRM:
            self.error = f"there was no answer in {SEND_TIMEOUT} s"

    def wait(self, seconds: float | None) -> bool:
        self._thread.join(seconds)
        return not self._thread.is_alive()

    def abandon(self) -> None:
        if self._process:
            self._process.kill()
        self.wait(None)


def main() -> None:
    signal.alarm(SEND_TIMEOUT)
    job = msgspec.json.decode(sys.stdin.buffer.read(), type=SendJob)
    with contextlib.redirect_stdout(sys.stderr):
        error = carry(job.url, job.notice)
    if error:
        os.write(1, error.encode())
    elif job.receipt:
        with contextlib.suppress(OSError):  # On a full disk, the watchdog's memory is the receipt.
            replace_file(job.receipt[0], msgspec.json.encode(job.receipt[1]))
    os._exit(_FAILED if error else 0)  # A thread of Apprise's must not turn a sent message into a timeout.


if __name__ == "__main__":
    main()
