"""The fields that inview uses from Claude Code's transcript records."""

from typing import Any, ClassVar

from msgspec import UNSET, UnsetType

from ..decoding import Payload
from ..facts import Json

Content = str | list[Json]  # plain text, or blocks that each have a `type`


class Kind(Payload, frozen=True):
    """This is all that is decoded of a record, an attachment or a block, until it proves to be of use."""

    type: str | None = None


class Origin(Payload, frozen=True):
    entrypoint: Any = None  # how the process that wrote the record was started


# Blocks


class TextBlock(Payload, frozen=True):
    text: str = ""


class ToolUseBlock(Payload, frozen=True):
    id: str
    name: str
    input: Any


class ToolResultBlock(Payload, frozen=True):
    tool_use_id: str
    is_error: bool = False


# Records of type `assistant`


class CacheCreation(Payload, frozen=True):
    ephemeral_5m_input_tokens: int | None = None
    ephemeral_1h_input_tokens: int | None = None

    def __post_init__(self) -> None:
        if self.ephemeral_1h_input_tokens is None and self.ephemeral_5m_input_tokens is not None:
            raise ValueError("the count of one-hour writes is missing, so the price would be too low")


class Usage(Payload, frozen=True):
    essential: ClassVar[frozenset[str]] = frozenset({"cache_read_input_tokens", "cache_creation_input_tokens"})

    input_tokens: int
    output_tokens: int
    cache_read_input_tokens: int | UnsetType | None = UNSET
    cache_creation_input_tokens: int | UnsetType | None = UNSET
    cache_creation: CacheCreation | None = None

    def __post_init__(self) -> None:
        """A provider with no cache leaves out all three. If only a count is missing, it has been moved."""
        if self.cache_creation and UNSET in (self.cache_read_input_tokens, self.cache_creation_input_tokens):
            raise ValueError("A count of cached tokens is missing")


class AssistantMessage(Payload, frozen=True):
    model: str
    content: Content


class Assistant(Payload, frozen=True, rename="camel"):
    timestamp: str
    message: AssistantMessage
    is_api_error_message: bool = False


class BilledMessage(Payload, frozen=True):
    id: str
    usage: Usage


class Billed(Payload, frozen=True, rename="camel"):
    """What an `Assistant` record also has when a model wrote it."""

    message: BilledMessage
    requested_model: str = ""


class QuotaLimits(Payload, frozen=True, rename="camel"):
    resets_at: float | None = None


class Failure(Payload, frozen=True, rename="camel"):
    """What an `Assistant` record also has when it stands for an API error."""

    error: str | None = None
    quota_limits: QuotaLimits = QuotaLimits()


# Records of type `user`, which hold prompts and the results of tools


class UserMessage(Payload, frozen=True):
    content: Content


class PermissionDecision(Payload, frozen=True):
    decision: str | None = None


class User(Payload, frozen=True, rename="camel"):
    timestamp: str
    message: UserMessage
    prompt_id: str | None = None
    prompt_source: str = "typed"
    is_meta: bool = False
    is_compact_summary: bool = False
    permission_decision: PermissionDecision = PermissionDecision()


# Records of type `attachment`


class Attachment(Payload, frozen=True):
    attachment: Kind = Kind()


class SideRequest(Payload, frozen=True):
    model: str | None = None


class SideAnswer(Payload, frozen=True):
    usage: Usage | None = None


class SideCallDetails(Payload, frozen=True):
    source: str
    sent: SideRequest = SideRequest()
    came: SideAnswer = SideAnswer()


class SideCall(Payload, frozen=True):
    """A model call beside the conversation, such as compaction. The request has one record, and the answer another."""

    timestamp: str
    uuid: str
    attachment: SideCallDetails


# Records of type `system`


class System(Payload, frozen=True):
    subtype: str | None = None


class TurnDuration(Payload, frozen=True, rename="camel"):
    timestamp: str
    pending_background_agent_count: int = 0
