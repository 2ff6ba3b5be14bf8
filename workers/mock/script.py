"""What the mock model is asked and what it answers, in no API's format."""

import threading
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any


@dataclass(frozen=True)
class ModelRequest:
    path: str
    body: dict[str, Any]
    said: str  # every text that the model is given in the conversation, tool results too, but not its own words
    side: bool = False  # not a turn of the conversation: a title, a token count, a classifier


@dataclass(frozen=True)
class Tokens:
    """The first four counts do not overlap. An API with no cache writes reports them as input."""

    input: int
    output: int
    cache_read: int = 0
    cache_write: int = 0
    cache_write_1h: int = 0  # the part of `cache_write` that is kept for an hour, where the API tells them apart
    thinking: int = 0  # a part of `output`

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
    calls_after: threading.Event | None = None  # The stream stops after the text, and goes on once this is set.
    thinking: str = "**Weighing it up**\n\nThe next step is plain."  # Models head a summary of thoughts in bold.


Step = Answer | Callable[[ModelRequest], Answer]


def use(name: str, arguments: Any) -> Answer:
    return Answer(calls=((name, arguments),))
