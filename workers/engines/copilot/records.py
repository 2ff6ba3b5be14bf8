"""The fields that inview uses in Copilot's event log. Each record has an envelope, with `data` shaped by its type."""

from typing import Any, ClassVar

from ..decoding import Payload


class Head(Payload, frozen=True, rename="camel"):
    essential: ClassVar[frozenset[str]] = frozenset({"agent_id"})

    type: str
    agent_id: str | int | None = None  # It is there only in a subagent's records.


class Envelope(Payload, frozen=True):
    id: str
    timestamp: str
    data: Any


class Usage(Payload, frozen=True, rename="camel"):
    essential: ClassVar[frozenset[str]] = frozenset(
        {"input_tokens", "output_tokens", "cache_read_tokens", "cache_write_tokens"}
    )

    model: str | None = None
    input_tokens: int | None = None  # This includes both kinds of cached token.
    output_tokens: int | None = None
    cache_read_tokens: int = 0
    cache_write_tokens: int = 0


class UsageRecord(Payload, frozen=True):
    usage: Usage


class Compaction(Payload, frozen=True, rename="camel"):
    essential: ClassVar[frozenset[str]] = frozenset({"compaction_tokens_used"})

    compaction_tokens_used: Usage | None = None
    model: str | None = None


class ToolStart(Payload, frozen=True, rename="camel"):
    tool_call_id: str
    tool_name: str
    arguments: Any = None
    turn_id: Any = None  # A call that the engine makes for itself has none.


class ToolEnd(Payload, frozen=True, rename="camel"):
    tool_call_id: str
    success: bool


class HookStart(Payload, frozen=True, rename="camel"):
    hook_type: str
    input: Any = None


class PromptHookInput(Payload, frozen=True, rename="camel"):
    timestamp: int | float | str
    agent_id: Any = None


class UserMessage(Payload, frozen=True):
    delivery: str | None = None


class AssistantMessage(Payload, frozen=True, rename="camel"):
    model: Any = None  # A message that the engine writes for itself has none.
    tool_requests: Any = None
    content: str = ""


class SessionError(Payload, frozen=True, rename="camel"):
    message: str = ""
    error_type: str = ""
    # An error with neither of these is not about a model request.
    originating_message_id: Any = None
    status_code: Any = None
