"""One try at one destination, in a process of its own.

That way a hang can be ended, and Apprise and its logs stay out of the watchdog. The process stores the receipt
itself, so that if the watchdog is killed as the message arrives, the next one does not send it again.
"""

import contextlib
import os
import signal
import sys

import msgspec

from ...config.paths import replace_file
from ..process.durable import replace_durably
from .carriers import SEND_TIMEOUT, carry
from .notices import Notice
from .receipts import Receipt

_FAILED = 3


class SendJob(msgspec.Struct):
    url: str
    notice: Notice
    receipt: tuple[str, Receipt] | None = None  # This is its path, and what to store once the notice has arrived.
    receipt_meanwhile: Receipt | None = None


def run_job(job: SendJob) -> str | None:
    """Returns why it failed, or None. A try that takes too long ends this process."""
    signal.alarm(SEND_TIMEOUT)
    if job.receipt and job.receipt_meanwhile:
        # An all-clear must be remembered after a power cut. An alarm must not wait for a busy disk.
        may_clear = any(state == "cleared" for _, state in job.receipt_meanwhile.unconfirmed)
        store = replace_durably if may_clear else replace_file
        with contextlib.suppress(OSError):  # On a full disk, the watchdog's memory is the receipt.
            store(job.receipt[0], msgspec.json.encode(job.receipt_meanwhile))
    with contextlib.redirect_stdout(sys.stderr):
        error = carry(job.url, job.notice)
    if job.receipt and not error:
        with contextlib.suppress(OSError):
            replace_file(job.receipt[0], msgspec.json.encode(job.receipt[1]))
    return error


def main() -> None:
    """A watchdog of version 0.1.0 starts this module for each try, also just after an upgrade."""
    if error := run_job(msgspec.json.decode(sys.stdin.buffer.read(), type=SendJob)):
        os.write(1, error.encode())
    os._exit(_FAILED if error else 0)


if __name__ == "__main__":
    main()
