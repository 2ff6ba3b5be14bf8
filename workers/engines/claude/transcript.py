"""Finds Claude Code's transcripts, and translates their records."""

import contextlib
import time
from collections.abc import Iterator

import psutil

from ....config.errors import UserError
from ..common.conversations import outermost_first, seconds
from ..common.settings import read_json
from ..decoding import Payload, PayloadT, apart, decode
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
from . import paths, records
from .conversations import Conversations

# The engine records these as prompts, but they start no turn.
_LOCAL_COMMANDS = ("<command-name>", "<local-command-", "<bash-input>")


class _Registration(Payload, frozen=True, rename="camel"):
    """The engine keeps this in `sessions/<pid>.json`."""

    session_id: str | None = None
    cwd: str | None = None  # It follows a worktree, and not a shell's `cd`.
    started_at: float = 0  # in milliseconds
    entrypoint: str | None = None


class ClaudeTranscriptReader(TranscriptReader):
    def __init__(self, setup: Setup, conversations: Conversations) -> None:
        self._setup, self._conversations = setup, conversations
        self._run_began = time.time()
        self._is_headless = True  # The agent itself may be, until its registration says otherwise.
        self._typed_turn: str | None = None  # the current turn, if a hook must have carried its id
        self._open_calls: dict[str, Call] = {}
        self._finished_calls: set[str] = set()
        self._last_words: tuple[str, list[str]] = ("", [])  # a message's id, and its texts, which have a record each
        self._side_models: dict[str, str] = {}  # by the side call's source

    def find(self, pid: int) -> Transcripts | None:
        registered = self._registration(pid)
        if registered.session_id:
            self._conversations.enter(registered.session_id)
        conversation = self._conversations.current
        if conversation is None:
            return None
        main = self._conversations.file(conversation)
        others = main.with_suffix("") / "subagents"
        files = [*others.rglob("agent-*.jsonl"), *others.glob("model-calls/calls.jsonl.record")]
        return Transcripts(conversation, main, tuple(files), self._conversations.folder.place_of(registered.cwd))

    def _registration(self, pid: int) -> _Registration:
        """The engine registers its conversation under its process id. `pid` may be that of a wrapper around it."""
        sessions = paths.config_folder(self._setup) / "sessions"
        with contextlib.suppress(psutil.Error):
            for process in outermost_first(pid):
                entry = self._decode(read_json(sessions / f"{process.pid}.json"), _Registration)
                # A killed engine leaves its entry behind, and process ids are reused.
                if entry.started_at / 1000 >= self._run_began:
                    self._is_headless = entry.entrypoint != "cli"
                    return entry
        return _Registration()

    def read(self, line: Json, main: bool) -> Iterator[Record]:
        # `claude -p --continue` in the agent's folder writes to the same file, and is not the agent's work.
        if not self._is_headless and str(self._decode(line, records.Origin).entrypoint).startswith("sdk"):
            return
        match self._decode(line, records.Kind).type:
            case "assistant":
                yield from self._read_response(line, main)
            case "user":
                record = self._decode(line, records.User)
                yield from self._read_results(record)
                if main:
                    yield from self._read_prompt(record)
            case "attachment" if self._decode(line, records.Attachment).attachment.type == "model_call":
                yield from self._read_side_call(self._decode(line, records.SideCall))
            case "system" if main and self._decode(line, records.System).subtype == "turn_duration":
                end = self._decode(line, records.TurnDuration)
                # Subagents that outlive the turn go on printing, and their report starts another turn.
                if not end.pending_background_agent_count:
                    yield TurnEnded(seconds(end.timestamp), "done", "\n".join(self._last_words[1]).strip())

    def _read_response(self, line: Json, main: bool) -> Iterator[Record]:
        record = self._decode(line, records.Assistant)
        at, message = seconds(record.timestamp), record.message
        if record.is_api_error_message:
            failure = self._decode(line, records.Failure)
            is_limit = failure.error in ("rate_limit", "billing_error")
            yield ApiError(at, self._text(message.content), is_limit, failure.quota_limits.resets_at)
            if main:
                yield TurnEnded(at, "failed")
        if message.model == "<synthetic>":  # The engine wrote this itself, with no model call.
            return
        with apart("a tool call in the engine's transcript", self._setup.report):
            for block in self._blocks(message.content, "tool_use", records.ToolUseBlock):
                self._open_calls[block.id] = Call(block.id, block.name, block.input)
        if main:
            yield Responded(at, self._typed_turn)
        billed = self._decode(line, records.Billed)
        if main:
            if billed.message.id != self._last_words[0]:
                self._last_words = billed.message.id, []
            self._last_words[1].extend(filter(None, [self._text(message.content)]))
        # Bedrock's price depends on the profile that was asked for, which its answer does not name.
        model = billed.requested_model if f"anthropic.{message.model}" in billed.requested_model else message.model
        yield _spent(at, billed.message.id, model, billed.message.usage)

    def _read_side_call(self, record: records.SideCall) -> Iterator[Record]:
        call = record.attachment
        if call.sent.model:
            self._side_models[call.source] = call.sent.model
        if call.came.usage:
            if call.source not in self._side_models:
                raise UserError("it counts tokens for a request that names no model")
            yield _spent(seconds(record.timestamp), record.uuid, self._side_models[call.source], call.came.usage)

    def _read_results(self, record: records.User) -> Iterator[Record]:
        # An invalid or refused call ends in an error without running. A call that ran and failed was accepted first.
        accepted = record.permission_decision.decision == "accept"
        for block in self._blocks(record.message.content, "tool_result", records.ToolResultBlock):
            call = self._open_calls.pop(block.tool_use_id, None)
            # A fork's file repeats its parent's history, so a call can come twice.
            if call and call.key not in self._finished_calls:
                self._finished_calls.add(call.key)
                outcome = ToolRan if accepted or not block.is_error else ToolFailed
                yield outcome(seconds(record.timestamp), call)

    def _read_prompt(self, record: records.User) -> Iterator[Record]:
        at, text = seconds(record.timestamp), self._text(record.message.content)
        if record.prompt_id != self._typed_turn:
            self._typed_turn = None
        if text.startswith("[Request interrupted by user"):
            yield TurnEnded(at, "interrupted")
        elif text and not (record.is_meta or record.is_compact_summary or text.startswith(_LOCAL_COMMANDS)):
            # A queued prompt's hook carries the id of the turn before, and the answer to a `!` command has no hook.
            if record.prompt_source == "typed" and not text.startswith("<bash-"):
                self._typed_turn = record.prompt_id
            yield Prompted(at, record.prompt_id)

    def _text(self, content: records.Content) -> str:
        if isinstance(content, str):
            return content
        return "\n".join(block.text for block in self._blocks(content, "text", records.TextBlock))

    def _blocks(self, content: records.Content, name: str, kind: type[PayloadT]) -> list[PayloadT]:
        if isinstance(content, str):
            return []
        return [self._decode(block, kind) for block in content if self._decode(block, records.Kind).type == name]

    def _decode(self, raw: Json, kind: type[PayloadT]) -> PayloadT:
        return decode(raw, kind, self._setup.report)


def _spent(at: float, key: str, model: str, usage: records.Usage) -> Spent:
    for_an_hour = (usage.cache_creation and usage.cache_creation.ephemeral_1h_input_tokens) or 0
    read, written = usage.cache_read_input_tokens or 0, max(usage.cache_creation_input_tokens or 0, for_an_hour)
    return Spent(at, key, model, usage.input_tokens, usage.output_tokens, read, written, for_an_hour)
