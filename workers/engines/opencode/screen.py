"""Reads OpenCode's input box, the footer under it, and its dialogs."""

import re
import time
from collections.abc import Callable
from itertools import takewhile

from ...terminal.view import TerminalView
from ..facts import ApiError, ScreenState
from ..interface import ScreenReader

_SIDEBAR_WIDTH = 42
_NARROWEST_WITH_SIDEBAR = 121
_PLACEHOLDER = re.compile(r'Askanything….*"')  # without its spaces, since it may be wrapped inside a word
_TALLEST_FOOTER = 12  # A narrow terminal wraps the folder's path over many rows.
_BUSY = re.compile(r"\besc (again to )?interrupt\b|[⬝■]{8}|\[retrying ")  # A narrow terminal cuts the hint off.
_LONG_WAIT = re.compile(r"(\w.*?) \[retrying in ~?((?:\d+ ?(?:[hm]|days?|weeks?) )+)")
_SECONDS = {"m": 60, "h": 3600, "d": 86400, "w": 7 * 86400}
_DIALOGS = {
    r"┃ +△ (Permission required|Always allow|Reject permission)": "a permission prompt",
    r"┃.* esc dismiss": "a question",
    r"Connect a provider +esc": "a sign-in dialog",
    r"\S {3,}esc(/enter)?( {2}|$)": "a dialog",
}


class OpenCodeScreenReader(ScreenReader):
    def __init__(self, owner_command_is_running: Callable[[], bool]) -> None:
        """The screen shows the owner's `!` command as it shows a turn, so only the transcript tells them apart."""
        self._owner_command_is_running = owner_command_is_running

    def read(self, terminal: TerminalView) -> ScreenState:
        rows = terminal.rows()
        footer = " ".join(list(takewhile(lambda row: "┃" not in row, reversed(rows[-_TALLEST_FOOTER:])))[::-1])
        if _BUSY.search(footer):
            return _read_long_wait(footer) or ScreenState("working", owner_command=self._owner_command_is_running())
        return _read_input_box(terminal, rows) or _read_dialog(rows)


def _read_long_wait(footer: str) -> ScreenState | None:
    """OpenCode sits out a `retry-after` of any length. One of a minute or more counts as a usage limit."""
    if not (wait := _LONG_WAIT.search(footer)):
        return None
    seconds = sum(int(count) * _SECONDS[unit] for count, unit in re.findall(r"(\d+) ?([mhdw])", wait[2]))
    now = time.time()
    limit = ApiError(now, wait[1], usage_limit=True, resets_at=now + seconds + 60)  # The seconds were not read.
    return ScreenState("blocked", dialog="a wait for a usage limit", limit=limit)


def _read_input_box(terminal: TerminalView, rows: list[str]) -> ScreenState | None:
    """The box stays on screen under a dialog, so it counts only while it has the cursor."""
    column, row = terminal.cursor
    left = rows[row].find("┃")
    if not terminal.cursor_visible or left < 0:
        return None
    sides = rows[row::-1], rows[row + 1 :]
    above, below = (list(takewhile(lambda text: text.startswith("┃", left), side)) for side in sides)
    right = _right_edge(terminal, "".join(rows[row + 1 + len(below) :][:1]))
    inside = [text[left + 3 : right].rstrip() for text in (*above[::-1], *below)]
    # The box has a blank row, the text, a blank row, and then "AGENT · MODEL", which a narrow terminal wraps.
    gap = max((index for index, text in enumerate(inside) if not text), default=0)
    lines, mode = inside[1:gap], "".join(inside[gap + 1 :])
    if mode == "Shell":  # A line typed here would run as a command.
        return ScreenState("idle")
    if not 1 < len(above) <= gap or "·" not in mode:
        return None
    text = " ".join(filter(None, lines))
    at_start = column == left + 3 and len(above) == 2
    if at_start and (lines == [""] or _PLACEHOLDER.fullmatch(text.replace(" ", ""))):
        return ScreenState("idle", box="")
    return ScreenState("idle", box=text or " ")


def _right_edge(terminal: TerminalView, row_under_box: str) -> int:
    """The box is underlined for its whole width, except in a transparent theme."""
    if underline := re.search("▀+", row_under_box):
        return underline.end()
    width = terminal.size[0]
    return width - _SIDEBAR_WIDTH if width >= _NARROWEST_WITH_SIDEBAR else width


def _read_dialog(rows: list[str]) -> ScreenState:
    screen = "\n".join(rows)
    dialog = next((name for pattern, name in _DIALOGS.items() if re.search(pattern, screen, re.MULTILINE)), None)
    return ScreenState("blocked", dialog=dialog) if dialog else ScreenState()
