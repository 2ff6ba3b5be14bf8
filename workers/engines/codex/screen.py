"""Reads Codex's state, dialogs and input box from its terminal."""

import re
from itertools import takewhile

from ...terminal.emulator import Terminal
from ..common.screen import reported_state
from ..facts import ScreenState
from ..interface import ScreenReader

_STARTUP_DIALOGS = {"startup/trust": "a trust dialog", "startup/hooks": "a review of new or changed hooks"}
_MENU_HINT = re.compile(r"\benter\b.* (continue|confirm|select)\b", re.IGNORECASE)


class CodexScreenReader(ScreenReader):
    def read(self, terminal: Terminal) -> ScreenState:
        for name, status in terminal.status.items():
            if name.startswith("startup/") and status.get("state") == "blocked":
                return ScreenState("blocked", dialog=_STARTUP_DIALOGS.get(name, "a start-up dialog"))
        state, rows = reported_state(terminal), terminal.rows()
        box = _input_box(terminal, rows)
        if state == "blocked":
            if box is not None and any("to interrupt)" in row for row in rows):
                return ScreenState("working", box)  # Codex holds a dialog back for a second after the last key.
            is_permission = terminal.status[""].get("kind") == "permission"
            return ScreenState(state, dialog="a permission prompt" if is_permission else "a question")
        last_row = next(filter(None, reversed(rows)), "")
        if box is None and state != "working" and _MENU_HINT.search(last_row):
            if state:  # Codex reports no state until it has started up.
                return ScreenState("blocked", dialog="a menu")
            signing_in = any("Sign in" in row or "API key" in row for row in rows)
            return ScreenState("blocked", dialog="a sign-in dialog" if signing_in else "a start-up dialog")
        return ScreenState(state, box)


def _input_box(terminal: Terminal, rows: list[str]) -> str | None:
    """The box is the block of rows that holds the cursor. Menus and sent prompts have the glyph but no cursor."""
    column, top = terminal.cursor
    if column == 2 and rows[top].startswith(("› ", "» ")) and terminal.style(2, top)["faint"]:
        return "" if rows[top].startswith("Ask ", 2) else None  # Other placeholders say why input is disabled.
    while top and rows[top].startswith("  "):
        top -= 1
    if not rows[top].startswith(("›", "»", "!")):
        return None
    lines = [rows[top].lstrip("›»"), *takewhile(lambda row: row.startswith("  "), rows[top + 1 :])]
    return " ".join(line.strip() for line in lines) or " "
