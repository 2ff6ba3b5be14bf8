"""An unknown program's screen tells what the program reports with OSC 7501, or else whether it seems to ask."""

from ...terminal.view import TerminalView
from ..common.screen import reported_state
from ..facts import ScreenState
from ..interface import ScreenReader
from .questions import asks_something


class ReportedStateReader(ScreenReader):
    def read(self, terminal: TerminalView) -> ScreenState:
        if state := reported_state(terminal):
            return ScreenState(state=state)
        cursor_row = terminal.cursor[1] if terminal.cursor_visible else None
        return ScreenState(seems_to_ask=asks_something(terminal.rows(), cursor_row))
