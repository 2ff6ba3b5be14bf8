"""Follows an engine's transcripts, reading each byte once."""

import logging
import os
import stat
from dataclasses import dataclass
from pathlib import Path

from ..engines.base import Engine, decode_json
from ..engines.facts import Record, Spent, TranscriptFeed, Transcripts

CHUNK = 4 << 20  # per file and poll, so that a huge transcript never keeps a hook waiting
LONGEST_LINE = 64 << 20

log = logging.getLogger(__name__)


@dataclass
class _Tail:
    offset: int
    inode: int
    floor: float  # records from before this are history
    latest: float = 0
    partial: bytes = b""


class TranscriptFollower:
    def __init__(self, engine: Engine, offsets: dict[str, int], started_at: float) -> None:
        """`offsets` is where the last run stopped reading; it is kept up to date."""
        self._engine, self._offsets, self._started_at = engine, offsets, started_at
        self._tails: dict[Path, _Tail] = {}
        self.files: Transcripts | None = None
        self.problem: str | None = "its transcript has not been found"
        self.behind = False
        self.lines = self.understood = 0

    def discover(self, pid: int) -> list[Record]:
        """Returns the last records of a conversation that has been left."""
        try:
            files = self._engine.transcripts(pid)
        except Exception as error:  # The engine's files are not ours, and may be in any state.
            self.problem = f"looking for its transcript failed: {error!r}"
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
        self.behind = False
        if self.files:
            for path in (self.files.main, *self.files.subagents):
                main = path == self.files.main
                try:
                    if isinstance(path, Path):
                        self._read(path, main, records)
                    else:
                        self._read_feed(path, main, records)
                except BlockingIOError:
                    self.behind = True
                except OSError as error:
                    if main:
                        self.problem = f"{path} cannot be read: {error.strerror or error}"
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
        if status.st_ino != tail.inode or status.st_size < tail.offset:  # Rewritten, with what has been read in it.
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
            records += _news(found, tail.floor)

    def _read_feed(self, feed: TranscriptFeed, main: bool, records: list[Record]) -> None:
        name = str(feed)
        if name not in self._offsets:
            self._offsets[name] = feed.position_at(self._started_at)
        entries = feed.entries(self._offsets[name], CHUNK)
        self.behind |= sum(len(entry) for _, entry in entries) >= CHUNK
        for position, entry in entries:
            self._offsets[name] = position
            records += _news(self._translate(entry, main), self._started_at)

    def _translate(self, line: bytes, main: bool) -> list[Record]:
        self.lines += 1
        try:
            found = list(self._engine.read(decode_json(line), main))
        except Exception as error:  # Formats change with no notice; the timers then take over.
            if main:
                self.problem = f"its transcript has a record in an unknown format ({error!r:.80})"
            return []
        if found and main:
            self.problem = None
            self.understood += 1
        return found

    def describe(self, proven: bool) -> str:
        if not self._engine.has_transcript:
            return "missing: inview knows no transcript for this engine, so only the timers apply"
        if self.problem and self.files and self.lines and not self.understood:
            return f"missing: nothing in {self.files.main} is in a format that inview knows, so only the timers apply"
        if self.problem or not self.files:
            return f"missing: {self.problem}. Until there is one, only the timers apply"
        return f"{self.files.main}, which has {'matched' if proven else 'not yet matched'} a hook in this run"


def _news(records: list[Record], floor: float) -> list[Record]:
    """What was spent in the last run's final moments still counts."""
    return [record for record in records if record.at >= floor or isinstance(record, Spent)]
