"""Follows an engine's transcripts, reading each byte once."""

import logging
import os
import stat
from dataclasses import dataclass
from pathlib import Path

from ...config.text import inert
from ..engines.facts import Record, Spent, TranscriptFeed, Transcripts
from ..engines.fault_guard import EngineError, GuardedEngine

CHUNK = 2 << 20  # No more of a file is read at once, so that a huge transcript never keeps a hook waiting.
LONGEST_LINE = 64 << 20

log = logging.getLogger(__name__)


@dataclass
class _Tail:
    offset: int
    inode: int
    floor: float  # Records from before this time are not this run's.
    latest: float = 0
    partial: bytes = b""


class TranscriptFollower:
    def __init__(self, engine: GuardedEngine, offsets: dict[str, int], started_at: float) -> None:
        """`offsets` is where the last run stopped reading."""
        self._engine, self._offsets, self._started_at = engine, dict(offsets), started_at
        self._tails: dict[Path, _Tail] = {}
        self.files: Transcripts | None = None
        self.problem: str | None = "its transcript has not been found"
        self.behind = self.busy = False  # There is more to read; its writer has it locked.
        self._lines = self._understood = 0

    @property
    def offsets(self) -> dict[str, int]:
        return dict(self._offsets)

    def discover(self, pid: int) -> list[Record]:
        """Returns the last records of a conversation that has been left."""
        try:
            files = self._engine.find_transcripts(pid)
        except EngineError as error:
            self.problem = f"looking for its transcript failed: {error}"
            return []
        if files is None or files == self.files:
            return []
        records = self.poll()
        self.files = files
        current = {str(path) for path in (files.main, *files.subagents)}
        for path in set(self._offsets) - current:
            del self._offsets[path]
        return records

    def poll(self) -> list[Record]:
        records: list[Record] = []
        self.behind = self.busy = False
        if self.files:
            for path in (self.files.main, *self.files.subagents):
                main = path == self.files.main
                try:
                    if isinstance(path, Path):
                        self._read(path, main, records)
                    else:
                        self._read_feed(path, main, records)
                except BlockingIOError:
                    self.behind = self.busy = True
                except (OSError, EngineError, ValueError) as error:  # A path with a NUL in it gives ValueError.
                    if main:
                        self.problem = inert(f"{path} cannot be read: {getattr(error, 'strerror', None) or error}")
        return records

    def _read(self, path: Path, main: bool, records: list[Record]) -> None:
        status = os.stat(path)
        if not stat.S_ISREG(status.st_mode):
            raise OSError("it is not a regular file")
        tail = self._tails.get(path)
        if tail is None:
            untouched = status.st_mtime < self._started_at - 1
            offset = self._offsets.get(str(path), status.st_size if untouched else 0)
            tail = self._tails[path] = _Tail(offset, status.st_ino, self._started_at)
        if status.st_ino != tail.inode or status.st_size < tail.offset:  # It was rewritten, old records and all.
            tail = self._tails[path] = _Tail(0, status.st_ino, max(tail.floor, tail.latest + 1e-6))
        if status.st_size == tail.offset:
            return
        with open(path, "rb") as file:
            file.seek(tail.offset)
            chunk = file.read(CHUNK)
        tail.offset += len(chunk)
        self.behind |= tail.offset < status.st_size
        *lines, tail.partial = (tail.partial + chunk).split(b"\n")
        self._offsets[str(path)] = tail.offset - len(tail.partial)
        if len(tail.partial) > LONGEST_LINE:
            tail.partial = b""
        for line in filter(None, lines):
            found = self._translate(line, main)
            tail.latest = max([tail.latest, *(record.at for record in found)])
            records += _of_this_run(found, tail.floor)

    def _read_feed(self, feed: TranscriptFeed, main: bool, records: list[Record]) -> None:
        name = str(feed)
        self._offsets[name], entries = self._engine.read_feed(feed, self._offsets.get(name), self._started_at, CHUNK)
        self.behind |= sum(map(len, entries)) >= CHUNK
        for entry in entries:
            records += _of_this_run(self._translate(entry, main), self._started_at)

    def _translate(self, line: bytes, main: bool) -> list[Record]:
        self._lines += 1
        try:
            found = self._engine.read_line(line, main)
        except EngineError as error:  # Formats change with no notice, and the timers then take over.
            if main:
                self.problem = f"its transcript has a record in an unknown format ({error})"
            return []
        if found and main:
            self.problem = None
            self._understood += 1
        return found

    def describe(self, proven: bool) -> str:
        if not self._engine.traits.has_transcript:
            return "missing: inview knows no transcript for this engine, so only the timers apply"
        if self.problem and self.files and self._lines and not self._understood:
            return f"missing: nothing in {self.files.main} is in a format that inview knows, so only the timers apply"
        if self.problem or not self.files:
            return f"missing: {self.problem}. Until there is one, only the timers apply"
        return f"{self.files.main}, which has {'matched' if proven else 'not yet matched'} a hook in this run"


def _of_this_run(records: list[Record], floor: float) -> list[Record]:
    """What was spent in the last run's final moments still counts."""
    return [record for record in records if record.at >= floor or isinstance(record, Spent)]
