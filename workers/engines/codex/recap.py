"""Reads Codex's rollouts for `inview recap`.

A command is recorded when it ends. One that a hook refused, or that never ended, is only in the model's call, which may
be a script. It is then found there if it is written out as a string.
"""

import contextlib
import glob
import json
import re
from collections.abc import Iterable, Iterator
from datetime import datetime
from functools import lru_cache
from pathlib import Path
from typing import Any, BinaryIO, cast
from urllib.parse import unquote

import msgspec
import zstandard
from msgspec import Raw, Struct

from ..common.recap_lines import LineRecapReader, end_of, start_of
from ..decoding import decode, decode_json
from ..deeds import Attached, Deed, Outcome, Ran, Replied, Typed, Used, Wrote
from .records import MODELS_COMMANDS, Change
from .threads import UNHOOKED_THREADS, Header

_RUNS_COMMANDS = ("exec", "exec_command")
_TOLD_BY_ITEMS = (*_RUNS_COMMANDS, "write_stdin", "wait", "apply_patch")
_OUTCOMES: dict[str, Outcome] = {"completed": "ok", "failed": "failed", "declined": "denied"}
_COMMAND = re.compile(r"""\bcmd["']?\s*:\s*(?:("(?:[^"\\]|\\.)*")|'((?:[^'\\]|\\.)*)'|`([^`]*)`)""")
_REFUSED, _STILL_RUNS = b"blocked by PreToolUse hook", b"Process running with session ID"


class _Text(Struct, gc=False):
    text: str = ""


class _Item(Struct, gc=False):
    type: str
    id: str = ""
    status: Any = None
    content: Raw = Raw()
    fragments: Raw = Raw()
    phase: Any = None
    source: Any = None
    command: list[str] | str = ""
    cwd: str | None = None
    aggregated_output: Raw = Raw()
    exit_code: int | None = None
    changes: dict[str, Change] | None = None
    tool: Any = None


class _Payload(Struct, gc=False):
    type: Any = None
    item: _Item | None = None
    started_at_ms: float | None = None
    role: Any = None
    content: Raw = Raw()
    call_id: str | None = None
    name: Any = None
    input: Raw = Raw()
    arguments: Raw = Raw()
    output: Raw = Raw()
    subagent_history_start_ordinal: int | None = None


class _Line(Struct, gc=False):
    timestamp: datetime
    type: str
    payload: _Payload
    ordinal: int = 0


class _OpenCall(Struct, gc=False):
    at: float
    source: Raw
    ran: list[str]  # the commands that have ended since it was made


_TEXTS = msgspec.json.Decoder(list[_Text])


class CodexRecapReader(LineRecapReader[_Line]):
    line_type = _Line
    kinds = ("event_msg", "response_item")

    def find(self, noted: Path) -> Path | None:
        """Codex may compress or archive a rollout."""
        home, name = _home(noted), f"rollout-*-{glob.escape(self.conversation)}.jsonl*"
        return next(
            (file for place in ("sessions/*/*/*", "archived_sessions") for file in home.glob(f"{place}/{name}")), None
        )

    def subagents(self, main: Path) -> Iterator[Path]:
        """They lie among all the owner's rollouts, and only their first record tells whose they are."""
        for file in _home(main).glob("sessions/*/*/*/rollout-*.jsonl*"):
            with contextlib.suppress(OSError, ValueError, LookupError, zstandard.ZstdError):
                if file != main and file.stat().st_mtime >= self.since - 1 and self._is_subagent(file):
                    yield file

    def _is_subagent(self, file: Path) -> bool:
        with self.open(file) as stream:
            start = stream.read(1 << 12)
            if self.conversation.encode() not in start:
                return False
            first = (start + stream.read(1 << 20)).partition(b"\n")[0]
        header = decode(decode_json(first)["payload"], Header, lambda _: None)
        is_own = header.session_id == self.conversation and header.id != self.conversation
        return is_own and not header.is_conversation and header.thread_source not in UNHOOKED_THREADS

    def open(self, file: Path) -> BinaryIO:
        stream = super().open(file)
        if file.suffix == ".zst":
            return cast(BinaryIO, zstandard.ZstdDecompressor().stream_reader(stream, read_across_frames=True))
        return stream

    def translate(self, lines: Iterable[_Line], main: bool) -> Iterator[Deed]:
        calls: dict[str, _OpenCall] = {}
        left_running: list[tuple[float, Ran]] = []  # each with the time at which its call returned
        reply: Replied | None = None  # A call may still follow it in the same response.
        own_from, called_at = 0, None
        for line in lines:
            payload = line.payload
            if line.ordinal < own_from:  # A subagent's file begins with a copy of its parent's history.
                continue
            match payload.type:
                case "item_completed" if item := payload.item:
                    if item.type == "CommandExecution":
                        if item.source in MODELS_COMMANDS:
                            ran = _ran(item, line, called_at, main)
                            if left_running:
                                _forget_ended(left_running, ran.command, payload.started_at_ms or 0)
                            for call in calls.values():
                                call.ran.append(ran.command)
                            yield ran
                    elif item.type in ("UserMessage", "AgentMessage", "HookPrompt"):
                        if reply:
                            yield reply
                        said = self._message(item, line.timestamp.timestamp()) if main else None
                        reply = said if isinstance(said, Replied) else None
                        if said and not reply:
                            yield said
                    elif item.type in ("FileChange", "McpToolCall"):
                        yield _tool_call(item, line.timestamp.timestamp())
                case "function_call" | "custom_tool_call" if payload.call_id:
                    reply, called_at = None, line.timestamp.timestamp()
                    if payload.name in _RUNS_COMMANDS:
                        calls[payload.call_id] = _OpenCall(called_at, payload.input or payload.arguments, [])
                    elif payload.name not in _TOLD_BY_ITEMS:
                        yield Used(payload.call_id, called_at, str(payload.name))
                case "function_call_output" | "custom_tool_call_output" if payload.call_id:
                    call = calls.pop(payload.call_id, None)
                    ends = start_of(payload.output) + end_of(payload.output)
                    if _REFUSED in ends:
                        refused = _unrecorded(payload.call_id, call, "denied", main) if call else []
                        yield refused[0] if refused else Used(payload.call_id, line.timestamp.timestamp(), "refused")
                    elif call and _STILL_RUNS in ends:
                        running = _unrecorded(payload.call_id, call, "background", main)
                        left_running += ((line.timestamp.timestamp(), ran) for ran in running)
                    elif call and ends.startswith(b'"aborted'):
                        running = _unrecorded(payload.call_id, call, "unfinished", main)[:1]
                        left_running += ((line.timestamp.timestamp(), ran) for ran in running)
                case "message" if main and payload.role == "developer":
                    yield Attached("", line.timestamp.timestamp(), self._text(payload.content))
                case "task_started":
                    if reply:
                        yield reply
                    yield from _unfinished(calls, main)
                    reply = called_at = None
                case None if line.type == "session_meta":
                    own_from = payload.subagent_history_start_ordinal or own_from
        yield from filter(None, (reply, *_unfinished(calls, main), *(ran for _, ran in left_running)))

    def _message(self, item: _Item, at: float) -> Deed | None:
        if item.type == "HookPrompt":
            return Attached(item.id, at, self._text(item.fragments))
        if item.phase == "commentary" or not (text := self._text(item.content)):
            return None
        return Typed(item.id, at, text) if item.type == "UserMessage" else Replied(item.id, at, text)

    def _text(self, parts: Raw) -> str:
        try:
            return "\n".join(part.text for part in _TEXTS.decode(parts) if part.text)
        except ValueError:
            self.unread += 1
            return ""


def _home(rollout: Path) -> Path:
    return next((folder.parent for folder in rollout.parents if folder.name.endswith("sessions")), rollout.parent)


@lru_cache
def _folder(url: str) -> str:
    return unquote(url.removeprefix("file://")) if url.startswith("file://") else url


def _ran(item: _Item, line: _Line, called_at: float | None, main: bool) -> Ran:
    ended_at = line.timestamp.timestamp()
    # Codex notes the start of a quick command only once that has ended.
    at = min(called_at or ended_at, (line.payload.started_at_ms or 0) / 1000 or ended_at)
    command = item.command if isinstance(item.command, str) else "".join(item.command[-1:])
    cwd, outcome = _folder(item.cwd or ""), _OUTCOMES.get(str(item.status), "unfinished")
    code = item.exit_code if outcome == "failed" else None
    return Ran(item.id, at, command, cwd, not main, outcome, ended_at, code, item.aggregated_output)


def _forget_ended(left_running: list[tuple[float, Ran]], command: str, started_at_ms: float) -> None:
    """The same command may have been run again since. The one that has ended began before its call returned."""
    for index, (returned_at, ran) in enumerate(left_running):
        if ran.command == command and started_at_ms <= returned_at * 1000:
            del left_running[index]
            return


def _tool_call(item: _Item, at: float) -> Deed:
    if not (item.changes and item.status == "completed"):
        return Used(item.id, at, str(item.tool or "apply_patch"))
    moved_to = (change.move_path for change in item.changes.values() if change.move_path)
    return Wrote(item.id, at, (*item.changes, *moved_to))


def _unfinished(calls: dict[str, _OpenCall], main: bool) -> list[Ran]:
    """Takes the calls that had no result. A script was in the first of its commands that did not end."""
    found = [ran for key, call in calls.items() for ran in _unrecorded(key, call, "unfinished", main)[:1]]
    calls.clear()
    return found


def _unrecorded(key: str, call: _OpenCall, outcome: Outcome, main: bool) -> list[Ran]:
    commands = []
    with contextlib.suppress(ValueError, TypeError):
        for double, single, template in _COMMAND.findall(json.loads(bytes(call.source))):
            commands.append(json.loads(double, strict=False) if double else single or template)
    fresh = (command.encode(errors="replace").decode() for command in commands if command not in call.ran)
    return [Ran(f"{key} {command}", call.at, command, "", not main, outcome) for command in fresh]
