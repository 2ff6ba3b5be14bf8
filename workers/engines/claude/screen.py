"""Reads Claude Code's state, dialogs and input box from its terminal."""

import base64
import re

from ...terminal.view import TerminalView
from ..common.screen import reported_state
from ..common.settings import read_json
from ..facts import EngineState, ScreenState, Setup
from ..interface import ScreenReader
from . import paths
from .keys import submit_key

_PROMPT = "❯\xa0"
_FLAT_PROMPT = "$"  # in screen reader mode
_RULE = "──"
_ONLY_BACKGROUND = re.compile(r"\d+ .* still running")
_SPINNER = re.compile("[◐◑\u2800-\u28ff]")
_DIALOG_BY_WORDS = {
    "trust this folder": "a trust dialog",
    "Select login method": "a sign-in dialog",
    "use this API key": "an API key dialog",
    "Choose the text style": "the first-run setup",
    "running in Bypass Permissions mode": "a warning about bypassing permissions",
    "found in this project": "a review of the project's MCP servers",
    "Do you want to proceed?": "a permission prompt",
    "Do you want to create": "a permission prompt",
    "Do you want to overwrite": "a permission prompt",
    "Do you want to make this edit": "a permission prompt",
    "Do you want to allow": "a permission prompt",
    ". Chat about this": "a question",
    "Would you like to proceed?": "a plan to approve",
    "Settings Error": "a settings error",
    "Settings Warning": "a settings warning",
}
_DIALOG_BY_KIND = {"permission": "a permission prompt", "question": "a question", "auth": "a sign-in dialog"}


class ClaudeScreenReader(ScreenReader):
    def __init__(self, setup: Setup) -> None:
        self._setup = setup
        self._box: str | None = None
        self._submit_key = b""  # It is empty while Enter submits.

    def read(self, terminal: TerminalView) -> ScreenState:
        state, rows = reported_state(terminal) or _state_in_title(terminal.title), terminal.rows()
        status = terminal.status.get("", {})
        message = base64.b64decode(status.get("msg", "")).decode(errors="replace")
        if state == "working" and _ONLY_BACKGROUND.fullmatch(message):
            state = "idle"  # A dev server that is left running would otherwise hold mail up for good.
        if state == "blocked":
            dialog = _dialog_in(message) or _DIALOG_BY_KIND.get(status.get("kind", ""), "a dialog")
            return ScreenState(state, dialog=dialog)
        box = _input_box(terminal, rows)
        if box is None:
            box = _flat_input_box(terminal, rows)
        if box is None and state != "working" and (dialog := _dialog_in(" ".join(rows))):
            return ScreenState("blocked", dialog=dialog)
        if box and not self._box:  # The engine follows changes to this file while it runs.
            self._submit_key = submit_key(read_json(paths.keybindings(self._setup)))
        self._box = box
        owner_command = state == "working" and _last_entry(rows).startswith("! ")
        return ScreenState(state, box, owner_command=owner_command, submit_key=self._submit_key)


def _state_in_title(title: str) -> EngineState | None:
    """Versions that report no status put a spinner in the title while they work, and otherwise a star."""
    if title.startswith("✳"):
        return "idle"
    return "working" if _SPINNER.match(title) else None


def _dialog_in(text: str) -> str | None:
    words = " ".join(text.split())
    return next((name for sign, name in _DIALOG_BY_WORDS.items() if sign in words), None)


def _last_entry(rows: list[str]) -> str:
    """The first row of the newest entry above the input box. While the model works, that is the spinner."""
    if _FLAT_PROMPT in rows:  # There, each of the owner's entries has a mark, and the rows after it have none.
        return next((row for row in reversed(rows) if row.startswith(("! ", "you: ", "claude: "))), "")
    prompt = max((number for number, row in enumerate(rows) if row.startswith(_PROMPT)), default=1)
    return next((row for row in reversed(rows[: prompt - 1]) if row[:1].strip()), "")


def _input_box(terminal: TerminalView, rows: list[str]) -> str | None:
    """The text between the two rules around the cursor, if it starts with the prompt glyph."""
    _, cursor = terminal.cursor
    top = next((row for row in range(cursor - 1, -1, -1) if rows[row].startswith(_RULE)), None)
    bottom = next((row for row in range(cursor + 1, len(rows)) if rows[row].startswith(_RULE)), None)
    if top is None or bottom is None or not rows[top + 1].startswith(_PROMPT):
        return None
    text = " ".join(row[len(_PROMPT) :] for row in rows[top + 1 : bottom])
    if terminal.cursor != (len(_PROMPT), top + 1):
        return text or " "  # The cursor has moved, so an empty row is a draft of blanks.
    if text.startswith("Message @"):  # What is typed here goes to a subagent.
        return None
    # A placeholder is faint. The second letter tells, because the cursor hides the style of the first.
    return "" if terminal.style(len(_PROMPT) + 1, top + 1)["faint"] else text


def _flat_input_box(terminal: TerminalView, rows: list[str]) -> str | None:
    """In screen reader mode the box has no rules and no placeholder, and is the last thing on the screen."""
    column, cursor = terminal.cursor
    starts = (row for row in range(cursor, -1, -1) if rows[row] == _FLAT_PROMPT or rows[row].startswith("$\xa0"))
    if (top := next(starts, None)) is None or rows[top - 1].startswith("search prompts:"):
        return None
    text = " ".join(rows[top:])[len(_FLAT_PROMPT) :].strip()
    return text or ("" if (column, cursor) == (len(_FLAT_PROMPT), top) else " ")
