"""The fields that inview uses from the records in Codex's rollouts."""

from typing import Any

from msgspec import UNSET, UnsetType

from ..decoding import Payload
from ..facts import Json

MODELS_COMMANDS = ("agent", "unified_exec_startup")  # the sources of a command that the model asked for


class Kind(Payload, frozen=True):
    """This is all that is decoded of a line, an event or an item, until it proves to be of use."""

    type: str


class Line(Payload, frozen=True):
    timestamp: str
    payload: Json


# Tokens and usage limits


class Usage(Payload, frozen=True):
    input_tokens: int  # This includes both kinds of cached token.
    cached_input_tokens: int
    output_tokens: int
    cache_write_input_tokens: int = 0


class TokenUsage(Payload, frozen=True):
    response_id: str
    usage: Usage
    model: str | None = None  # Older versions name it only in the turn's context.
    thread_id: str = ""
    turn_id: str | None = None


class RateWindow(Payload, frozen=True):
    used_percent: float = 0
    resets_at: float | None = None


class TokenCount(Payload, frozen=True):
    rate_limits: Json | None = None  # Its windows lie among other facts about the account.


# Turns


class Attribution(Payload, frozen=True):
    """A null here is not the same as a missing field: two nulls mark the owner's own `!` command."""

    turn_trigger: Any = UNSET
    parent_turn_id: str | UnsetType | None = UNSET


class TurnStarted(Payload, frozen=True):
    turn_id: str | None = None
    turn_attribution: Attribution | None = None  # Older versions do not say who began a turn.


class PermissionProfile(Payload, frozen=True):
    id: str


class TurnContext(Payload, frozen=True):
    turn_id: str | None = None
    model: str | None = None
    cwd: str | None = None
    active_permission_profile: PermissionProfile | None = None  # A plain sandbox mode has none.
    approval_policy: Any = None  # a word, or a table of the kinds of request that may be made
    approvals_reviewer: str | None = None

    @property
    def asks_the_owner(self) -> bool:
        is_for_owner = self.approvals_reviewer == "user" or self.approval_policy == "untrusted"
        return is_for_owner and self.approval_policy != "never"


class SettingsApplied(Payload, frozen=True):
    """The owner has changed something between turns."""

    thread_settings: TurnContext


class TurnError(Payload, frozen=True):
    message: str = ""
    codex_error_info: Any = None  # a word, or a table with details


class TurnOver(Payload, frozen=True):
    turn_id: str | None = None
    error: TurnError | None = None
    last_agent_message: str | None = None


# Items, which are the steps of a turn


class ItemCompleted(Payload, frozen=True):
    thread_id: str
    item: Json
    turn_id: str | None = None


class Plan(Payload, frozen=True):
    text: str = ""


class CommandExecution(Payload, frozen=True):
    id: str
    status: str
    source: str
    command: list[str]  # a shell's arguments, which end with the command


class Change(Payload, frozen=True):
    type: str
    move_path: str | None = None


class FileChange(Payload, frozen=True):
    id: str
    status: str
    changes: dict[str, Change]


class McpToolCall(Payload, frozen=True):
    id: str
    status: str
    server: str
    tool: str
    arguments: Any = None
