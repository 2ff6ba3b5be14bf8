"""Counts the model calls that Gemini CLI keeps out of its transcript, such as routing, compression and web search.

Only its telemetry has them, so inview has that written to a private file. Gemini adds all its metrics to the file
every ten seconds, so the file is emptied as it is read.
"""

import contextlib
import json
import os
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path

from ..common.settings import dig
from ..decoding import Payload
from ..facts import Json, Setup, Spent
from .paths import GeminiPaths
from .records import whole_records
from .settings import Settings

_VARIABLES = "GEMINI_TELEMETRY_"
_END_OF_RECORD = b"\n}\n"  # Records are indented JSON.
_RESPONSE = "gemini_cli.api_response"


class SideCall(Payload, frozen=True):
    timestamp: datetime
    prompt_id: str
    model: str
    input_token_count: int  # It includes the cached ones.
    cached_content_token_count: int
    tool_token_count: int
    total_token_count: int

    @property
    def spent(self) -> Spent:
        given, cached = self.input_token_count + self.tool_token_count, self.cached_content_token_count
        at, output = self.timestamp.timestamp(), max(0, self.total_token_count - given)
        key = f"{self.prompt_id} {at} {self.total_token_count}"
        return Spent(at, key, self.model, given - cached, output, cached, side=True)


def telemetry_settings(setup: Setup, paths: GeminiPaths, settings: Settings) -> Json:
    """Gemini sends telemetry to one place only, so there are none if the owner has said anything about it."""
    folders = (paths.project, *paths.project.parents, paths.owner_config.parent)
    env_files = [file for folder in folders for file in (folder / ".env", folder / ".gemini" / ".env")]
    if settings.values("telemetry") or any(name.startswith(_VARIABLES) for name in setup.env):
        return {}
    if any(map(_names_telemetry, env_files)):
        return {}
    paths.telemetry.touch(0o600)
    return {"telemetry": {"enabled": True, "target": "local", "outfile": str(paths.telemetry), "logPrompts": False}}


def _names_telemetry(env_file: Path) -> bool:
    with contextlib.suppress(OSError):
        return env_file.is_file() and _VARIABLES.encode() in env_file.read_bytes()
    return False


@dataclass(unsafe_hash=True)
class SideCalls:
    """A `TranscriptFeed`. What the last run left in the file is read too."""

    _file: Path

    def __post_init__(self) -> None:
        self._offset = 0
        self._taken: int | None = None  # Positions go on from wherever the last run stopped.
        self._waiting: list[bytes] = []

    def __str__(self) -> str:
        return str(self._file)

    def position_at(self, at: float) -> int:
        return 0

    def entries(self, position: int, size: int) -> list[tuple[int, bytes]]:
        if self._taken is not None:
            del self._waiting[: position - self._taken]
        self._taken = position
        self._collect()
        return list(enumerate(self._waiting, position + 1))

    def _collect(self) -> None:
        with contextlib.suppress(FileNotFoundError):
            if self._file.stat().st_size == self._offset:
                return
            with self._file.open("r+b") as file:
                file.seek(self._offset)
                *records, unfinished = file.read().split(_END_OF_RECORD)
                self._offset = file.tell() - len(unfinished)
                if os.fstat(file.fileno()).st_size <= self._offset:
                    self._offset = file.truncate(0)
            for record in whole_records(record + b"}" for record in records if _RESPONSE.encode() in record):
                said = dig(record, "attributes")
                if dig(said, "event.name") == _RESPONSE and str(said.get("role")).startswith("utility"):
                    self._waiting.append(
                        json.dumps(said | {"type": "side_call", "timestamp": said.get("event.timestamp")}).encode()
                    )
