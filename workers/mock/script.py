"""What the mock model is asked and what it answers, in no API's format."""

import json
import threading
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any


@dataclass(frozen=True)
class ModelRequest:
    path: str
    body: dict[str, Any]
    said: str  # every text that the model is given in the conversation, tool results too, but not its own words
    side: bool = False  # not a turn of the conversation: a title, a token count, a classifier


@dataclass(frozen=True)
class Tokens:
    """The counts do not overlap. An API with no cache writes reports them as input."""

    input: int
    output: int
    cache_read: int = 0
    cache_write: int = 0

    @property
    def total(self) -> int:
        return self.input + self.output + self.cache_read + self.cache_write


@dataclass(frozen=True)
class Answer:
    text: str = ""
    calls: tuple[tuple[str, Any], ...] = ()  # tool names and inputs
    status: int = 200  # any other is an API error whose message is `text`
    resets_at: float | None = None  # with status 429: the account's usage limit, as this API reports it
    after: threading.Event | None = None  # a slow model: it answers once this is set


@dataclass(frozen=True)
class Response:
    body: bytes
    status: int = 200
    headers: dict[str, str] = field(default_factory=lambda: {"content-type": "application/json"})


Step = Answer | Callable[[ModelRequest], Answer]


def use(name: str, arguments: Any) -> Answer:
    return Answer(calls=((name, arguments),))


def event_stream(events: list[dict[str, Any]], named: bool = True, end: str = "") -> Response:
    """Server-sent events; `named` ones repeat their `type` on an `event:` line."""
    lines = [(f"event: {event['type']}\n" if named else "") + f"data: {json.dumps(event)}\n\n" for event in events]
    return Response("".join([*lines, end]).encode(), headers={"content-type": "text/event-stream"})
