"""Looks for evidence that the engine took a reply with mail, and gave its text to the model. Pure.

The evidence is a letter's label in the transcript, in a prompt hook or in a tool's result. It is looked for as plain
text, so it is found whatever an engine calls its records. The screen counts only when the transcript tells nothing.
"""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Literal

from . import wording

# With one backslash before the line break, the engine has parsed the reply. With more, it has only logged its JSON.
_LABEL_IN_JSON = re.compile(rf"\[{wording.HEADING_START} (\d+) from [^\n]{{0,300}}?\](\\+)n".encode())
_LABEL = re.compile(rf"\[{wording.HEADING_START} (\d+) from ")
_UNPARSED_REPLY = ('systemMessage"', 'additionalContext"')

Finding = Literal["taken", "ignored", "unknown"]


@dataclass
class _Handover:
    ids: tuple[int, ...]
    by_tool: bool  # It was the result of `read_inbox`, and not a hook's reply.
    witnessed: bool = False  # The transcript has shown a response since.
    may_accuse: bool = False
    logged: bool = False  # The engine has logged the reply as one that it parsed.
    shown: bool = False


class ReceiptFinder:
    """Each `on_` method returns the letters that it has just found evidence for."""

    def __init__(self) -> None:
        self._open: list[_Handover] = []

    def __bool__(self) -> bool:
        return bool(self._open)

    def expect(self, ids: tuple[int, ...], by_tool: bool) -> None:
        self._open = [handover for handover in self._open if not set(handover.ids) & set(ids)]
        self._open.append(_Handover(ids, by_tool))

    def on_line(self, line: bytes, is_reply_log: bool) -> tuple[int, ...]:
        found: list[int] = []
        for label in _LABEL_IN_JSON.finditer(line):
            handover = self._holding(int(label[1][:18]))
            if handover and (handover.by_tool or len(label[2]) == 1):
                handover.logged = True
                found += () if is_reply_log else self._close(handover)
        return tuple(found)

    def on_text(self, text: str) -> tuple[int, ...]:
        """Text that a hook says is on its way to the model."""
        handovers = (self._holding(int(number[:18])) for number in _LABEL.findall(text))
        return tuple(number for handover in handovers if handover for number in self._close(handover))

    def note_response_record(self, shows_prompts: bool = True) -> None:
        """Mail is recorded with or like a prompt, so a transcript that shows no prompts cannot accuse."""
        for handover in self._open:
            handover.witnessed, handover.may_accuse = True, shows_prompts

    def note_screen(self, rows: Iterable[str]) -> None:
        text = "".join("".join(rows).split())  # A line is wrapped wherever the screen ends.
        if not any(sign in text for sign in _UNPARSED_REPLY):
            start = wording.HEADING_START.replace(" ", "")
            for handover in self._open:
                handover.shown |= any(f"{start}{number}from" in text for number in handover.ids)

    def finding(self, number: int) -> Finding:
        """For a letter that the model has had time to respond to, and that no `on_` method has returned."""
        handover = self._holding(number)
        if not handover:
            return "unknown"
        if not handover.witnessed:
            return "taken" if handover.shown else "unknown"
        may_have_arrived = handover.shown or handover.logged or handover.by_tool
        return "ignored" if handover.may_accuse and not may_have_arrived else "unknown"

    def forget(self, ids: Iterable[int]) -> None:
        gone = set(ids)
        self._open = [handover for handover in self._open if not gone.issuperset(handover.ids)]

    def _holding(self, number: int) -> _Handover | None:
        return next((handover for handover in self._open if number in handover.ids), None)

    def _close(self, handover: _Handover) -> tuple[int, ...]:
        self._open.remove(handover)
        return handover.ids
