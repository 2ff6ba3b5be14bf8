"""Reads Codex's state, dialogs and input box from its terminal."""

import re
from itertools import takewhile

from ...terminal.emulator import Terminal
from ..common.screen import reported_state
from ..facts import EngineState, ScreenState
from ..interface import ScreenReader

_STARTUP_DIALOGS = {"startup/trust": "a trust dialog", "startup/hooks": "a review of new or changed hooks"}
_MENU_HINT = re.compile(r"\benter\b.* (continue|confirm|select)\b", re.IGNORECASE)
_STARTUP_DIALOG_BY_WORDS = {
    "Trust and continue": _STARTUP_DIALOGS["startup/trust"],
    "Trust all and continue": _STARTUP_DIALOGS["startup/hooks"],
    "Sign in": "a sign-in dialog",
    "API key": "a sign-in dialog",
}
# These are for versions that report no status.
_TITLE_AT_DIALOG = re.compile(r"\[ . \] Action Required")
_TITLE_AT_WORK = re.compile("[\u2800-\u28ff]")
_PROGRESS_ROW = re.compile(r"\(\d[^()]* to interrupt\)")
_PERMISSION_CHOICE = re.compile(r"\b1\. (Yes|Allow)\b")


class CodexScreenReader(ScreenReader):
    def read(self, terminal: Terminal) -> ScreenState:
        for name, status in terminal.status.items():
            if name.startswith("startup/") and status.get("state") == "blocked":
                return ScreenState("blocked", dialog=_STARTUP_DIALOGS.get(name, "a start-up dialog"))
        rows = terminal.rows()
        state = reported_state(terminal) or _state_in_title(terminal, rows)
        box = _input_box(terminal, rows)
        if state == "blocked":
            if box is not None and any("to interrupt)" in row for row in rows):
                return ScreenState("working", box)  # Codex holds a dialog back for a second after the last key.
            if status := terminal.status.get(""):
                is_permission = status.get("kind") == "permission"
            else:
                is_permission = any(_PERMISSION_CHOICE.search(row) for row in rows)
            return ScreenState(state, dialog="a permission prompt" if is_permission else "a question")
        last_row = next(filter(None, reversed(rows)), "")
        if box is None and state != "working" and _MENU_HINT.search(last_row):
            if state:  # Codex reports no state until it has started up.
                return ScreenState("blocked", dialog="a menu")
            named = (name for words, name in _STARTUP_DIALOG_BY_WORDS.items() if any(words in row for row in rows))
            return ScreenState("blocked", dialog=next(named, "a start-up dialog"))
        return ScreenState(state, box)


def _state_in_title(terminal: Terminal, rows: list[str]) -> EngineState | None:
    """Codex sets its title once it has started up. The owner can take the spinner out of it, so the rows count too."""
    if not terminal.title:
        return None
    if _TITLE_AT_DIALOG.match(terminal.title):
        return "blocked"
    _, cursor = terminal.cursor
    above_box = rows[max(cursor - 6, 0) : cursor]
    if _TITLE_AT_WORK.search(terminal.title) or any(_PROGRESS_ROW.search(row) for row in above_box):
        return "working"
    return "idle"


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
