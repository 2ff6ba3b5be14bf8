"""Translates the records in Codex's rollouts."""

import re
from collections.abc import Iterator
from datetime import datetime

from ..common.conversations import seconds
from ..common.settings import dig
from ..decoding import PayloadT, decode
from ..facts import (
    ApiError,
    Call,
    Json,
    OwnerCommand,
    Prompted,
    Record,
    Responded,
    SandboxSeen,
    Setup,
    Spent,
    ToolFailed,
    ToolRan,
    Transcripts,
    TurnEnded,
)
from ..interface import TranscriptReader
from . import records
from .approvals import Approvals
from .asking import Asking
from .discovery import RolloutFinder
from .models import TurnModels
from .owners_sandbox import PROFILE
from .threads import UNHOOKED_THREADS, Header, Threads

_USED_LINES = ("session_meta", "turn_context", "token_usage_record", "event_msg")
_RESET_TIME = re.compile(r"again at (?:(\w+ \d+)\w\w, (\d+) )?(\d+:\d+ [AP]M)")


class CodexTranscriptReader(TranscriptReader):
    def __init__(self, setup: Setup, threads: Threads, approvals: Approvals, asking: Asking) -> None:
        self._setup, self._threads, self._approvals, self._asking = setup, threads, approvals, asking
        self._finder = RolloutFinder(setup, threads)
        self._prompted_turn: str | None = None
        self._owner_turn: str | None = None  # the turn of the owner's last `!` command
        self._has_attribution = self._owner_turn_is_guess = False
        self._models = TurnModels(setup)
        self._unhooked_threads: set[str] = set()
        self._finished_calls: set[str] = set()
        self._resets_at: float | None = None

    def find(self, pid: int) -> Transcripts | None:
        return self._finder.find(pid)

    def read(self, line: Json, main: bool) -> Iterator[Record]:
        kind = self._decode(line, records.Kind).type
        if kind == "response_item" and _is_yield(line):
            self._approvals.on_script_yielded()
        if kind not in _USED_LINES:
            return
        record = self._decode(line, records.Line)
        at, body = seconds(record.timestamp), record.payload
        if kind == "event_msg":
            kind = self._decode(body, records.Kind).type
        if main and self._owner_turn_is_guess and self._is_for_the_model(kind, body):
            self._owner_turn, self._owner_turn_is_guess = None, False
            yield OwnerCommand(at, running=False)
            yield Prompted(at, None)
        match kind:
            case "turn_context":
                self._models.note(context := self._decode(body, records.TurnContext))
                if main:
                    yield self._sandbox_in(context, at)
            case "thread_settings_applied" if main:
                yield self._sandbox_in(self._decode(body, records.SettingsApplied).thread_settings, at)
            case "session_meta":
                header = self._decode(body, Header)
                if header.thread_source in UNHOOKED_THREADS:
                    self._unhooked_threads.add(header.id)
            case "token_usage_record":
                yield from self._read_usage(self._decode(body, records.TokenUsage), at, main)
            case "token_count":
                self._note_rate_limits(self._decode(body, records.TokenCount))
            case "item_completed":
                yield from self._read_item(self._decode(body, records.ItemCompleted), at, main)
            case "task_started" if main:
                yield self._read_turn_start(self._decode(body, records.TurnStarted), at)
            case "task_complete" | "turn_aborted" if main:
                yield from self._read_turn_end(self._decode(body, records.TurnOver), at, kind == "turn_aborted")

    def _sandbox_in(self, settings: records.TurnContext, at: float) -> SandboxSeen:
        profile = settings.active_permission_profile
        self._threads.profile = profile.id if profile else None
        return SandboxSeen(at, is_inviews=self._threads.profile == PROFILE)

    def _is_for_the_model(self, kind: str, body: Json) -> bool:
        """Whether a record is of a kind that the turn of the owner's `!` command never has."""
        if kind == "item_completed":
            item = self._decode(body, records.ItemCompleted).item
            return self._decode(item, records.Kind).type != "CommandExecution"
        return kind in ("turn_context", "token_usage_record")

    def _read_usage(self, record: records.TokenUsage, at: float, main: bool) -> Iterator[Record]:
        usage = record.usage
        read, written = usage.cached_input_tokens, usage.cache_write_input_tokens
        uncached = usage.input_tokens - read - written
        model = record.model or self._models.of(record.turn_id, self._finder.rollouts.get(record.thread_id))
        yield Spent(at, record.response_id, model, uncached, usage.output_tokens, read, written)
        if main:  # A turn that Codex starts by itself, as for a goal, has no hook until it ends.
            yield Responded(at, record.turn_id if record.turn_id == self._prompted_turn else None)

    def _note_rate_limits(self, record: records.TokenCount) -> None:
        tables = [value for value in (record.rate_limits or {}).values() if isinstance(value, dict)]
        windows = [self._decode(table, records.RateWindow) for table in tables if "used_percent" in table]
        used_up = [window.resets_at for window in windows if window.used_percent >= 100]
        self._resets_at = max(filter(None, used_up), default=None)

    def _read_item(self, record: records.ItemCompleted, at: float, main: bool) -> Iterator[Record]:
        kind = self._decode(record.item, records.Kind).type
        if kind == "UserMessage":
            if self._threads.is_conversation(record.thread_id):
                self._threads.note_prompt(record.thread_id, at)
            if main:
                self._prompted_turn = record.turn_id
                yield Prompted(at, record.turn_id)
        elif kind in ("Reasoning", "AgentMessage"):  # These come before the usage, which waits for the response's end.
            if main and record.turn_id and record.turn_id == self._prompted_turn:
                yield Responded(at, record.turn_id)
        elif kind == "Plan":
            if main:
                self._asking.on_plan(self._decode(record.item, records.Plan).text)
        elif record.thread_id not in self._unhooked_threads:
            finished = self._finished_call(kind, record.item, at)
            # A review's calls are both in its own file and in the conversation's.
            if finished and finished.call.key not in self._finished_calls:
                self._finished_calls.add(finished.call.key)
                yield finished

    def _finished_call(self, kind: str, item: Json, at: float) -> ToolRan | ToolFailed | None:
        """The call as its pre-tool hook names it, if the item is a tool that the model called."""
        match kind:
            case "CommandExecution":
                run = self._decode(item, records.CommandExecution)
                if run.source in records.MODELS_COMMANDS:
                    status = "completed" if run.status == "failed" else run.status  # A command that fails has run.
                    return _finished(status, at, Call(run.id, "Bash", {"command": run.command[-1]}))
            case "FileChange":
                patch = self._decode(item, records.FileChange)
                return _finished(patch.status, at, Call(patch.id, "apply_patch", {"command": _patch_outline(patch)}))
            case "McpToolCall":
                call = self._decode(item, records.McpToolCall)
                return _finished(call.status, at, Call(call.id, f"mcp__{call.server}__{call.tool}", call.arguments))
        return None

    def _read_turn_start(self, record: records.TurnStarted, at: float) -> Record:
        attribution = record.turn_attribution
        self._has_attribution |= attribution is not None
        # On a version with no attribution, a turn counts as the owner's command until a record says otherwise.
        self._owner_turn_is_guess = not self._has_attribution
        attribution = attribution or records.Attribution()
        if self._owner_turn_is_guess or (attribution.turn_trigger is None and attribution.parent_turn_id is None):
            self._owner_turn = record.turn_id
            return OwnerCommand(at, running=True)
        # The turn has begun although its hooks may not have come, as they wait until the MCP servers have started.
        return Prompted(at, record.turn_id if attribution.turn_trigger == "user" else None)

    def _read_turn_end(self, record: records.TurnOver, at: float, aborted: bool) -> Iterator[Record]:
        is_owners = record.turn_id == self._owner_turn
        if is_owners:
            yield OwnerCommand(at, running=False)
        was_guess, self._owner_turn_is_guess = self._owner_turn_is_guess, False
        if is_owners and not was_guess:
            yield TurnEnded(at, "done")  # A prompt that was typed meanwhile has joined this turn.
        elif aborted:
            yield TurnEnded(at, "interrupted")
        elif error := record.error:
            is_limit = error.codex_error_info == "usage_limit_exceeded"
            resets_at = (self._resets_at or _reset_time(error.message, at)) if is_limit else None
            yield ApiError(at, error.message, is_limit, resets_at)
            yield TurnEnded(at, "failed")
        else:
            yield TurnEnded(at, "done", record.last_agent_message or "")

    def _decode(self, raw: Json, kind: type[PayloadT]) -> PayloadT:
        return decode(raw, kind, self._setup.report)


def _is_yield(line: Json) -> bool:
    """Whether the model is told that its script is still running. An output is a text, or a list of them."""
    output = dig(line, "payload", "output")
    text = dig(output[0], "text") if isinstance(output, list) and output else output
    return isinstance(text, str) and text.startswith("Script running")


def _finished(status: str, at: float, call: Call) -> ToolRan | ToolFailed | None:
    """An unknown status gives no record. As a failure it would match its hook, and yet never accuse."""
    if status == "completed":
        return ToolRan(at, call)
    return ToolFailed(at, call) if status in ("failed", "declined") else None


def _patch_outline(patch: records.FileChange) -> str:
    """The lines of the patch that name its files."""
    lines = []
    for path, change in patch.changes.items():
        lines.append(f"*** {change.type.title()} File: {path}")
        if change.move_path:
            lines.append(f"*** Move to: {change.move_path}")
    return "\n".join(lines)


def _reset_time(message: str, at: float) -> float | None:
    """Reads "Try again at 9:11 AM." or "... at Jan 3rd, 2027 9:11 AM.". They drop the seconds, so it adds a minute."""
    if not (found := _RESET_TIME.search(message)):
        return None
    day = f"{found[1]} {found[2]}" if found[1] else f"{datetime.fromtimestamp(at):%b %d %Y}"
    return datetime.strptime(f"{day} {found[3]}", "%b %d %Y %I:%M %p").timestamp() + 60
