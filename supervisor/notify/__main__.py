"""The sender. It loads all that a notification needs while there is a Python to load it from, and forks for each try.

It is apart from its service because only a process with one thread can fork safely. Its standard input is a socket, on
which each request is one byte with descriptors. It ends when that closes, and tries that are under way carry on.
"""

import contextlib
import gc
import os
import signal
import socket
import sys
import threading
from typing import TYPE_CHECKING, NoReturn

import msgspec

from ..process.preload import load_basics, load_every_codec
from . import carriers
from .sender import LOAD_APPRISE, SEND
from .sending import SendJob, run_job

if TYPE_CHECKING:
    from .certificates import Certificates


def _load_apprise() -> "Certificates | None":
    try:
        from .certificates import Certificates

        certificates = Certificates()
        load_every_codec()  # A service may answer in any of them.
        carriers.load_apprise()
        load_basics()
    except Exception:  # The desktop must still work. Each try at a URL loads it again, and reports its failure.
        return None
    gc.freeze()
    return certificates


def _try_once(channel: socket.socket, certificates: "Certificates | None") -> NoReturn:
    """Reads a job as one line, and answers with another: why it failed, or nothing."""
    try:
        signal.signal(signal.SIGCHLD, signal.SIG_DFL)
        requests = channel.makefile("rb")
        job = msgspec.json.decode(requests.readline(), type=SendJob)

        def stop_if_told() -> None:
            if requests.read(1):  # The end of the file only means that the service has died.
                os._exit(0)

        threading.Thread(target=stop_if_told, daemon=True).start()
        if certificates and (prefix := sys.argv[1]):
            certificates.replace_missing(prefix)
        channel.sendall(f"{run_job(job) or ''}\n".encode())
    finally:
        os._exit(0)  # A thread of Apprise's must not keep the lock.


def main() -> None:
    load_basics()
    signal.signal(signal.SIGCHLD, signal.SIG_IGN)
    control, certificates = socket.socket(fileno=0), None
    while (received := socket.recv_fds(control, 1, 2))[0]:
        request, descriptors, *_ = received
        if request == LOAD_APPRISE:
            certificates = certificates or _load_apprise()
        elif request == SEND:
            with contextlib.suppress(OSError):  # If it cannot fork, the try has failed and is made again.
                os.write(descriptors[0], b"+")  # The service sends the job once it knows that this is read.
                if not os.fork():
                    control.close()
                    _try_once(socket.socket(fileno=descriptors[0]), certificates)
        for descriptor in descriptors:
            os.close(descriptor)


if __name__ == "__main__":
    main()
