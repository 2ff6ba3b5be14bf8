"""Reads the telemetry file of Gemini CLI or Qwen Code, which alone has the usage of their side calls."""

import contextlib
import json
import os
from collections.abc import Iterable, Mapping
from pathlib import Path

from ..facts import Json
from .settings import dig

_RECORD_START, _RECORD_END = b'{\n  "', b"\n}\n"  # Records are indented JSON.


def sets_variables(prefix: str, env: Mapping[str, str], env_files: Iterable[Path]) -> bool:
    """Whether the owner has set up telemetry with variables. It has one destination, which stays theirs."""
    return any(name.startswith(prefix) for name in env) or any(_mentions(file, prefix) for file in env_files)


def _mentions(file: Path, text: str) -> bool:
    with contextlib.suppress(OSError):
        return file.is_file() and text.encode() in file.read_bytes()
    return False


class TelemetryFile:
    """The engine adds its metrics every ten seconds, so the file is emptied once more than `largest` bytes are read."""

    def __init__(self, file: Path, event: str, largest: int = 0) -> None:
        self._file, self._event, self._largest = file, event, largest
        self._offset = 0

    def new_events(self) -> list[Json]:
        """The attributes of each such event that has been written whole since the last call."""
        if self._file.stat().st_size == self._offset:
            return []
        with self._file.open("r+b") as file:
            file.seek(self._offset)
            *records, unfinished = file.read().split(_RECORD_END)
            self._offset = file.tell() - len(unfinished)
            if self._offset > self._largest and self._offset >= os.fstat(file.fileno()).st_size:
                self._offset = file.truncate(0)
        found = (_attributes(record) for record in records if self._event.encode() in record)
        return [event for event in found if event.get("event.name") == self._event]


def _attributes(record: bytes) -> Json:
    """A killed engine may have left half a record before this one."""
    with contextlib.suppress(ValueError):
        attributes = dig(json.loads(record[record.rfind(_RECORD_START) :] + _RECORD_END), "attributes")
        return attributes if isinstance(attributes, dict) else {}
    return {}
