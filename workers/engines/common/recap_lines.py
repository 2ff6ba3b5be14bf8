"""Reads a transcript of JSON lines for a recap: quickly, a block at a time, and past any line that is damaged."""

import itertools
import os
import re
import stat
from abc import abstractmethod
from collections.abc import Iterable, Iterator
from datetime import datetime
from pathlib import Path
from typing import Any, BinaryIO, ClassVar, Generic, TypeVar

import msgspec

from ..deeds import Deed
from ..interface import RecapReader

BLOCK = 1 << 18  # The records of a block this small stay in the processor's cache.
LONGEST_LINE = 64 << 20
_STRIDE, _SAMPLE = 1 << 20, 1 << 15  # To find where a span begins, this much is sampled at each stride.
_END = 300
_DISORDER = 600  # Records are written up to this many seconds out of order.
# The second branch is half of a surrogate pair, which JavaScript leaves when it cuts a text, and msgspec refuses.
_SURROGATE = re.compile(r"\\(?:(\\|ud[89ab]\w\w\\ud[c-f]\w\w)|ud[89a-f]\w\w)", re.IGNORECASE)

LineT = TypeVar("LineT")


class _Stamp(msgspec.Struct):
    timestamp: datetime | None = None
    at: float = 0


class _Kind(msgspec.Struct):
    type: Any = None


class LineRecapReader(RecapReader, Generic[LineT]):
    """Each line is decoded once, into one struct that has the fields of every kind of record that is used."""

    line_type: type[LineT]
    kinds: ClassVar[tuple[str, ...]]  # A line whose `type` is another may have any shape.

    @abstractmethod
    def find(self, noted: Path) -> Path | None:
        """Where the conversation's file is now, if the engine has moved it from where the worker last saw it."""

    def subagents(self, main: Path) -> Iterable[Path]:
        return ()

    @abstractmethod
    def translate(self, lines: Iterable[LineT], main: bool) -> Iterator[Deed]:
        """It gets one file's lines, which may begin in the middle of a turn."""

    def open(self, file: Path) -> BinaryIO:
        if not stat.S_ISREG(file.stat().st_mode):  # Opening a pipe would wait for ever.
            raise OSError(f"{file} is not a regular file")
        return file.open("rb", buffering=0)

    def read(self, transcript: str) -> Iterator[Deed]:
        noted = Path(transcript)
        main = noted if noted.exists() else self.find(noted) or noted
        return itertools.chain.from_iterable(self._read_files(main))

    def _read_files(self, main: Path) -> Iterator[Iterator[Deed]]:
        for file in (main, *sorted(self.subagents(main))):
            try:
                if file.stat().st_mtime < self.since - _DISORDER:
                    continue
                with self.open(file) as stream:
                    if stream.seekable():
                        self._skip_ahead(stream)
                    yield self.translate(itertools.chain.from_iterable(self._decode(stream)), file == main)
            except OSError:
                if file == main:
                    raise
                self.unread += 1

    def _skip_ahead(self, stream: BinaryIO) -> None:
        """It does not bisect, since a fork or a compaction may write old records again, late in the file."""
        start = last_old = 0
        reached = 0.0
        for offset in range(_STRIDE, os.fstat(stream.fileno()).st_size, _STRIDE):
            stream.seek(offset)
            cut, *lines = stream.read(_SAMPLE).split(b"\n")
            latest = _latest_time(lines)
            # Where time goes back, history is being repeated, and new work may lie just before it.
            if latest >= self.since - _DISORDER or 0 < latest < reached - _DISORDER:
                break
            if latest:
                start, last_old, reached = last_old, offset + len(cut) + 1, latest
        stream.seek(start)

    def _decode(self, stream: BinaryIO) -> Iterator[list[LineT]]:
        decoder = msgspec.json.Decoder(self.line_type)
        for block in self._blocks(stream):
            try:
                yield decoder.decode_lines(block)
            except (ValueError, RecursionError):
                lines = (self._decode_alone(line, decoder) for line in bytes(block).split(b"\n") if line.strip())
                yield [line for line in lines if line is not None]

    def _blocks(self, stream: BinaryIO) -> Iterator[bytearray]:
        """Runs of whole lines. A last line with no end is still being written, so it is left."""
        block, is_too_long = bytearray(), False
        while data := stream.read(BLOCK):
            if is_too_long:
                _, ended, data = data.partition(b"\n")
                is_too_long = not ended
            view, end = memoryview(data), data.rfind(b"\n") + 1
            if end:
                block += view[:end]
                yield block
                block = bytearray()
            block += view[end:]
            if len(block) > LONGEST_LINE:
                block, is_too_long = bytearray(), True
                self.unread += 1

    def _decode_alone(self, line: bytes, decoder: "msgspec.json.Decoder[LineT]") -> LineT | None:
        try:
            try:
                return decoder.decode(line)
            except ValueError:
                line = mended(line)
                is_used = msgspec.json.decode(line, type=_Kind).type in self.kinds
                return decoder.decode(line) if is_used else None
        except (ValueError, RecursionError):
            self.unread += 1
            return None


def mended(line: bytes) -> bytes:
    """JSON with a replacement character for each part of it that is not text."""
    return _SURROGATE.sub(lambda found: found[0] if found[1] else "\ufffd", line.decode(errors="replace")).encode()


def start_of(result: msgspec.Raw) -> bytes:
    """Engines say how a tool went at one end of its result, which may be huge. Both ends are still JSON."""
    return memoryview(result)[:_END].tobytes()


def end_of(result: msgspec.Raw) -> bytes:
    return memoryview(result)[-_END:].tobytes()


def _latest_time(lines: list[bytes]) -> float:
    """Zero if none has a time."""
    latest = 0.0
    for line in lines:
        try:
            stamp = msgspec.json.decode(line, type=_Stamp)
        except (ValueError, RecursionError):
            continue
        latest = max(latest, stamp.timestamp.timestamp() if stamp.timestamp else stamp.at)
    return latest
