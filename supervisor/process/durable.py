"""Files that outlast a power cut.

After one, a file that was renamed into place but never flushed may be empty or cut short. A flush can take longer than
a whole hook, so a worker does not wait for it: a thread keeps a flushed copy, which is read if the file is cut short.
"""

import contextlib
import fcntl
import os
import threading

import msgspec

from ...config.paths import replace_file

COPY_INTERVAL = 1.0
_SECTOR = 512


def flush(path: str) -> None:
    """It takes a file or a folder. On macOS, fsync stops at the drive's cache."""
    descriptor = os.open(path, os.O_RDONLY)
    try:
        try:
            fcntl.fcntl(descriptor, fcntl.F_FULLFSYNC)  # pyright: ignore[reportAttributeAccessIssue]
        except (AttributeError, OSError):
            os.fsync(descriptor)
    finally:
        os.close(descriptor)


def replace_durably(path: str, data: bytes) -> None:
    """Returns once the new contents are on the disk."""
    draft = f"{path}.flushing"
    replace_file(draft, data)
    flush(draft)
    os.replace(draft, path)
    flush(os.path.dirname(path))


def save_json(path: str, data: bytes) -> None:
    """Other processes see it at once, and it is on the disk within about `COPY_INTERVAL`."""
    replace_file(path, data)
    _flusher.add(_copy_of(path), data)


def load_json(path: str) -> bytes:
    """What `save_json` stored. Raises OSError. A file that is missing or was edited is never replaced by its copy."""
    with open(path, "rb") as file:
        data = file.read()
    if _is_cut_short(data):
        with contextlib.suppress(OSError), open(_copy_of(path), "rb") as file:
            return file.read()
    return data


def flush_soon(path: str) -> None:
    """For a file that only grows."""
    _flusher.add(path, None)


def finish(timeout: float) -> None:
    """Call this before the process ends."""
    _flusher.finish(timeout)


def _copy_of(path: str) -> str:
    return f"{path}.flushed"


def _is_cut_short(data: bytes) -> bool:
    """Sectors that were never written are missing, or read as zeros."""
    if b"\0" in data:
        return True
    if len(data) % _SECTOR == 0:
        try:
            msgspec.json.decode(data, type=msgspec.Raw)
        except msgspec.DecodeError:
            return True
    return False


class _Flusher:
    """Its thread runs only while there is work, and flushes each file at most once in `COPY_INTERVAL`."""

    def __init__(self) -> None:
        self._lock, self._hurry = threading.Lock(), threading.Event()
        self._pending: dict[str, bytes | None] = {}
        self._thread: threading.Thread | None = None

    def add(self, path: str, data: bytes | None) -> None:
        with self._lock:
            self._pending[path] = data
            if not self._thread:
                thread = threading.Thread(target=self._work, daemon=True)
                with contextlib.suppress(RuntimeError):  # With no thread to be had, the next save asks again.
                    thread.start()
                    self._thread = thread

    def finish(self, timeout: float) -> None:
        self._hurry.set()
        if thread := self._thread:
            thread.join(timeout)
        self._hurry.clear()

    def _work(self) -> None:
        while batch := self._take():
            for path, data in batch.items():
                with contextlib.suppress(OSError):  # The caller hears of a full disk from its own write.
                    if data is None:
                        flush(path)
                    else:
                        replace_durably(path, data)
            self._hurry.wait(COPY_INTERVAL)

    def _take(self) -> dict[str, bytes | None]:
        with self._lock:
            batch, self._pending = self._pending, {}
            if not batch:
                self._thread = None
            return batch


_flusher = _Flusher()
