"""The fields that inview uses in the events that its plugin sends."""

from typing import Any, ClassVar

from msgspec import field

from ..decoding import Payload

ABORTED = "MessageAbortedError"  # the name of the error that Esc causes


class _Message(Payload, frozen=True):
    id: str | None = None


class Part(Payload, frozen=True):
    id: str | None = None
    type: str | None = None
    text: str | None = None
    synthetic: bool = False  # OpenCode or a plugin has added it.


class Output(Payload, frozen=True):
    """The object that OpenCode lets a hook change. The plugin appends to its fields."""

    message: _Message = _Message()
    parts: list[Part] | None = None
    args: Any = None
    output: Any = None  # a built-in tool's result
    content: Any = None  # an MCP tool's result


class _SessionInfo(Payload, frozen=True):
    parent_id: str | None = field(default=None, name="parentID")


class _Error(Payload, frozen=True):
    name: str | None = None


class Answer(Payload, frozen=True):
    """The session's latest response."""

    parent_id: str | None = field(default=None, name="parentID")
    finish: str | None = None
    error: Any = None
    summary: Any = None
    provider_id: str | None = field(default=None, name="providerID")
    model_id: str | None = field(default=None, name="modelID")
    agent: str | None = None
    variant: str | None = None

    @property
    def is_final(self) -> bool:
        return self.finish not in (None, "tool-calls") and not self.error and not self.summary


class _CallNamed(Payload, frozen=True):
    call_id: str | None = field(default=None, name="callID")


class Request(Payload, frozen=True):
    """A permission request, or questions."""

    essential: ClassVar[frozenset[str]] = frozenset({"permission", "patterns", "metadata"})

    permission: str = ""
    patterns: tuple[str, ...] = ()
    metadata: dict[str, Any] = field(default_factory=dict)
    questions: Any = None
    tool: _CallNamed = _CallNamed()


class OpenCodePayload(Payload, frozen=True):
    essential: ClassVar[frozenset[str]] = frozenset({"session_id", "tool"})

    hook_event_name: str
    cwd: str
    session_id: str | None = field(default=None, name="sessionID")
    pid: int | None = None
    agent: str | None = None  # OpenCode's own, such as "build", "title" or "compaction"
    tool: str | None = None
    call_id: str | None = field(default=None, name="callID")
    args: Any = None
    output: Output = Output()
    info: _SessionInfo = _SessionInfo()
    error: _Error = _Error()
    answer: Answer = Answer()
    request: Request | None = None
