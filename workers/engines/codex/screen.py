"""Reads Codex's state, dialogs and input box from its terminal."""

import re
import textwrap
from itertools import takewhile

from ...terminal.view import TerminalView
from ..common.screen import reported_state
from ..facts import EngineState, ScreenState
from ..interface import ScreenReader
from .asking import Asking
from .threads import Threads

_THREAD_IN_TITLE = re.compile(r"[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{4,12}")  # Codex cuts the id short.
_STARTUP_DIALOGS = {"startup/trust": "a trust dialog", "startup/hooks": "a review of new or changed hooks"}
_MENU_HINT = re.compile(r"\benter\b.* (continue|confirm|select)\b", re.IGNORECASE)
_STARTUP_DIALOG_BY_WORDS = {
    "Trust and continue": _STARTUP_DIALOGS["startup/trust"],
    "Trust all and continue": _STARTUP_DIALOGS["startup/hooks"],
    "Sign in": "a sign-in dialog",
    "API key": "a sign-in dialog",
}
# No edge parts a dialog from the conversation above it, so its first words do.
_HEADING = re.compile(r" {0,4}(Would you like to|Do you want to|(Question|Field) \d+/\d+|Implement this plan\?)")
# These are for versions that report no status.
_TITLE_AT_DIALOG = re.compile(r"\[ . \] Action Required")
_TITLE_AT_WORK = re.compile("[\u2800-\u28ff]")
_PROGRESS_ROW = re.compile(r"\(\d[^()]* to interrupt\)")
_PERMISSION_CHOICE = re.compile(r"\b1\. (Yes|Allow)\b")


class CodexScreenReader(ScreenReader):
    def __init__(self, threads: Threads, asking: Asking) -> None:
        self._threads, self._asking = threads, asking

    def read(self, terminal: TerminalView) -> ScreenState:
        self._threads.note_title(next(reversed(_THREAD_IN_TITLE.findall(terminal.title)), None))
        for name, status in terminal.status.items():
            if name.startswith("startup/") and status.get("state") == "blocked":
                return ScreenState("blocked", dialog=_STARTUP_DIALOGS.get(name, "a start-up dialog"))
        rows = terminal.rows()
        state = reported_state(terminal) or _state_in_title(terminal, rows)
        shows_conversation = self._threads.shows_conversation
        box = _input_box(terminal, rows, is_conversation=bool(shows_conversation))
        if state == "blocked":
            if box is not None and any("to interrupt)" in row for row in rows):
                return ScreenState("working", box)  # Codex holds a dialog back for a second after the last key.
            if status := terminal.status.get(""):
                is_permission = status.get("kind") == "permission"
            else:
                is_permission = any(_PERMISSION_CHOICE.search(row) for row in rows)
            return self._dialog(rows, "a permission prompt" if is_permission else "a question")
        last_row = next(filter(None, reversed(rows)), "")
        if box is None and state != "working" and _MENU_HINT.search(last_row):
            if state:  # Codex reports no state until it has started up.
                return self._dialog(rows, "a menu")
            named = (name for words, name in _STARTUP_DIALOG_BY_WORDS.items() if any(words in row for row in rows))
            return ScreenState("blocked", dialog=next(named, "a start-up dialog"))
        return ScreenState(state, None if shows_conversation is False else box)

    def _dialog(self, rows: list[str], name: str) -> ScreenState:
        top = next((top for top in reversed(range(len(rows))) if _HEADING.match(rows[top])), None)
        text = "" if top is None else textwrap.dedent("\n".join(f"  {row[2:]}" for row in rows[top:] if row))
        if text.startswith("Implement"):
            return ScreenState("blocked", dialog="a plan to approve", quote=self._asking.plan)
        if text.startswith("Question"):
            return ScreenState("blocked", dialog="a question", quote=self._asking.questions or text)
        return ScreenState("blocked", dialog=name, quote="" if name == "a menu" else text)


def _state_in_title(terminal: TerminalView, rows: list[str]) -> EngineState | None:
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


def _input_box(terminal: TerminalView, rows: list[str], is_conversation: bool) -> str | None:
    """The box is the block of rows that holds the cursor. Menus and sent prompts have the glyph but no cursor."""
    if not terminal.cursor_visible:
        return None
    column, top = terminal.cursor
    if column == 2 and rows[top].startswith(("› ", "» ")) and terminal.style(2, top)["faint"]:
        # If the title does not tell, only the placeholder shows that this is no side chat or subagent.
        return "" if is_conversation or rows[top].startswith("Ask Codex", 2) else None
    while top and rows[top].startswith("  "):
        top -= 1
    if not rows[top].startswith(("›", "»", "!")):
        return None
    lines = [rows[top].lstrip("›»"), *takewhile(lambda row: row.startswith("  "), rows[top + 1 :])]
    return " ".join(line.strip() for line in lines) or " "
