"""Translates the records in Gemini CLI's transcripts."""

from collections.abc import Iterator
from datetime import datetime
from typing import Any

from msgspec.structs import replace

from ..decoding import Payload, decode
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
    call_key,
)
from ..interface import TranscriptReader
from .conversations import Conversations
from .history import folders_in
from .home import Home
from .quota import QuotaReset
from .records import OWN_PROMPTS, Kind, Message
from .side_calls import SideCall, SideCalls
from .turns import TurnKeys

_API_ERROR = "[API Error: "
_QUOTA_ADVICE = ("To increase your limits", "Possible quota limitations")  # Gemini adds one to a status 429.
_OUTCOMES = {"success": ToolRan, "error": ToolFailed, "cancelled": ToolFailed}
_CANCELLED = ("Request cancelled.", "User cancelled the request.")


class _TimedMessage(Message, frozen=True, kw_only=True):
    timestamp: datetime

    @property
    def at(self) -> float:
        return self.timestamp.timestamp()


class _Tokens(Payload, frozen=True):
    essential = frozenset({"thoughts", "tool"})

    input: int  # It includes `cached`.
    output: int
    cached: int
    thoughts: int = 0
    tool: int = 0
    total: int = 0


class _ToolCall(Payload, frozen=True):
    id: str
    name: str
    status: str
    args: Any
    timestamp: datetime | None = None


class _Response(_TimedMessage, frozen=True, kw_only=True, rename="camel"):
    essential = frozenset({"tokens", "tool_calls"})

    id: str
    model: str = "unknown"
    tokens: _Tokens | None = None  # Compression rewrites the history without them.
    tool_calls: tuple[_ToolCall, ...] = ()


class GeminiTranscriptReader(TranscriptReader):
    def __init__(
        self,
        setup: Setup,
        home: Home,
        conversations: Conversations,
        side_calls: SideCalls,
        turns: TurnKeys,
        quota_reset: QuotaReset,
    ) -> None:
        self._report, self._home, self._side_calls = setup.report, home, side_calls
        self._conversations, self._turns, self._quota_reset = conversations, turns, quota_reset
        self._counted_responses: set[str] = set()
        self._calls: dict[str, Call | None] = {}  # Each call is kept by its id as the model made it, until it has run.

    def find(self, pid: int) -> Transcripts | None:
        self._home.tend()  # This is asked whenever Gemini is active, with or without hooks.
        files = self._conversations.current_files()
        return files and replace(files, subagents=(*files.subagents, self._side_calls))

    def read(self, line: Json, main: bool) -> Iterator[Record]:
        match kind := decode(line, Kind, self._report).type:
            case "gemini":
                response = decode(line, _Response, self._report)
                yield from self._read_response(response, main)
                yield from self._read_calls(response)
            case "side_call":
                yield decode(line, SideCall, self._report).spent
            case None if main:
                self._conversations.on_folders_added(folders_in(line))
            case "user" if main:
                yield from self._read_input(decode(line, _TimedMessage, self._report))
            case "error" | "info" | "warning" if main:
                yield from self._read_notice(kind, decode(line, _TimedMessage, self._report))

    def _read_input(self, message: _TimedMessage) -> Iterator[Record]:
        is_tool_result = any(part.function_response is not None for part in message.parts)
        is_prompt = not is_tool_result and not message.text.startswith(OWN_PROMPTS)
        if turn := self._turns.on_input(message.at, is_prompt):
            yield Prompted(message.at, turn)

    def _read_notice(self, kind: str, notice: _TimedMessage) -> Iterator[Record]:
        at, text = notice.at, notice.text
        if kind == "error" and text.startswith(_API_ERROR):
            self._turns.on_turn_cut_short(at)
            message = text.removeprefix(_API_ERROR).rpartition("]")[0]
            is_limit = any(advice in text for advice in _QUOTA_ADVICE)
            yield ApiError(at, message, is_limit, self._quota_reset.after(at) if is_limit else None)
            yield TurnEnded(at, "failed")
        elif kind == "info" and text in _CANCELLED:
            self._turns.on_turn_cut_short(at)
            yield TurnEnded(at, "interrupted")
        elif kind == "warning" and text.startswith("Agent execution blocked"):
            self._turns.on_turn_cut_short(at)

    def _read_response(self, response: _Response, main: bool) -> Iterator[Record]:
        """A response is written bare, again with the calls that it asks for, and again as they finish."""
        at, tokens, calls = response.at, response.tokens, response.tool_calls
        if tokens is None:
            return
        if response.id not in self._counted_responses:
            self._counted_responses.add(response.id)
            uncached = tokens.input + tokens.tool - tokens.cached
            # The total still has any kind of token that an update has added or renamed.
            output = max(tokens.output + tokens.thoughts, tokens.total - tokens.input - tokens.tool)
            yield Spent(at, response.id, response.model, uncached, output, tokens.cached)
            if main:
                yield Responded(at, self._turns.on_response(at))
                if not calls and response.text:
                    yield TurnEnded(at, "done", response.text)
        if main and calls and all(call.status == "scheduled" for call in calls):
            yield Responded(at, self._turns.for_records)  # This reopens the turn that the bare response seemed to end.

    def _read_calls(self, response: _Response) -> Iterator[Record]:
        for call in response.tool_calls:
            as_made = self._calls.setdefault(call.id, Call(call_key(call.name, call.args), call.name, call.args))
            if as_made and (outcome := _OUTCOMES.get(call.status)):
                self._calls[call.id] = None
                yield outcome((call.timestamp or response.timestamp).timestamp(), as_made)
