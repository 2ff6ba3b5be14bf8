"""Counts the model calls that Gemini CLI keeps out of its transcript, such as routing, compression and web search.

Only its telemetry has them, so inview has that written to a private file.
"""

import contextlib
import json
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path

from ..common.telemetry import TelemetryFile, sets_variables
from ..decoding import Payload
from ..facts import Json, Setup, Spent
from .paths import GeminiPaths
from .settings import Settings

_VARIABLES = "GEMINI_TELEMETRY_"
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
    if settings.values("telemetry") or sets_variables(_VARIABLES, setup.env, env_files):
        return {}
    paths.telemetry.touch(0o600)
    return {"telemetry": {"enabled": True, "target": "local", "outfile": str(paths.telemetry), "logPrompts": False}}


@dataclass(unsafe_hash=True)
class SideCalls:
    """A `TranscriptFeed`. What the last run left in the file is read too."""

    _file: Path

    def __post_init__(self) -> None:
        self._telemetry = TelemetryFile(self._file, _RESPONSE)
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
            for said in self._telemetry.new_events():
                if str(said.get("role")).startswith("utility"):
                    record = said | {"type": "side_call", "timestamp": said.get("event.timestamp")}
                    self._waiting.append(json.dumps(record).encode())
