"""Reads the fake engine's one-line input box."""

from ...terminal.view import TerminalView
from ..common.screen import reported_state
from ..facts import ScreenState
from ..interface import ScreenReader

_PROMPT = "fake>"


class FakeScreenReader(ScreenReader):
    def read(self, terminal: TerminalView) -> ScreenState:
        state, (_, y) = reported_state(terminal), terminal.cursor
        row = terminal.rows()[y]
        if state == "blocked":
            return ScreenState(state, dialog="a dialog", quote=row)
        if not row.startswith(_PROMPT):
            return ScreenState(state)
        is_placeholder = terminal.style(len(_PROMPT) + 1, y)["faint"]
        return ScreenState(state, box="" if is_placeholder else row[len(_PROMPT) + 1 :])
