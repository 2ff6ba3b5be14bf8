"""Reads Gemini CLI's title, input box and dialogs."""

import re
import time
from itertools import takewhile
from typing import NamedTuple

from ...terminal.view import TerminalView
from ..facts import ApiError, EngineState, ScreenState
from ..interface import ScreenReader
from .conversations import Conversations
from .quota import QuotaReset

_TITLES: dict[str, EngineState] = {"◇": "idle", "✦": "working", "⏲": "working", "✋": "blocked"}
# The glyph is `*` when tools are auto-approved, `!` in shell mode, and `(r:)` in a history search.
_PROMPT = re.compile(r" ([>*!]|\(r:\))( |$)")
# Screen reader mode draws no box, and spells most glyphs out.
_SPOKEN_GLYPHS = {"> ": ">", "Accepting edits": ">", "Plan mode": ">", "YOLO mode": "*", "Shell mode": "!"}
_SPOKEN_PROMPT = re.compile(f"({'|'.join(_SPOKEN_GLYPHS)})( |$)")
_SPOKEN_CHOICE = "(checked) "
# Gemini has no translations. These are matched without spaces, since a narrow box wraps them anywhere.
_PLACEHOLDER = re.compile(
    r"Typeyourmessage.{0,50}|Press'Esc'forNORMAL.{0,10}|(?P<normal_mode>Press'i'forINSERT.{0,10})"
)
_BUSY = re.compile(r"\(esc to( cancel, \d|( cancel,?)?$)|Queued \(press|Compressing chat")
_USAGE_LIMIT = re.compile(r"((?:Usage limit reached|We are currently experiencing high demand).*?\.) .*\d\. Stop")
_DIALOGS = {
    "Do you trust": "a trust dialog",
    "Enter Gemini API Key": "an API key dialog",
    "How would you like to authenticate": "a sign-in dialog",
    "Waiting for authentication": "a sign-in dialog",
    "authorization code": "a sign-in dialog",
    "Allow once": "a permission prompt",
    "● ": "a dialog",
    _SPOKEN_CHOICE: "a dialog",
}


class _Box(NamedTuple):
    top: int
    glyph: str
    lines: list[str]
    is_spoken: bool

    @property
    def placeholder(self) -> re.Match[str] | None:
        is_indented = not self.lines[0] or self.lines[0].startswith("  ")
        return _PLACEHOLDER.fullmatch("".join("".join(self.lines).split())) if is_indented else None


class GeminiScreenReader(ScreenReader):
    def __init__(self, conversations: Conversations, quota_reset: QuotaReset) -> None:
        self._conversations, self._quota_reset = conversations, quota_reset

    def read(self, terminal: TerminalView) -> ScreenState:
        rows, title_state = terminal.rows(), _TITLES.get(terminal.title[:1])
        box = _lowest_box(rows)
        # A dialog takes the input box's place, under any title.
        if not box or title_state == "blocked" or any(row.startswith(("╰", _SPOKEN_CHOICE)) for row in rows[box.top :]):
            return self._read_dialog(rows, title_state)
        if self._conversations.is_loading():
            return ScreenState()  # The box shows before a resumed history is loaded, and a prompt would go without it.
        return _read_input_box(rows, box, terminal.cursor, title_state)

    def _read_dialog(self, rows: list[str], title_state: EngineState | None) -> ScreenState:
        frame = " ".join("\n".join(rows).rpartition("\n╭")[2].replace("│", " ").split())
        if limit := _USAGE_LIMIT.search(frame):  # Nothing is recorded until the owner answers.
            error = ApiError(time.time(), limit[1], True, self._quota_reset.on_dialog(frame))
            return ScreenState("blocked", dialog="a usage limit dialog", limit=error)
        dialog = next((name for text, name in _DIALOGS.items() if text in frame), None)
        if dialog or title_state == "blocked":
            return ScreenState("blocked", dialog=dialog or "a dialog")
        return ScreenState("working" if title_state == "working" else None)


def _lowest_box(rows: list[str]) -> _Box | None:
    for top in reversed(range(len(rows))):
        if drawn := _PROMPT.match(rows[top]):
            rest = takewhile(lambda row: row.startswith("   "), rows[top + 1 :])
            return _Box(top, drawn[1], [rows[top][drawn.end() :], *rest], is_spoken=False)
        if spoken := _SPOKEN_PROMPT.match(rows[top]):
            lines = [rows[top][spoken.end() :], *filter(None, rows[top + 1 :])]
            return _Box(top, _SPOKEN_GLYPHS[spoken[1]], lines, is_spoken=True)
    return None


def _read_input_box(
    rows: list[str], box: _Box, cursor: tuple[int, int], title_state: EngineState | None
) -> ScreenState:
    above = rows[max(0, box.top - 10) : box.top]
    # The rows count too, since the owner may have turned the title off.
    is_busy = title_state == "working" or any(_BUSY.search(row) for row in above)
    state = "working" if is_busy else "idle"
    if box.glyph == "!":
        return ScreenState(state, owner_command=is_busy)
    if box.glyph in ">*":
        if placeholder := box.placeholder:
            return ScreenState(state, box="", insert_key=b"i" if placeholder["normal_mode"] else b"")
        # An earlier prompt looks just like a draft. A draft has the cursor, or a rule above it when there is no focus.
        cursor_column, cursor_row = cursor
        has_cursor = cursor_row >= box.top and cursor_column >= 3
        if box.is_spoken or has_cursor or any(row.startswith("───") for row in above[-4:]):
            return ScreenState(state, box=" ".join(line.strip() for line in box.lines) or " ")
    return ScreenState("working" if is_busy else None)
