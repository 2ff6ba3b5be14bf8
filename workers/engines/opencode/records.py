"""The fields that inview uses in the `event` table of OpenCode's database. Times are in milliseconds.

Each row holds the new state of one message or session (`info`), or of one part of a message (`part`).
"""

from typing import Any, ClassVar

from msgspec import field

from ..decoding import Payload


class _InfoHead(Payload, frozen=True):
    role: str | None = None  # A session has none.


class Head(Payload, frozen=True):
    """Enough to tell whether a row is of any use."""

    essential: ClassVar[frozenset[str]] = frozenset({"info"})

    info: _InfoHead = _InfoHead()
    part: Any = None


# Parts


class Part(Payload, frozen=True):
    type: str
    message_id: str = field(name="messageID")


class PartUpdate(Payload, frozen=True):
    part: Part
    time: float


class TextPart(Payload, frozen=True):
    id: str = ""
    text: str = ""


class _ToolState(Payload, frozen=True):
    status: str
    input: Any = None
    error: str | None = None


class _ToolMetadata(Payload, frozen=True, rename="camel"):
    provider_executed: bool = False


class ToolPart(Payload, frozen=True):
    id: str
    tool: str
    state: _ToolState
    call_id: str = field(name="callID")
    metadata: _ToolMetadata = _ToolMetadata()


# The model's messages


class _Times(Payload, frozen=True):
    essential: ClassVar[frozenset[str]] = frozenset({"completed"})

    created: float
    completed: float | None = None


class _Headers(Payload, frozen=True, rename="kebab"):
    retry_after: str = ""


class _ErrorDetails(Payload, frozen=True, rename="camel"):
    message: str = ""
    status_code: int | None = None
    response_headers: _Headers = _Headers()


class MessageError(Payload, frozen=True):
    name: str = "An error with no name"
    data: _ErrorDetails = _ErrorDetails()


class Message(Payload, frozen=True):
    essential: ClassVar[frozenset[str]] = frozenset({"finish"})

    id: str
    time: _Times
    parent_id: str = field(name="parentID")
    finish: str | None = None  # It is set with the message's token counts.
    error: MessageError | None = None


class MessageUpdate(Payload, frozen=True):
    info: Message


class _CachedTokens(Payload, frozen=True):
    read: int
    write: int


class _Tokens(Payload, frozen=True):
    input: int
    output: int
    reasoning: int
    cache: _CachedTokens


class Usage(Payload, frozen=True):
    tokens: _Tokens
    model_id: str = field(name="modelID")


class UsageUpdate(Payload, frozen=True):
    info: Usage
