"""Reads Copilot's event logs. A conversation's log holds its subagents' records too."""

from collections.abc import Iterator
from typing import Any

from ..common.conversations import seconds
from ..decoding import PayloadT, decode
from ..facts import (
    ApiError,
    Call,
    Json,
    Prompted,
    Record,
    Responded,
    Setup,
    Spent,
    ToolFailed,
    ToolRan,
    Transcripts,
    TurnEnded,
)
from ..interface import TranscriptReader
from . import records
from .conversations import Conversations
from .hooks import call_by_name

# Usage and tools count in every log and for subagents too. Turns count only in the current conversation.
_WORK_TYPES = ("session.usage_record", "session.compaction_complete", "tool.execution_start", "tool.execution_complete")
_TURN_TYPES = ("hook.start", "user.message", "system.notification", "assistant.message", "abort", "session.error")


class CopilotTranscriptReader(TranscriptReader):
    def __init__(self, setup: Setup, conversations: Conversations) -> None:
        self._report, self._conversations = setup.report, conversations
        self._turn: str | None = None
        self._next_turn: str | None = None  # from a prompt's hook, which is logged before the prompt
        self._running_calls: dict[str, Call] = {}
        self._busy_subagents: set[str | int] = set()

    def find(self, pid: int) -> Transcripts | None:
        return self._conversations.find(pid)

    def read(self, line: Json, main: bool) -> Iterator[Record]:
        head = self._decode(line, records.Head)
        if head.type in _WORK_TYPES:
            yield from self._read_work(head.type, self._decode(line, records.Envelope))
        elif not main:
            return
        elif head.agent_id is not None:
            self._follow_subagent(head.type, head.agent_id)
        elif head.type in ("session.start", "session.resume"):
            self._turn = self._next_turn = None
            self._busy_subagents.clear()
        elif head.type in _TURN_TYPES:
            yield from self._read_turn(head.type, self._decode(line, records.Envelope))

    def _read_work(self, kind: str, record: records.Envelope) -> Iterator[Record]:
        at = seconds(record.timestamp)
        match kind:
            case "session.usage_record":
                usage = self._decode(record.data, records.UsageRecord).usage
                spent = self._spent(at, record.id, usage)
                if None not in (usage.input_tokens, usage.output_tokens):  # Half a count would seem to hold a cap.
                    yield spent
            case "session.compaction_complete":
                compaction = self._decode(record.data, records.Compaction)
                if usage := compaction.compaction_tokens_used:
                    yield self._spent(at, record.id, usage, compaction.model)
            case "tool.execution_start":
                start = self._decode(record.data, records.ToolStart)
                if start.turn_id is not None:  # The engine's own calls have no hook.
                    self._running_calls[start.tool_call_id] = call_by_name(start.tool_name, start.arguments)
            case "tool.execution_complete":
                end = self._decode(record.data, records.ToolEnd)
                if call := self._running_calls.pop(end.tool_call_id, None):
                    yield ToolRan(at, call) if end.success else ToolFailed(at, call)

    def _spent(self, at: float, key: str, usage: records.Usage, model: str | None = None) -> Spent:
        if usage.input_tokens is None or usage.output_tokens is None:  # Some providers stream no usage.
            self._report("A response's token counts are missing from Copilot's log, so caps may not hold.")
        read, written = usage.cache_read_tokens, usage.cache_write_tokens
        uncached = max(0, (usage.input_tokens or 0) - read - written)
        return Spent(at, key, usage.model or model or "unknown", uncached, usage.output_tokens or 0, read, written)

    def _follow_subagent(self, kind: str, subagent: str | int) -> None:
        if kind in ("subagent.started", "assistant.turn_start"):
            self._busy_subagents.add(subagent)
        elif kind in ("subagent.completed", "subagent.failed", "assistant.turn_end"):
            self._busy_subagents.discard(subagent)

    def _read_turn(self, kind: str, record: records.Envelope) -> Iterator[Record]:
        at = seconds(record.timestamp)
        match kind:
            case "hook.start":
                self._note_hook(self._decode(record.data, records.HookStart))
            case "user.message":
                # A steering message joins the running turn, and has no hook.
                if self._decode(record.data, records.UserMessage).delivery != "steering":
                    yield self._begin_turn(at, self._next_turn or record.id)
            case "system.notification" if self._next_turn:
                yield self._begin_turn(at, self._next_turn)
            case "assistant.message":
                message = self._decode(record.data, records.AssistantMessage)
                if message.model is not None:
                    yield Responded(at, self._turn)
                    # Subagents that outlive the turn go on drawing, and their report starts another turn.
                    if not message.tool_requests and not self._busy_subagents:
                        yield TurnEnded(at, "done", message.content)
            case "abort":
                self._busy_subagents.clear()
                yield TurnEnded(at, "interrupted")
            case "session.error":
                error = self._decode(record.data, records.SessionError)
                if error.originating_message_id is not None or error.status_code is not None:
                    yield ApiError(at, error.message, error.error_type in ("rate_limit", "quota"))
                    yield TurnEnded(at, "failed")

    def _note_hook(self, hook: records.HookStart) -> None:
        if hook.hook_type == "userPromptSubmitted":
            prompt = self._decode(hook.input, records.PromptHookInput)
            if prompt.agent_id is None:
                self._next_turn = str(prompt.timestamp)

    def _begin_turn(self, at: float, turn: str) -> Prompted:
        self._turn, self._next_turn = turn, None
        return Prompted(at, turn)

    def _decode(self, raw: Any, kind: type[PayloadT]) -> PayloadT:
        return decode(raw, kind, self._report)
