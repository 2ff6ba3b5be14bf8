"""Reads Gemini CLI's title, input box and dialogs."""

import re
import time
from itertools import takewhile

from ...terminal.emulator import Terminal
from ..facts import ApiError, EngineState, ScreenState
from ..interface import ScreenReader
from .conversations import Conversations
from .quota import QuotaReset

_TITLES: dict[str, EngineState] = {"◇": "idle", "✦": "working", "⏲": "working", "✋": "blocked"}
# The glyph is `*` when tools are auto-approved, `!` in shell mode, and `(r:)` in a history search.
_PROMPT = re.compile(r" ([>*!]|\(r:\))( |$)")
_PLACEHOLDERS = ("  Type your message", "  Press 'Esc' for NORMAL")
_BUSY = re.compile(r"\(esc to cancel, \d|Queued \(press|Compressing chat")
_USAGE_LIMIT = re.compile(
    r"^│ ((?:Usage limit reached|We are currently experiencing high demand).*?) *│$(?s:.*)^│ . \d\. Stop", re.M
)
_DIALOGS = {
    "Do you trust": "a trust dialog",
    "Enter Gemini API Key": "an API key dialog",
    "How would you like to authenticate": "a sign-in dialog",
    "Waiting for authentication": "a sign-in dialog",
    "authorization code": "a sign-in dialog",
    "Allow once": "a permission prompt",
    "● ": "a dialog",
}


class GeminiScreenReader(ScreenReader):
    def __init__(self, conversations: Conversations, quota_reset: QuotaReset) -> None:
        self._conversations, self._quota_reset = conversations, quota_reset

    def read(self, terminal: Terminal) -> ScreenState:
        rows, title_state = terminal.rows(), _TITLES.get(terminal.title[:1])
        top = max((number for number, row in enumerate(rows) if _PROMPT.match(row)), default=-1)
        # A dialog takes the input box's place, under any title.
        if top < 0 or title_state == "blocked" or any(row.startswith("╰") for row in rows[top:]):
            return self._read_dialog(rows, title_state)
        if self._conversations.is_loading():
            return ScreenState()  # The box shows before a resumed history is loaded, and a prompt would go without it.
        return _read_input_box(rows, top, terminal.cursor, title_state)

    def _read_dialog(self, rows: list[str], title_state: EngineState | None) -> ScreenState:
        frame = "\n".join(rows).rpartition("\n╭")[2]
        if limit := _USAGE_LIMIT.search(frame):  # Nothing is recorded until the owner answers.
            error = ApiError(time.time(), limit[1], True, self._quota_reset.on_dialog(frame))
            return ScreenState("blocked", dialog="a usage limit dialog", limit=error)
        dialog = next((name for text, name in _DIALOGS.items() if text in frame), None)
        if dialog or title_state == "blocked":
            return ScreenState("blocked", dialog=dialog or "a dialog")
        return ScreenState("working" if title_state == "working" else None)


def _read_input_box(rows: list[str], top: int, cursor: tuple[int, int], title_state: EngineState | None) -> ScreenState:
    above = rows[max(0, top - 10) : top]
    # The rows count too, since the owner may have turned the title off.
    is_busy = title_state == "working" or any(_BUSY.search(row) for row in above)
    state, glyph, first_line = "working" if is_busy else "idle", rows[top][1], rows[top][3:]
    if glyph == "!":
        return ScreenState(state, owner_command=is_busy)
    if first_line.startswith(_PLACEHOLDERS) and glyph in ">*":
        return ScreenState(state, box="")
    # An earlier prompt looks just like a draft. A draft has the cursor, or a rule above it when there is no focus.
    cursor_column, cursor_row = cursor
    has_cursor = cursor_row >= top and cursor_column >= 3
    if glyph in ">*" and (has_cursor or any(row.startswith("───") for row in above[-4:])):
        lines = [first_line, *takewhile(lambda row: row.startswith("   "), rows[top + 1 :])]
        return ScreenState(state, box=" ".join(line.strip() for line in lines) or " ")
    return ScreenState("working" if is_busy else None)
