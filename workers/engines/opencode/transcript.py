"""Translates the changes that OpenCode records in its database.

A response counts only if it was first seen unfinished, because forks and pruning write old ones again.
"""

from collections.abc import Iterator
from dataclasses import dataclass, field

from ..decoding import decode
from ..facts import (
    ApiError,
    Call,
    Json,
    OwnerCommand,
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
from .payloads import ABORTED
from .sessions import SessionTracker


@dataclass
class _OpenResponse:
    turn: str
    streaming: bool = False  # One that has parts but never streams holds the owner's `!` command.
    responded: bool = False
    owner_command: bool = False
    finished_tools: set[str] = field(default_factory=set)
    texts: dict[str, str] = field(default_factory=dict)  # by part id

    def read_part(self, kind: str, tool: records.ToolPart | None, at: float, main: bool) -> Iterator[Record]:
        if kind == "step-start":
            self.streaming = True
        elif not self.streaming:
            if tool and tool.tool == "bash" and main and not self.owner_command:
                self.owner_command = True
                yield OwnerCommand(at, True)
        else:
            if main and not self.responded:
                self.responded = True
                yield Responded(at, self.turn)
            if tool and _ended_here(tool) and tool.id not in self.finished_tools:
                self.finished_tools.add(tool.id)
                call, state = Call(tool.call_id, tool.tool, tool.state.input), tool.state
                yield ToolRan(at, call) if state.status == "completed" else ToolFailed(at, call, state.error)


class OpenCodeTranscriptReader(TranscriptReader):
    def __init__(self, setup: Setup, sessions: SessionTracker) -> None:
        self._report, self._sessions = setup.report, sessions
        self._open: dict[str, _OpenResponse] = {}  # by message id
        self._last_part_at = 0.0

    def owner_command_is_running(self) -> bool:
        return any(response.owner_command for response in self._open.values())

    def find(self, pid: int) -> Transcripts | None:
        self._sessions.catch_up_with_log()
        self._sessions.catch_up_with_screen()
        return self._sessions.transcripts()

    def read(self, line: Json, main: bool) -> Iterator[Record]:
        head = decode(line, records.Head, self._report)
        if head.part is not None:
            update = decode(line, records.PartUpdate, self._report)
            self._last_part_at = at = update.time / 1000
            if response := self._open.get(update.part.message_id):
                tool = decode(head.part, records.ToolPart, self._report) if update.part.type == "tool" else None
                if update.part.type == "text":
                    part = decode(head.part, records.TextPart, self._report)
                    response.texts[part.id] = part.text
                yield from response.read_part(update.part.type, tool, at, main)
        elif head.info.role == "assistant":
            yield from self._read_message(line, main)

    def _read_message(self, line: Json, main: bool) -> Iterator[Record]:
        message = decode(line, records.MessageUpdate, self._report).info
        created_at = message.time.created / 1000
        if message.time.completed is not None:
            if (response := self._open.pop(message.id, None)) and main:
                for record in _read_ending(response, message, message.time.completed / 1000):
                    if isinstance(record, TurnEnded):
                        self._sessions.note_answered(message.parent_id)
                    yield record
        elif message.finish:  # This update has no time of its own, and follows the response's last part.
            usage = decode(line, records.UsageUpdate, self._report).info
            yield _spent(max(created_at, self._last_part_at), message.id, usage)
        elif message.id not in self._open:
            self._open[message.id] = _OpenResponse(message.parent_id)
            if main:
                yield Prompted(created_at, message.parent_id)


def _ended_here(tool: records.ToolPart) -> bool:
    """A tool that the provider runs has no hook."""
    return tool.state.status in ("completed", "error") and not tool.metadata.provider_executed


def _spent(at: float, key: str, usage: records.Usage) -> Spent:
    tokens, cache = usage.tokens, usage.tokens.cache
    return Spent(at, key, usage.model_id, tokens.input, tokens.output + tokens.reasoning, cache.read, cache.write)


def _read_ending(response: _OpenResponse, message: records.Message, at: float) -> Iterator[Record]:
    if response.owner_command:
        yield OwnerCommand(at, False)
    if message.error is None:
        if message.finish not in ("tool-calls", "unknown"):
            yield TurnEnded(at, "done", "\n\n".join(filter(None, response.texts.values())))
    elif message.error.name == ABORTED:
        yield TurnEnded(at, "interrupted")
    else:
        yield _api_error(message.error, at)
        yield TurnEnded(at, "failed")


def _api_error(error: records.MessageError, at: float) -> ApiError:
    is_limit, wait = error.data.status_code == 429, error.data.response_headers.retry_after
    resets_at = at + int(wait) if is_limit and wait.isdecimal() else None
    return ApiError(at, error.data.message or error.name, is_limit, resets_at)
