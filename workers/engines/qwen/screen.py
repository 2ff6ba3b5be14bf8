"""Reads Qwen Code's title, input box and dialogs."""

import re
from typing import Any

from ...terminal.emulator import Terminal
from ..facts import ScreenState
from ..interface import ScreenReader

_WORKING_TITLE = "◐"
_BLOCKED_TITLE = "✳"
_RULE = "──"  # The input box is between two such lines.
# The glyph is `*` when tools are auto-approved, `!` in shell mode, and `(r:)` in a history search.
_PROMPT = re.compile(r"([>*!]|\(r:\))( |$)")
_PLACEHOLDER = "  Type your message or @path/to/file"
_BUSY = re.compile(r"esc to cancel\)|Enter to steer")
_OWNER_COMMAND = re.compile(r"  [⊶⊷] Shell Command")
_DIALOGS = {
    "Do you trust this folder": "a trust dialog",
    "Connect a Provider": "a sign-in dialog",
    "Waiting for user confirmation": "a permission prompt",
    "› 1.": "a dialog",
    "Esc to close": "a dialog",
}


class QwenScreenReader(ScreenReader):
    def __init__(self) -> None:
        self._placeholder_colour: Any = None

    def read(self, terminal: Terminal) -> ScreenState:
        rows, title = terminal.rows(), terminal.title
        rules = [number for number, row in enumerate(rows) if row.startswith(_RULE)]
        if len(rules) < 2 or not (prompt := _PROMPT.match(rows[rules[-2] + 1])):
            return _read_dialog("\n".join(rows), title)
        top, bottom = rules[-2:]
        if title.startswith(_BLOCKED_TITLE):
            return ScreenState("blocked", dialog="a permission prompt")
        if any(_OWNER_COMMAND.match(row) for row in rows[:top]):
            return ScreenState("working", owner_command=True)
        # The rows count too, since the owner may have turned the title off.
        is_busy = title.startswith(_WORKING_TITLE) or any(_BUSY.search(row) for row in (rows[top - 1], *rows[bottom:]))
        state = "working" if is_busy else "idle"
        if prompt[1] not in (">", "*"):
            return ScreenState(state)
        return ScreenState(state, box=self._read_box(terminal, rows[top + 1 : bottom], top + 1))

    def _read_box(self, terminal: Terminal, lines: list[str], first_row: int) -> str:
        text = " ".join(line[2:].rstrip("\u200b ") for line in lines)
        colour = terminal.style(3, first_row)["fg"]  # The cursor hides the colour of the first letter.
        if text == _PLACEHOLDER:
            self._placeholder_colour = colour
            return ""
        # A suggested prompt takes the placeholder's place, and only its colour tells it from a draft.
        if colour is not None and colour == self._placeholder_colour and terminal.cursor == (2, first_row):
            return ""
        return text or " "


def _read_dialog(text: str, title: str) -> ScreenState:
    dialog = next((name for sign, name in _DIALOGS.items() if sign in text), None)
    if dialog or title.startswith(_BLOCKED_TITLE):
        return ScreenState("blocked", dialog=dialog or "a dialog")
    return ScreenState("working" if title.startswith(_WORKING_TITLE) else None)
