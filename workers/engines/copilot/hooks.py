"""Copilot's hook events and replies. An event does not name itself, so the shim's label does."""

import re
from typing import Any, ClassVar

from msgspec import field
from msgspec.structs import replace

from ....config.errors import UserError
from ..common import standard_hooks
from ..common.folder import FolderTracker
from ..common.tool_paths import ToolPaths
from ..decoding import Payload
from ..facts import Access, Call, Event, Hook, Json, Setup
from ..interface import HookDialect, McpRule
from .dialogs import KINDS, Dialogs
from .hook_notes import HookNotes
from .tools import known_access

EVENTS = {
    "sessionStart": Event.START,
    "userPromptSubmitted": Event.PROMPT,
    "preToolUse": Event.BEFORE_TOOL,
    "postToolUse": Event.AFTER_TOOL,
    "postToolUseFailure": Event.TOOL_FAILED,
    "preCompact": Event.COMPACTING,
    "agentStop": Event.TURN_END,
    "notification": Event.OTHER,
}
_REPLY_LIMIT = 20_000  # The engine cuts a reply at the end of a turn to this many UTF-16 units.
_SHELL_ID = re.compile(r"shellId: \w+")


class _ToolResult(Payload, frozen=True, rename="camel"):
    text_result_for_llm: Any = None


class CopilotPayload(Payload, frozen=True, rename="camel"):
    essential: ClassVar[frozenset[str]] = frozenset({"agent_id", "cwd", "tool_name"})

    session_id: str
    agent_id: str | int | None = None  # It is there only in a subagent's events.
    timestamp: int | float | str | None = None
    cwd: str | None = None
    prompt: str = ""
    tool_name: str | None = None
    tool_args: Any = None
    tool_result: _ToolResult = _ToolResult()
    error: Any = None
    notification_type: str | None = field(default=None, name="notification_type")
    message: str = ""
    stop_hook_active: bool = field(default=False, name="stop_hook_active")


class CopilotDialect(HookDialect[CopilotPayload]):
    payload_type = CopilotPayload
    mcp_rule = McpRule("preToolUse", "toolName", ".+-")  # An MCP tool is SERVER-TOOL, and its own have no hyphen.

    def __init__(self, setup: Setup, notes: HookNotes, folder: FolderTracker, dialogs: Dialogs) -> None:
        self._notes, self._folder, self._dialogs = notes, folder, dialogs
        self._cwd = setup.folder or setup.agent.cwd
        self._paths = ToolPaths(lambda call: known_access(call, self._cwd), "-", setup.report)
        self._continued_with: str | None = None  # the text with which the last turn was told to go on
        self._left_queued: str | None = None  # the same, while it waits behind prompts that the owner had queued

    def parse(self, payload: CopilotPayload, label: str) -> Hook:
        event = Event.DIALOG if payload.notification_type in KINDS else EVENTS.get(label, Event.OTHER)
        if event is Event.BEFORE_TOOL and payload.tool_name is None:
            raise UserError("it names no tool")
        if event is Event.PROMPT and payload.timestamp is None:
            raise UserError("it has no `timestamp`, which tells its turn")
        return Hook(
            event=event,
            name=label,
            conversation=payload.session_id,
            # Hooks carry no turn id, but the event log repeats this one's time.
            turn=str(payload.timestamp) if event is Event.PROMPT else None,
            cwd=payload.cwd,
            folder=payload.cwd if event is Event.PROMPT else None,  # Other events may be from the sidebar's.
            prompt=payload.prompt,
            by_engine=payload.prompt.startswith("<system_notification>"),
            call=None if payload.tool_name is None else call_by_name(payload.tool_name, payload.tool_args),
            result=_result(payload),
            subagent=payload.agent_id is not None,
        )

    def on_hook(self, hook: Hook, payload: CopilotPayload) -> Hook:
        self._cwd = hook.cwd or self._cwd
        hook = replace(hook, folder=self._folder.place_of(hook.folder))
        hook = self._dialogs.on_hook(hook, payload.notification_type, payload.message)
        if hook.subagent:
            return hook
        if hook.event is Event.TURN_END and self._notes.owner_has_stop_hook:
            # Mail here would replace the reply of the owner's hook, so it waits for the wake line.
            return replace(hook, may_continue=False)
        if hook.event is Event.TURN_END and self._left_queued:
            if payload.stop_hook_active:  # That mail is still to come, so it must not be handed over again.
                return replace(hook, may_continue=False)
            self._left_queued = None
        if hook.event is Event.PROMPT:
            self._notes.note_prompt(payload.session_id)
            continued_with, self._continued_with = self._continued_with, None
            if continued_with and continued_with.strip() in hook.prompt:
                return replace(hook, event=Event.OTHER)
            queued = continued_with or self._left_queued
            self._left_queued = None if queued and queued.strip() in hook.prompt else queued
        return hook

    def access(self, call: Call) -> Access:
        return self._paths.access(call)

    def refusal(self, reason: str) -> Json:
        return {"permissionDecision": "deny", "permissionDecisionReason": reason}

    def block_prompt(self, reason: str) -> Json:
        return standard_hooks.block(reason)

    def context_reply(self, hook: Hook, text: str, shown: str | None = None) -> Json:
        if hook.event is not Event.TURN_END:
            return {"additionalContext": text}
        self._continued_with = text
        return standard_hooks.block(text)

    def carries(self, text: str) -> bool:
        return len(text.encode("utf-16-le", "surrogatepass")) // 2 <= _REPLY_LIMIT


def call_by_name(name: str, arguments: Any) -> Call:
    """Hooks carry no call id, and an owner's hook may change the arguments, so calls are matched by name and count."""
    return Call(name, name, arguments)


def _result(payload: CopilotPayload) -> Any:
    """Each shell has a new id, which would hide that a command is being repeated."""
    result = payload.tool_result.text_result_for_llm
    if result is None:
        result = payload.error
    return _SHELL_ID.sub("", result) if isinstance(result, str) else result
