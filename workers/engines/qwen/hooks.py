"""Translates Qwen Code's hook events, and words the replies."""

import time
from datetime import datetime
from pathlib import Path
from typing import Any

from msgspec.structs import replace

from ..common import standard_hooks
from ..common.asking import standard_answer
from ..common.gemini_family import comparable_result, survives_escaping
from ..common.tool_paths import ToolPaths
from ..decoding import Payload
from ..facts import Access, Call, Event, Hook, Json, Setup
from ..interface import HookDialect
from . import tools
from .conversations import Conversations
from .dialogs import Dialogs
from .settings import Settings
from .turns import TurnKeys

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
    "Notification": Event.OTHER,
}
_OUTSIDE_TURNS = ("SessionStart", "Notification", "PreCompact")  # These carry the id of a turn that has not begun.


class _BackgroundTask(Payload, frozen=True):
    status: str | None = None


class QwenPayload(standard_hooks.StandardPayload, frozen=True):
    timestamp: datetime | None = None
    transcript_path: str = ""
    tool_call_id: str | None = None  # Records have this id, and not `tool_use_id`.
    submitted_prompt: Any = None  # It is there only when something was typed.
    background_tasks: tuple[_BackgroundTask, ...] = ()


class QwenDialect(HookDialect[QwenPayload]):
    payload_type = QwenPayload
    mcp_rule = standard_hooks.MCP_RULE

    def __init__(self, setup: Setup, settings: Settings, conversations: Conversations, turns: TurnKeys) -> None:
        self._report = setup.report
        self._settings, self._conversations, self._turns = settings, conversations, turns
        self._paths = ToolPaths(self._known_access, "mcp__", setup.report)
        self._dialogs = Dialogs(settings.has_permission_hook, setup.report)
        self._running_turn: str | None = None  # Hooks have named this turn since the engine was last idle.

    def parse(self, payload: QwenPayload, label: str) -> Hook:
        hook = standard_hooks.parse(payload, label, EVENTS)
        call = hook.call
        if call and payload.tool_call_id:
            call = replace(call, key=payload.tool_call_id)
        return replace(
            hook,
            call=call,
            typed=payload.submitted_prompt if isinstance(payload.submitted_prompt, str) else "",
            result=comparable_result(hook.result, self._report),
            # After a subagent's report, its id leaks into the hooks of the main conversation.
            subagent=hook.subagent and call is not None,
            turn=None if hook.name in _OUTSIDE_TURNS else hook.turn,
            background=any(task.status == "running" for task in payload.background_tasks),
        )

    def on_hook(self, hook: Hook, payload: QwenPayload) -> Hook:
        if hook.conversation and payload.transcript_path and not hook.subagent:
            self._conversations.on_file_named(hook.conversation, Path(payload.transcript_path))
        if payload.notification_type == "idle_prompt":
            self._running_turn = None
        elif hook.event is Event.TURN_END:
            self._running_turn = hook.turn
        elif hook.event is Event.TURN_FAILED and payload.error == "loop_detected":
            return replace(hook, event=Event.INTERRUPTED)
        elif hook.event is Event.START and payload.source == "compact":
            return replace(hook, background=True)  # An automatic compaction is followed by a request, with no hook.
        elif hook.event is Event.PROMPT:
            return self._on_prompt(hook, payload)
        return self._dialogs.on_hook(hook, None if payload.agent_id is None else str(payload.agent_id), _time(payload))

    def _on_prompt(self, hook: Hook, payload: QwenPayload) -> Hook:
        """The hook also fires before tool results go to the model, and before a Stop hook's unrecorded reason does."""
        running, self._running_turn = self._running_turn, hook.turn
        if payload.submitted_prompt is None and (not hook.prompt or hook.turn == running):
            return replace(hook, event=Event.OTHER, background=bool(hook.prompt))
        self._turns.on_prompt_hook(_time(payload), hook.turn)
        return replace(hook, by_engine=hook.prompt.startswith("<task-notification>"))

    def access(self, call: Call) -> Access:
        return self._paths.access(call)

    def _known_access(self, call: Call) -> Access:
        return tools.access(call, self._settings.workspace_folders)

    def refusal(self, reason: str) -> Json:
        return standard_hooks.refusal(reason)

    def block_prompt(self, reason: str) -> Json:
        return standard_hooks.block(reason)

    def context_reply(self, hook: Hook, text: str, shown: str | None = None) -> Json:
        return standard_hooks.context_reply(hook, text, shown)

    def answer(self, hook: Hook, allow: bool, reason: str) -> Json:
        return standard_answer(allow, reason)

    def carries(self, text: str) -> bool:
        return survives_escaping(text)


def _time(payload: QwenPayload) -> float:
    return payload.timestamp.timestamp() if payload.timestamp else time.time()
