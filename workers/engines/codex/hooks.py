"""Translates Codex's hook events, and words the replies."""

import re
from pathlib import Path

from msgspec.structs import replace

from ..common import standard_hooks
from ..common.asking import standard_answer
from ..common.patches import patched_files
from ..common.tool_paths import ToolPaths
from ..decoding import Payload, apart, decode
from ..facts import Access, Call, Event, Hook, Json, Setup
from ..interface import HookDialect
from .approvals import Approvals
from .asking import Asking, as_called
from .threads import Threads

_MOST_BYTES_AT_STOP = 9_800
_MOST_BYTES_AT_PROMPT = 100_000
_TOOL_EVENTS = (Event.BEFORE_TOOL, Event.AFTER_TOOL, Event.DIALOG)
_RECORDED_TOOLS = ("Bash", "apply_patch", "mcp__")  # inview reads no record of the others.
_WALL_TIME = re.compile(r"^Wall time.*\n", re.MULTILINE)


class CodexPayload(standard_hooks.StandardPayload, frozen=True):
    transcript_path: str | None = None
    thread_id: str | None = None  # Only a model request has this and `kind`, and in 0.164.0 it has neither.
    kind: str = "sampling"


class _ImageInput(Payload, frozen=True):
    path: str


class _PatchInput(Payload, frozen=True):
    command: str  # the patch itself


class CodexDialect(HookDialect[CodexPayload]):
    payload_type = CodexPayload
    mcp_rule = standard_hooks.MCP_RULE

    def __init__(self, setup: Setup, threads: Threads, approvals: Approvals, asking: Asking) -> None:
        self._report, self._threads, self._approvals, self._asking = setup.report, threads, approvals, asking
        self._paths = ToolPaths(self._known_access, "mcp__", setup.report)
        self._replying_to_prompt = False  # Otherwise the next mail goes in the reply to Stop.
        self._last_turn: str | None = None

    def parse(self, payload: CodexPayload, label: str) -> Hook:
        thread = str(payload.thread_id or payload.agent_id or payload.session_id)
        if payload.hook_event_name == "PreModelRequest":
            is_for_turn = payload.kind == "sampling"  # The others are such as compaction.
            return Hook(event=Event.BEFORE_MODEL, name=payload.hook_event_name, thread=thread if is_for_turn else None)
        hook = replace(standard_hooks.parse(payload, label), thread=thread)
        if hook.call and not hook.call.name.startswith(_RECORDED_TOOLS):
            hook = replace(hook, recorded=False)
        if isinstance(hook.result, str):
            hook = replace(hook, result=_WALL_TIME.sub("", hook.result))
        # The hooks of a review or a side chat look like the conversation's own, but mail given to one would be lost.
        header = None
        with apart("the first record in the engine's transcript", self._report):
            header = self._threads.header(Path(payload.transcript_path)) if payload.transcript_path else None
        is_unsaved_aside = not payload.transcript_path and self._threads.is_aside(hook.conversation or "")
        if hook.subagent or is_unsaved_aside or (header and not header.is_conversation):
            event = hook.event if hook.event in _TOOL_EVENTS else Event.OTHER
            return replace(hook, event=event, subagent=True, conversation=None)
        return hook

    def on_hook(self, hook: Hook, payload: CodexPayload) -> Hook:
        if hook.event is Event.DIALOG and hook.call:
            return self._on_request(hook, hook.call, payload.transcript_path)
        self._follow_requests(hook)
        if hook.event in (Event.START, Event.PROMPT):
            # A conversation that has been left can go on behind the one on screen.
            is_current = self._threads.last_shown in (None, hook.conversation)
            hook = replace(hook, folder=hook.cwd) if is_current else replace(hook, conversation=None)
        if hook.event is Event.TURN_END:
            self._replying_to_prompt = False
        if hook.event is not Event.PROMPT:
            return hook
        if hook.turn and hook.turn == self._last_turn:  # The owner steers a running turn.
            return replace(hook, event=Event.OTHER)
        self._replying_to_prompt, self._last_turn = True, hook.turn
        if hook.conversation:
            self._threads.note_prompt(hook.conversation)
        return hook

    def _on_request(self, hook: Hook, call: Call, rollout: str | None) -> Hook:
        header = self._threads.header(Path(rollout)) if rollout else None
        answerable = self._approvals.reaches_owner(hook, call, rollout)
        asked = self._asking.request(call, hook.cwd, header.cli_version if header else None, answerable)
        hook = replace(hook, call=as_called(call), asked=asked)
        self._approvals.on_request(hook, as_called(call))
        return hook

    def _follow_requests(self, hook: Hook) -> None:
        self._asking.on_hook(hook)
        if hook.event in (Event.TURN_END, Event.INTERRUPTED):
            self._approvals.on_turn_over(hook.thread)
        elif hook.call and hook.event is Event.AFTER_TOOL:
            self._approvals.on_over(hook.call)
        elif hook.call and hook.call.name == "request_permissions":
            self._approvals.on_permissions_asked(hook)

    def answer(self, hook: Hook, allow: bool, reason: str) -> Json:
        if hook.call:
            self._approvals.on_over(hook.call)
        return standard_answer(allow, reason)

    def may_keep_holding(self, hook: Hook) -> bool:
        return self._approvals.may_keep_holding(hook)

    def on_owner_keys(self, keys: bytes) -> None:
        self._approvals.on_owner_keys(keys)

    def access(self, call: Call) -> Access:
        return self._paths.access(call)

    def _known_access(self, call: Call) -> Access:
        match call.name:
            case "view_image":
                return Access(reads=(decode(call.input, _ImageInput, self._report).path,))
            case "apply_patch":
                return Access(writes=patched_files(decode(call.input, _PatchInput, self._report).command))
        return Access()

    def refusal(self, reason: str) -> Json:
        return standard_hooks.refusal(reason)

    def block_prompt(self, reason: str) -> Json:
        return standard_hooks.block(reason)

    def context_reply(self, hook: Hook, text: str, shown: str | None = None) -> Json:
        return standard_hooks.context_reply(hook, text, shown)

    def carries(self, text: str) -> bool:
        if self._replying_to_prompt:
            return len(text.encode()) <= _MOST_BYTES_AT_PROMPT
        # Codex puts the reply to Stop into XML, which escapes these three characters.
        return len(text.encode()) <= _MOST_BYTES_AT_STOP and not re.search("[<>&]", text)
