"""Translates the records in Qwen Code's transcript. Usage, errors and tools are in its telemetry events."""

import contextlib
import re
from collections.abc import Iterator
from datetime import UTC, datetime
from typing import Any

import msgspec

from ..common.conversations import seconds
from ..decoding import Payload, decode
from ..facts import ApiError, Call, Json, Prompted, Record, Responded, Setup, Spent, ToolRan, Transcripts, TurnEnded
from ..interface import TranscriptReader
from .conversations import Conversations
from .side_requests import SideRequests
from .turns import TurnKeys

_MAIN_MARK = "########"  # Only the prompt ids of the main conversation have it.
_QUOTA = re.compile(r"(?=.*quota)(?=.*(exhausted|exceeded))", re.IGNORECASE | re.DOTALL)
_RESET_TIME = re.compile(r"reset at (\d\d-\d\d \d\d:\d\d:\d\d) UTC")


class _Kind(Payload, frozen=True):
    essential = frozenset({"subtype"})

    type: str
    subtype: str | None = None


class _Timed(Payload, frozen=True):
    timestamp: datetime

    @property
    def at(self) -> float:
        return self.timestamp.timestamp()


class _Part(Payload, frozen=True, rename="camel"):
    function_call: Any = None
    text: str = ""
    thought: bool = False


class _Message(Payload, frozen=True):
    parts: tuple[_Part, ...] | None = None


class _Response(_Timed, frozen=True):
    message: _Message = _Message()


class _SystemPayload(Payload, frozen=True, rename="camel"):
    ui_event: Json


class _Telemetry(_Timed, frozen=True, rename="camel"):
    uuid: str
    system_payload: _SystemPayload


class _EventKind(Payload, frozen=True):
    name: str = msgspec.field(name="event.name")


class _UsageEvent(Payload, frozen=True):
    input_token_count: int  # It includes the cached tokens.
    output_token_count: int
    cached_content_token_count: int
    total_token_count: int
    model: str = "unknown"
    prompt_id: str = ""


class _ErrorEvent(Payload, frozen=True):
    error_message: str = ""
    prompt_id: str = ""


class _ToolOutcome(Payload, frozen=True):
    execution_status: str


class _ToolEvent(Payload, frozen=True):
    call_id: str
    function_name: str
    function_args: Any = None


class QwenTranscriptReader(TranscriptReader):
    def __init__(self, setup: Setup, conversations: Conversations, turns: TurnKeys, side: SideRequests) -> None:
        self._report = setup.report
        self._conversations, self._turns, self._side_requests = conversations, turns, side

    def find(self, pid: int) -> Transcripts | None:
        files = self._conversations.current_files(pid)
        if files and self._side_requests.is_on:
            return msgspec.structs.replace(files, subagents=(self._side_requests,))
        return files

    def read(self, line: Json, main: bool) -> Iterator[Record]:
        kind = decode(line, _Kind, self._report)
        match kind.type, kind.subtype:
            case "user", None:
                at = decode(line, _Timed, self._report).at
                yield Prompted(at, self._turns.on_prompt(at))
            case "user", "notification" | "cron":
                self._turns.on_engines_own_prompt()
                yield Prompted(decode(line, _Timed, self._report).at, None)
            case "assistant", None:
                response = decode(line, _Response, self._report)
                yield Responded(response.at, self._turns.for_response)
                parts = response.message.parts
                if parts is not None and all(part.function_call is None for part in parts):
                    yield TurnEnded(response.at, "done", "".join(part.text for part in parts if not part.thought))
            case "system", "ui_telemetry":
                yield from self._read_event(decode(line, _Telemetry, self._report), main)

    def _read_event(self, record: _Telemetry, main: bool) -> Iterator[Record]:
        at, event = record.at, record.system_payload.ui_event
        match decode(event, _EventKind, self._report).name:
            case "qwen-code.api_response":
                usage = decode(event, _UsageEvent, self._report)
                prompt, cached = usage.input_token_count, usage.cached_content_token_count
                # Some providers count thoughts as output, and others only in the total.
                output = max(usage.output_token_count, usage.total_token_count - prompt)
                yield Spent(at, record.uuid, usage.model, prompt - cached, output, cached, side=not main)
                if _MAIN_MARK in usage.prompt_id:
                    self._turns.on_response_event(usage.prompt_id)
            case "qwen-code.api_error":
                error = decode(event, _ErrorEvent, self._report)
                if _MAIN_MARK in error.prompt_id:
                    message = error.error_message
                    is_limit = bool(_QUOTA.match(message))
                    yield ApiError(at, message, is_limit, _reset_time(message, at) if is_limit else None)
            case "qwen-code.tool_call":
                status = decode(event, _ToolOutcome, self._report).execution_status
                if status in ("success", "error"):
                    tool = decode(event, _ToolEvent, self._report)
                    yield ToolRan(at, Call(tool.call_id, tool.function_name, tool.function_args))


def _reset_time(message: str, at: float) -> float | None:
    """The provider gives no year, so this takes the one that puts the time nearest."""
    year, times = datetime.fromtimestamp(at, UTC).year, []
    for named in _RESET_TIME.findall(message):
        for guess in (year - 1, year, year + 1):
            with contextlib.suppress(ValueError):
                times.append(seconds(f"{guess}-{named}Z"))
    return min(times, key=lambda moment: abs(moment - at), default=None)
