"""Reads Qwen Code's state from its title, and from the rows around its input box."""

import re

from ...terminal.view import TerminalView
from ..facts import ScreenState
from ..interface import ScreenReader
from .input_box import BoxReader

_WORKING_TITLE = "◐"
_BLOCKED_TITLE = "✳"
_TIMER = re.compile(r"[(（]\d+ ?[hms]\b.* · ")  # It is above the box while a turn runs: `(3s · esc to cancel)`.
_BUSY_FOOTER = "Enter to steer"
_ATTACHMENT = re.compile(r"\[\S+\.(png|jpe?g|gif|webp|bmp)\]$", re.IGNORECASE)  # The next prompt would send it.
_RUNNING = re.compile(r"(  [⊶⊷]|loading) (Shell Command)?")  # A screen reader gets a word for the spinner.
# English words only name a dialog. In any language, mail waits since there is no input box.
_DIALOGS = {
    "Do you trust this folder": "a trust dialog",
    "Connect a Provider": "a sign-in dialog",
    "Waiting for user confirmation": "a permission prompt",
    "Esc to close": "a dialog",
}
_CHOSEN_ITEM = re.compile(r"(›|\(checked\)) +\d+\.")


class QwenScreenReader(ScreenReader):
    """It names no insert key, since vim's normal mode takes a pasted line and Enter just as insert mode does."""

    def __init__(self) -> None:
        self._boxes = BoxReader()

    def read(self, terminal: TerminalView) -> ScreenState:
        rows, title = terminal.rows(), terminal.title
        box = self._boxes.read(terminal, rows)
        if title.startswith(_BLOCKED_TITLE):
            return ScreenState("blocked", dialog="a permission prompt")
        if box is None:
            return _read_dialog("\n".join(rows), title)
        if _runs_owner_command(rows[: box.top]):
            return ScreenState("working", owner_command=True)
        above, footer = rows[box.top - 1], "\n".join(rows[box.bottom :])
        # The rows count too, since the owner may have turned the title off.
        is_busy = title.startswith(_WORKING_TITLE) or _TIMER.search(above) or _BUSY_FOOTER in footer
        text = above.strip() if box.text == "" and _ATTACHMENT.search(above) else box.text
        return ScreenState("working" if is_busy else "idle", box=text)


def _runs_owner_command(rows: list[str]) -> bool:
    """Its spinner comes straight after the command's echo. In English the name tells too, once the echo is gone."""
    after_echo = False
    for row in rows:
        if (running := _RUNNING.match(row)) and (after_echo or running[2]):
            return True
        if row[:4].strip():  # Other rows continue an entry.
            after_echo = row.startswith("  $ ")
    return False


def _read_dialog(text: str, title: str) -> ScreenState:
    dialog = next((name for sign, name in _DIALOGS.items() if sign in text), None)
    if dialog or _CHOSEN_ITEM.search(text):
        return ScreenState("blocked", dialog=dialog or "a dialog")
    return ScreenState("working" if title.startswith(_WORKING_TITLE) else None)
