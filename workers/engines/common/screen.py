"""Reads the status that an engine reports to its terminal with OSC 7501."""

from ...terminal.view import TerminalView
from ..facts import EngineState

_STATES: dict[str, EngineState] = {
    "idle": "idle",
    "done": "idle",
    "error": "idle",
    "working": "working",
    "blocked": "blocked",
}


def reported_state(terminal: TerminalView) -> EngineState | None:
    return _STATES.get(terminal.status.get("", {}).get("state", ""))
