"""The shapes of hook event and reply that the `$INVIEW_HOOK` contract documents.

Claude Code set them, and several engines copy some. An engine's dialect calls the parts that it shares.
"""

from collections.abc import Mapping
from pathlib import Path
from typing import Any, ClassVar

from ....config.errors import UserError
from ..decoding import Payload
from ..facts import Access, Call, Event, Hook, Json, call_key
from ..interface import McpRule

MCP_RULE = McpRule("PreToolUse", "tool_name", "mcp__")
EVENTS = {
    "SessionStart": Event.START,
    "UserPromptSubmit": Event.PROMPT,
    "PreToolUse": Event.BEFORE_TOOL,
    "PostToolUse": Event.AFTER_TOOL,
    "PostToolUseFailure": Event.TOOL_FAILED,
    "PermissionRequest": Event.DIALOG,
    "PreCompact": Event.COMPACTING,
    "Stop": Event.TURN_END,
    "StopFailure": Event.TURN_FAILED,
    "Interrupt": Event.INTERRUPTED,
}


class StandardPayload(Payload, frozen=True):
    essential: ClassVar[frozenset[str]] = frozenset({"hook_event_name", "session_id", "agent_id", "cwd", "tool_name"})

    hook_event_name: str = ""
    session_id: str | int | None = None
    agent_id: str | int | None = None  # It is there only in a subagent's events.
    prompt_id: str | int | None = None
    turn_id: str | int | None = None
    cwd: str | None = None
    source: str | None = None
    prompt: str = ""
    notification_type: str | None = None
    tool_name: str | None = None
    tool_use_id: str | int | None = None
    tool_input: Any = None
    tool_response: Any = None
    error: Any = None
    last_assistant_message: str | None = None


def parse(payload: StandardPayload, label: str, events: Mapping[str, Event] = EVENTS, needs_tool: bool = True) -> Hook:
    """With `needs_tool`, a pre-tool event that names no tool is unreadable, and so its call is refused."""
    name = payload.hook_event_name or label
    event = events.get(name, Event.OTHER)
    if name == "Notification" and payload.notification_type == "permission_prompt":
        event = Event.DIALOG
    call = None
    if tool := payload.tool_name:
        call = Call(_id(payload.tool_use_id) or call_key(tool, payload.tool_input), tool, payload.tool_input)
    elif needs_tool and event is Event.BEFORE_TOOL:
        raise UserError("a pre-tool event has no `tool_name`")
    return Hook(
        event=event,
        name=name,
        conversation=_id(payload.session_id),
        turn=_id(payload.prompt_id or payload.turn_id),
        cwd=payload.cwd,
        prompt=payload.prompt,
        call=call,
        result=payload.error if payload.tool_response is None else payload.tool_response,
        message=payload.last_assistant_message,
        subagent=payload.agent_id is not None,
        new_process=payload.source == "startup",
    )


def _id(value: str | int | None) -> str | None:
    return None if value is None else str(value)


def access(call: Call) -> Access:
    match call.name:
        case "Read":
            return Access(reads=(call.input["file_path"],))
        case "Write" | "Edit" | "MultiEdit":
            return Access(writes=(call.input["file_path"],))
        case "NotebookEdit":
            return Access(writes=(call.input["notebook_path"],))
        case "Grep":
            return Access(searches=(call.input.get("path") or ".",))
        case "Glob":
            return Access(searches=(str(Path(call.input.get("path") or ".", call.input["pattern"])),))
    return Access()


def refusal(reason: str) -> Json:
    decision = {"hookEventName": "PreToolUse", "permissionDecision": "deny", "permissionDecisionReason": reason}
    return {"hookSpecificOutput": decision}


def block(reason: str) -> Json:
    """This stops a prompt, and keeps a turn from stopping."""
    return {"decision": "block", "reason": reason}


def context_reply(hook: Hook, text: str, shown: str | None) -> Json:
    reply: Json = {"systemMessage": shown} if shown else {}
    if hook.event is Event.TURN_END:
        return reply | block(text)
    return reply | {"hookSpecificOutput": {"hookEventName": hook.name, "additionalContext": text}}
