"""Gets the usage of Qwen Code's side requests, such as the `auto` approval mode's, which only its telemetry has."""

import json
from pathlib import Path

from ..common.conversations import seconds
from ..common.options import given_words
from ..common.telemetry import TelemetryFile, sets_variables
from ..facts import Json, Setup
from .paths import QwenPaths
from .settings import Settings

_VARIABLES = "QWEN_TELEMETRY_"
_UNRECORDED = ("side-query:", "prompt_suggestion", "forked_query", "speculation")  # The transcript skips these ids.
_LARGEST = 1 << 20


def owner_sets_telemetry(setup: Setup, paths: QwenPaths, settings: Settings) -> bool:
    """It has only one destination, which inview does not take from the owner."""
    folders = (paths.project, *paths.project.parents, paths.expand("~"))
    env_files = [paths.home / ".env", *(folder / name for folder in folders for name in (".qwen/.env", ".env"))]
    return (
        settings.sets_telemetry()
        or sets_variables(_VARIABLES, setup.env, env_files)
        or any(word.startswith(("--telemetry", "--no-telemetry")) for word in given_words(setup.agent))
    )


class SideRequests:
    """A `TranscriptFeed` over a file of inview's own. It empties the file, so a position is a time in milliseconds."""

    def __init__(self, file: Path) -> None:
        self._file = file
        self._telemetry = TelemetryFile(file, "qwen-code.api_response", _LARGEST)
        self._caught_up = False
        self.is_on = False

    def __str__(self) -> str:
        return self._file.name

    def turn_on(self) -> dict[str, str]:
        """The variables for the engine. With a file named, it sends its telemetry nowhere else."""
        self._file.touch(0o600)
        self.is_on = True
        values = {"ENABLED": "true", "OUTFILE": str(self._file), "LOG_PROMPTS": "false"}
        return {_VARIABLES + name: value for name, value in values.items()}

    def position_at(self, at: float) -> int:
        return 0  # All that is in the file is this agent's.

    def entries(self, position: int, size: int) -> list[tuple[int, bytes]]:
        """Each is worded as the record that the transcript would have had."""
        events = [event for event in self._telemetry.new_events() if event["prompt_id"].startswith(_UNRECORDED)]
        found = [(round(seconds(event["event.timestamp"]) * 1000), event) for event in events]
        counted_until, self._caught_up = 0 if self._caught_up else position, True  # An earlier run read those.
        return [(at, _as_record(event)) for at, event in found if at > counted_until]


def _as_record(event: Json) -> bytes:
    at = event["event.timestamp"]
    record = {"type": "system", "subtype": "ui_telemetry", "timestamp": at, "uuid": f"{event['prompt_id']} {at}"}
    return json.dumps(record | {"systemPayload": {"uiEvent": event}}).encode()
