"""Reads the fake engine's transcript, which has one JSON record a line."""

from collections.abc import Iterator
from typing import Any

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
    ToolRan,
    Transcripts,
    TurnEnded,
    TurnOutcome,
)
from ..interface import TranscriptReader


class _Line(Payload, frozen=True):
    type: str
    at: float


class _Prompt(Payload, frozen=True):
    turn: str


class _Response(Payload, frozen=True):
    turn: str
    id: str
    model: str
    input: int
    output: int


class _Tool(Payload, frozen=True):
    id: str
    name: str
    input: Any = None


class _Error(Payload, frozen=True):
    message: str = ""
    resets_at: float | None = None


class _End(Payload, frozen=True):
    outcome: TurnOutcome
    message: str | None = None


class FakeTranscriptReader(TranscriptReader):
    def __init__(self, setup: Setup) -> None:
        self._folder, self._report = setup.private, setup.report

    def find(self, pid: int) -> Transcripts | None:
        try:
            conversation, _, folder = (self._folder / f"{pid}.session").read_text().partition("\n")
        except FileNotFoundError:
            return None
        main = self._folder / f"{conversation}.jsonl"
        return Transcripts(conversation, main, folder=folder or None) if conversation else None

    def read(self, line: Json, main: bool) -> Iterator[Record]:
        head = decode(line, _Line, self._report)
        match head.type:
            case "prompt":
                yield Prompted(head.at, decode(line, _Prompt, self._report).turn)
            case "response":
                response = decode(line, _Response, self._report)
                yield Responded(head.at, response.turn)
                yield Spent(head.at, response.id, response.model, response.input, response.output)
            case "tool":
                tool = decode(line, _Tool, self._report)
                yield ToolRan(head.at, Call(tool.id, tool.name, tool.input))
            case "error":
                error = decode(line, _Error, self._report)
                yield ApiError(head.at, error.message, bool(error.resets_at), error.resets_at)
            case "end":
                end = decode(line, _End, self._report)
                yield TurnEnded(head.at, end.outcome, end.message)
