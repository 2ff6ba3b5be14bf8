"""Reads OpenCode's log, which is the only place that says which sessions one process works on."""

import os
import re
from collections.abc import Iterator
from pathlib import Path

from ..common.conversations import seconds

_CHUNK = 1 << 20
_OPENED = re.compile(rb"timestamp=(\S+) \S+ run=(\S+) message=(?:created id=(\w+)|loop session\.id=(\w+) step=0$)")
_PROCESS = re.compile(rb" run=(\S+) ")


class LogFollower:
    """All of the owner's OpenCodes write to one log. The agent's is the first to name `marker` after `offset`."""

    def __init__(self, path: Path, offset: int, marker: str) -> None:
        self._path, self._offset, self._marker = path, offset, os.fsencode(marker)
        self._process: bytes | None = None  # the log's id for the agent's process

    @classmethod
    def from_end(cls, path: Path, marker: str) -> "LogFollower":
        return cls(path, path.stat().st_size if os.path.isfile(path) else 0, marker)

    def opened_sessions(self) -> Iterator[tuple[float, str]]:
        """Each session that the agent has created or begun a turn in since the last call, with the time."""
        for line in self._new_lines():
            if not self._process and self._marker in line and (process := _PROCESS.search(line)):
                self._process = process[1]
            elif (found := _OPENED.match(line)) and found[2] == self._process:
                yield seconds(found[1].decode()), (found[3] or found[4]).decode()

    def _new_lines(self) -> list[bytes]:
        if not os.path.isfile(self._path):
            return []
        with self._path.open("rb") as file:
            if file.seek(0, os.SEEK_END) < self._offset:
                self._offset = 0
            file.seek(self._offset)
            chunk = file.read(_CHUNK)
        *lines, partial = chunk.split(b"\n")
        self._offset += len(chunk)
        if len(partial) < _CHUNK:  # A half-written line is read again, unless it is too long ever to fit.
            self._offset -= len(partial)
        return lines
