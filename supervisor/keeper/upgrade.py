"""Notices that another build of inview has been installed under the running team."""

import contextlib
import csv
import importlib.metadata
import logging
import re
import subprocess
import sys
import zlib

import psutil

from ... import workers
from ...config.paths import Paths
from ..process.shared_use import PROCESS_ERRORS
from .children import Child

_ADDED_BY_INSTALLER = re.compile(r"^\.\./|\.pyc$|\.dist-info/(?!METADATA$)")

log = logging.getLogger(__name__)


def installed_build() -> str | None:
    """None while an installer is at work. RECORD is written after the code, and has a hash of every file."""
    try:
        record = importlib.metadata.distribution("inview").read_text("RECORD")
    except importlib.metadata.PackageNotFoundError:
        return None
    return build_id(record) if record else None


def build_id(record: str) -> str:
    """Only the package's own files count.

    pip first unpacks the wheel's RECORD, and later writes it again with more rows. That is one build, and not two.
    """
    rows = [row for row in csv.reader(record.splitlines()) if len(row) > 1 and row[1]]
    files = sorted(f"{path} {digest}" for path, digest, *_ in rows if not _ADDED_BY_INSTALLER.search(path))
    return f"{zlib.crc32(' '.join(files).encode()):08x}"


def is_attached(paths: Paths, worker: Child) -> bool:
    """The system is asked, since an older worker cannot say. A viewer's connection has the path of the listener."""
    with contextlib.suppress(*PROCESS_ERRORS):
        terminal = paths.socket("terminal", worker.name)
        return sum(one.laddr == terminal for one in psutil.Process(worker.pid).net_connections("unix")) > 1
    return False


class Upgrade:
    def __init__(self, running: str) -> None:
        self._passed_over = {running, None}
        self._trial: tuple[str, subprocess.Popen[bytes]] | None = None

    def is_ready(self) -> bool:
        """Call this now and then. A build that cannot even be imported is left alone."""
        build = installed_build()
        if self._trial:
            tried, process = self._trial
            if process.poll() is None:
                return False
            self._trial = None
            if build == tried and process.returncode == 0:
                log.info("Changing to the newly installed build, %s", build)
                return True
            if build == tried:
                log.warning("The newly installed build, %s, cannot be imported, so the running one stays", build)
                self._passed_over.add(build)
        elif build and build not in self._passed_over:
            code = f"import sys; sys.path[:] = {sys.path!r}; import {__package__}.__main__, {workers.__name__}.__main__"
            with contextlib.suppress(OSError):  # Python itself may be gone, for a moment or for good.
                self._trial = build, subprocess.Popen([sys.executable, "-P", "-c", code], stdin=subprocess.DEVNULL)
        return False
