"""Translates Gemini CLI's hook events, and words the replies."""

import contextlib
import os
import time
from collections import deque
from datetime import datetime
from pathlib import Path

from msgspec.structs import replace

from ..common import standard_hooks
from ..common.gemini_family import comparable_result, survives_escaping
from ..common.tool_paths import ToolPaths
from ..decoding import decode
from ..facts import Access, Call, Event, Hook, Json, Setup
from ..interface import HookDialect, McpRule
from . import tools
from .asking import Asking, Details, McpTool
from .conversations import Conversations
from .extension import EVENTS
from .home import Home
from .records import Kind, whole_records
from .turns import TurnKeys
from .workspace import Workspace

_TAIL_BYTES = 65536
_SUBAGENT_TOOL = "invoke_agent"


class GeminiPayload(standard_hooks.StandardPayload, frozen=True):
    timestamp: datetime | None = None
    transcript_path: str = ""
    prompt_response: str = ""
    details: Details | None = None
    mcp_context: McpTool | None = None


class GeminiDialect(HookDialect[GeminiPayload]):
    payload_type = GeminiPayload
    mcp_rule = McpRule("BeforeTool", "tool_name", "mcp_")

    def __init__(
        self,
        setup: Setup,
        home: Home,
        workspace: Workspace,
        conversations: Conversations,
        turns: TurnKeys,
        asking: Asking,
    ) -> None:
        self._report, self._home, self._workspace = setup.report, home, workspace
        self._conversations, self._turns, self._asking = conversations, turns, asking
        self._paths = ToolPaths(self._known_access, "mcp_", setup.report)
        self._open_calls: deque[Call] = deque(maxlen=100)
        self._subagents = 0  # how many are running. Their hooks look like the conversation's own.
        self._continuation: str | None = None  # The last turn was told to go on with this text.
        self._drops_start_reply = False
        self._postponed_text = ""

    def parse(self, payload: GeminiPayload, label: str) -> Hook:
        hook = standard_hooks.parse(payload, label, EVENTS)
        return replace(hook, result=comparable_result(hook.result, self._report))

    def on_hook(self, hook: Hook, payload: GeminiPayload) -> Hook:
        match hook.event:
            case Event.START:
                self._drops_start_reply = not hook.new_process
                self._conversations.on_started_up()
                self._home.on_started_up()
            case Event.PROMPT:
                hook = self._on_prompt(hook, payload)
            case Event.TURN_END:
                self._home.tend(at_once=True)
                if self._has_failed(payload):
                    hook = replace(hook, event=Event.TURN_FAILED)
            case Event.BEFORE_TOOL if hook.call:
                self._open_calls.append(hook.call)
                self._asking.on_call(hook.call, payload.mcp_context)
            case Event.DIALOG if payload.details:
                hook = self._asking.on_notification(hook, payload.details)
            case Event.AFTER_TOOL if hook.call:
                hook = replace(hook, call=(call := self._close_call(hook.call)))
                self._asking.on_over(call)
        return replace(self._follow_subagents(hook), turn=self._turns.for_hooks)

    def _follow_subagents(self, hook: Hook) -> Hook:
        if hook.event is Event.PROMPT:  # A call that Esc has ended has no hook after it.
            self._subagents = 0
        elif hook.call and hook.call.name == _SUBAGENT_TOOL and hook.event is Event.BEFORE_TOOL:
            self._subagents += 1
        elif hook.call and hook.call.name == _SUBAGENT_TOOL and hook.event is Event.AFTER_TOOL:
            self._subagents = max(self._subagents - 1, 0)
        return replace(hook, may_continue=False) if self._subagents and hook.event is Event.AFTER_TOOL else hook

    def _on_prompt(self, hook: Hook, payload: GeminiPayload) -> Hook:
        if hook.conversation and payload.transcript_path:  # SessionStart names the wrong file after a resume.
            self._conversations.on_file_named(hook.conversation, Path(payload.transcript_path))
        self._turns.on_prompt_hook(payload.timestamp.timestamp() if payload.timestamp else time.time())
        continuation, self._continuation = self._continuation, None
        if continuation and continuation in hook.prompt:
            return replace(hook, event=Event.OTHER)
        return hook

    def _has_failed(self, payload: GeminiPayload) -> bool:
        """AfterAgent fires after an API error too. Only the transcript, written just before, tells for certain."""
        with contextlib.suppress(OSError), open(payload.transcript_path, "rb") as file:
            file.seek(max(0, file.seek(0, os.SEEK_END) - _TAIL_BYTES))
            for record in whole_records(reversed(file.read().splitlines())):
                if (kind := decode(record, Kind, self._report).type) in ("gemini", "error"):
                    return kind == "error"
        return payload.prompt_response == "[no response text]"

    def on_refused(self, call: Call) -> None:
        self._asking.on_over(call)
        if call in self._open_calls:
            self._open_calls.remove(call)

    def _close_call(self, call: Call) -> Call:
        """The call as BeforeTool had it. The owner's hook or editor, or the tool itself, may have changed it since."""
        alike = [before for before in self._open_calls if before.name == call.name]
        if not alike:
            return call
        original = next((before for before in alike if before.key == call.key), alike[-1])
        self._open_calls.remove(original)
        return original

    def access(self, call: Call) -> Access:
        return self._paths.access(call)

    def _known_access(self, call: Call) -> Access:
        folders = dict.fromkeys([*self._workspace.searched, *sorted(self._conversations.added_folders)])
        return tools.access(call, str(self._workspace.project), list(folders))

    def refusal(self, reason: str) -> Json:
        return {"decision": "deny", "reason": reason}

    def block_prompt(self, reason: str) -> Json:
        return standard_hooks.block(reason)

    def context_reply(self, hook: Hook, text: str, shown: str | None = None) -> Json:
        if hook.event is Event.START and self._drops_start_reply:
            self._postponed_text = text  # After a resume or /clear Gemini drops this reply, so the next one carries it.
            return {}
        if self._postponed_text:
            text, self._postponed_text = f"{self._postponed_text}\n\n{text}", ""
        if hook.event is Event.TURN_END:
            self._continuation = text
        return standard_hooks.context_reply(hook, text, shown)

    def carries(self, text: str) -> bool:
        return survives_escaping(text)
