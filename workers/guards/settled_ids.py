"""The ids of the responses that must not be counted again, in a file that only grows, at 8 bytes each."""

import hashlib
import os

from ...supervisor.process import durable

_WIDTH = 8
_MOST_SEARCHED = 200_000  # No conversation is this long, so an older response is never read again.


def _digest(response: str) -> bytes:
    return hashlib.blake2b(response.encode(), digest_size=_WIDTH).digest()


class SettledIds:
    def __init__(self, path: str) -> None:
        self._path = path
        self._unsaved = bytearray()
        try:
            with open(path, "rb") as file:
                file.seek(max(0, os.fstat(file.fileno()).st_size - _MOST_SEARCHED * _WIDTH))
                self._digests = bytearray(file.read())
        except OSError:
            self._digests = bytearray()

    def __contains__(self, response: str) -> bool:
        # The search is at every offset, so a write that was cut short spoils none of the later ones.
        return _digest(response) in self._digests

    def add(self, response: str) -> None:
        digest = _digest(response)
        self._digests += digest
        self._unsaved += digest

    def save(self) -> None:
        if self._unsaved:
            with open(os.open(self._path, os.O_WRONLY | os.O_CREAT | os.O_APPEND, 0o600), "wb") as file:
                file.write(self._unsaved)
            self._unsaved.clear()
            durable.flush_soon(self._path)
