"""Follows an engine's transcripts, reading each byte once."""

import logging
import os
import stat
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from ...config.text import inert
from ..engines.facts import Record, Spent, TranscriptFeed, Transcripts
from ..engines.fault_guard import EngineError, GuardedEngine
from .record_times import RunStart, written_at

CHUNK = 2 << 20  # No more of a file is read at once, so that a huge transcript never keeps a hook waiting.
LONGEST_LINE = 64 << 20
_NOT_FOUND = "its transcript has not been found"

log = logging.getLogger(__name__)


@dataclass
class _Tail:
    offset: int
    inode: int
    rewritten_to: int = 0  # Before this offset, a rewritten file may repeat records that have been read.
    read_until: float = 0  # Those are the records with a time up to this one.
    latest: float = 0  # the time of the latest record
    partial: bytes = b""


class TranscriptFollower:
    def __init__(
        self, engine: GuardedEngine, offsets: dict[str, int], started_at: float, on_line: Callable[[bytes, bool], None]
    ) -> None:
        """`offsets` is where the last run stopped reading. `on_line` gets each line, and whether it had a record."""
        self._engine, self._offsets, self._start, self._on_line = engine, dict(offsets), RunStart(started_at), on_line
        self._began = self._read_before = self._read_at = time.monotonic()
        self._tails: dict[Path, _Tail] = {}
        self.files: Transcripts | None = None
        self.problem: str | None = _NOT_FOUND
        self._is_unreadable = self._is_absent = False  # These are of the main file, at the last poll.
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
        self.files, self._read_at = files, self._began
        current = {str(path) for path in (files.main, *files.subagents)}
        for path in set(self._offsets) - current:
            del self._offsets[path]
        return records

    def poll(self) -> list[Record]:
        records: list[Record] = []
        self.behind = self.busy = self._is_absent = self._is_unreadable = False
        self._read_before, now = self._read_at, time.monotonic()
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
                        self._is_absent = isinstance(error, FileNotFoundError)
                        self.problem = inert(f"{path} cannot be read: {getattr(error, 'strerror', None) or error}")
                        self._is_unreadable = True
            if not self.behind:
                self._read_at = now
        return records

    def written_at(self, record: Record) -> float:
        """On the monotonic clock, for a record of the last poll."""
        return written_at(record.at, self._read_before)

    def _read(self, path: Path, main: bool, records: list[Record]) -> None:
        status = os.stat(path)
        if not stat.S_ISREG(status.st_mode):
            raise OSError("it is not a regular file")
        tail = self._tails.get(path)
        if tail is None:
            untouched = status.st_mtime < self._start.wall - 1
            offset = self._offsets.get(str(path), status.st_size if untouched else 0)
            tail = self._tails[path] = _Tail(offset, status.st_ino)
        if status.st_ino != tail.inode or status.st_size < tail.offset:  # It was rewritten, old records and all.
            tail = self._tails[path] = _Tail(0, status.st_ino, status.st_size, tail.latest, tail.latest)
        if status.st_size == tail.offset:
            return
        with open(path, "rb") as file:
            file.seek(tail.offset)
            chunk = file.read(CHUNK)
        floor = max(self._start.wall, tail.read_until + 1e-6 if tail.offset < tail.rewritten_to else 0)
        tail.offset += len(chunk)
        self.behind |= tail.offset < status.st_size
        *lines, tail.partial = (tail.partial + chunk).split(b"\n")
        self._offsets[str(path)] = tail.offset - len(tail.partial)
        if len(tail.partial) > LONGEST_LINE:
            tail.partial = b""
        for line in filter(None, lines):
            found = self._translate(line, main)
            tail.latest = max([tail.latest, *(record.at for record in found)])
            records += _of_this_run(found, floor)
        tail.latest = min(tail.latest, time.time())  # The clock may have been set back.

    def _read_feed(self, feed: TranscriptFeed, main: bool, records: list[Record]) -> None:
        name, floor = str(feed), self._start.wall
        self._offsets[name], entries = self._engine.read_feed(feed, self._offsets.get(name), floor, CHUNK)
        self.behind |= sum(map(len, entries)) >= CHUNK
        for entry in entries:
            records += _of_this_run(self._translate(entry, main), floor)

    def _translate(self, line: bytes, main: bool) -> list[Record]:
        self._lines += 1
        try:
            found = self._engine.read_line(line, main)
        except EngineError as error:  # Formats change with no notice, and the timers then take over.
            if main:
                self.problem = f"its transcript has a record in an unknown format ({error})"
            found = []
        self._on_line(line, bool(found))
        if found and main:
            self.problem = None
            self._understood += 1
        return found

    def describe(self, proven: bool, has_worked: bool = True) -> str:
        """`has_worked` is false before the run's first turn, when a healthy transcript has nothing to read."""
        if not self._engine.traits.has_transcript:
            return "missing: inview knows no transcript for this engine, so only the timers apply"
        if not has_worked and (self._is_absent or (not self.files and self.problem == _NOT_FOUND)):
            return "none yet, since the engine has finished no turn in this run"
        if self.problem and self.files and not (self._understood or self._is_unreadable):
            if not has_worked:
                return f"{self.files.main}, which shows no turn in this run yet"
            if not self._lines:
                return f"missing: nothing has been added to {self.files.main} in this run, so only the timers apply"
            return f"missing: nothing in {self.files.main} is in a format that inview knows, so only the timers apply"
        if self.problem or not self.files:
            return f"missing: {self.problem}. Until there is one, only the timers apply"
        return f"{self.files.main}, which has {'matched' if proven else 'not yet matched'} a hook in this run"


def _of_this_run(records: list[Record], floor: float) -> list[Record]:
    """What was spent in the last run's final moments still counts."""
    return [record for record in records if record.at >= floor or isinstance(record, Spent)]
