"""Puts mail among the prompts.

Its sender and text come from mail.db, since a transcript may have only a file's name, and any text can imitate a label.
The transcript tells when it arrived: mail is `delivered` only later, once the model has responded.
"""

import re
from bisect import bisect_right, insort
from collections.abc import Container, Iterable

from ...workers.mail import wording
from ...workers.mail.delivery import WAKE_LINE
from ..storage.records import MailRecord
from .report import Prompt

_LABEL = re.compile(rf"\[{wording.HEADING_START} (\d{{1,18}}) from ")
_MAIL_FILE = re.compile(rf"{wording.READ_THE_FILE} .*/mail-(\d{{1,18}})\.md")


class MailSightings:
    def __init__(self) -> None:
        self.highest = 0  # of the numbers that came first in a text, and so were not quoted by other mail
        self._first_seen: dict[int, float] = {}
        self._unrecorded: list[float] = []  # when a hook gave the model something that the engine did not record

    def note(self, at: float, text: str) -> None:
        if not text:
            insort(self._unrecorded, at)
        elif wording.HEADING_START in text and (numbers := _LABEL.findall(text) or _MAIL_FILE.findall(text)):
            self.highest = max(self.highest, int(numbers[0]))
            for number in map(int, numbers):
                self._first_seen[number] = min(at, self._first_seen.get(number, at))

    def typed_part(self, at: float, text: str) -> str:
        """What is left of a prompt without inview's own words. Some engines feed mail back as a prompt."""
        if wording.HEADING_START not in text:
            return text
        if _LABEL.match(text) or _MAIL_FILE.match(text):
            self.note(at, text)
            return ""
        return text.replace(WAKE_LINE, "").strip()

    def prompts(self, mail: Iterable[MailRecord], unreported: Container[int]) -> list[Prompt]:
        """`mail` is all that was the agent's in the span. The router has yet to hear that `unreported` arrived."""
        found = []
        for letter in mail:
            before = bisect_right(self._unrecorded, letter["delivered_at"] or 0)
            seen_at = self._first_seen.get(letter["id"]) or (self._unrecorded[before - 1] if before else 0)
            if seen_at < letter["accepted_at"] - 1:
                seen_at = 0
            at = seen_at or letter["delivered_at"] or (letter["id"] in unreported and letter["accepted_at"])
            if at:
                found.append(Prompt(at, letter["from"], letter["text"], letter["id"]))
        return found
