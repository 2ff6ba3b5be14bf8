"""Finds and recognises the files in which engines keep their conversations."""

import re
from collections.abc import Iterator
from datetime import datetime
from pathlib import Path

import psutil

UUID = re.compile(r"[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}")


def folder_slug(folder: Path) -> str:
    """The engines are written in JavaScript, where a character such as an emoji counts as two."""
    return re.sub(r"[^A-Za-z0-9]", lambda found: "--" if ord(found[0]) > 0xFFFF else "-", str(folder))


def has_messages(transcript: Path, kinds: bytes = b"user|assistant") -> bool:
    try:
        with transcript.open("rb") as lines:
            return any(re.search(rb'"type": ?"(%b)"' % kinds, line) for line in lines)
    except OSError:
        return False


def outermost_first(pid: int) -> Iterator[psutil.Process]:
    yield (process := psutil.Process(pid))
    yield from process.children(recursive=True)


def seconds(timestamp: str) -> float:
    return datetime.fromisoformat(timestamp).timestamp()
