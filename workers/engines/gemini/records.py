"""The shapes that every reader of Gemini CLI's transcripts needs."""

import json
from collections.abc import Iterable, Iterator
from typing import Any

from ..decoding import Payload, decode_json
from ..facts import Json

OWN_PROMPTS = ("Please continue.", "System: ")  # Gemini sends itself these within a turn, with no hook.


class Kind(Payload, frozen=True):
    essential = frozenset({"type"})

    type: str | None = None  # A file's header and an edit of the history have none.


class Part(Payload, frozen=True, rename="camel"):
    text: str | None = None
    function_response: Any = None


class Message(Payload, frozen=True):
    content: str | Part | list[str | Part] | None = None

    @property
    def parts(self) -> list[Part]:
        parts = self.content if isinstance(self.content, list) else [self.content]
        return [Part(part) if isinstance(part, str) else part for part in parts if part is not None]

    @property
    def text(self) -> str:
        return "".join(part.text or "" for part in self.parts)


def whole_records(lines: Iterable[bytes]) -> Iterator[Json]:
    """Skips each line that is cut short, as one is while Gemini writes it."""
    for line in lines:
        try:
            record = decode_json(line)
        except json.JSONDecodeError:
            continue
        if isinstance(record, dict):
            yield record
