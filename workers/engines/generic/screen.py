"""An unknown program's screen tells only what the program reports with OSC 7501."""

from ...terminal.emulator import Terminal
from ..common.screen import reported_state
from ..facts import ScreenState
from ..interface import ScreenReader


class ReportedStateReader(ScreenReader):
    def read(self, terminal: Terminal) -> ScreenState:
        return ScreenState(state=reported_state(terminal))
