"""Reads Claude Code's transcripts for `inview recap`."""

import glob
import os
import re
from collections.abc import Iterable, Iterator
from datetime import datetime
from pathlib import Path
from typing import Any, BinaryIO, TypedDict

from msgspec import Raw, Struct

from ..common import standard_hooks
from ..common.recap_calls import OpenCalls, files_written, wrote_if
from ..common.recap_lines import LineRecapReader, start_of
from ..deeds import Attached, Deed, Ran, Replied, Typed, Used, Wrote
from .records import PermissionDecision

_SHELLS = ("Bash", "PowerShell")
_NOT_PROMPTS = ("<command-name>", "<local-command-", "<bash-", "<task-notification>", "[Request interrupted by user")
_SLASH_COMMAND = re.compile(r"<command-message>.*?<command-name>(.*?)</command-name>(?:\s*<command-args>(.*)</)?", re.S)
_EXIT_CODE = re.compile(rb'"Exit code (\d{1,9})')
_DENIED = (b'"PreToolUse:', b"\"The user doesn't want", b'"Permission ')
_IN_BACKGROUND = re.compile(rb'"Command (?:running in|did not complete .{0,60} to the|was manually) background')
_AT_THE_TERMINAL = b'"entrypoint":"cli"'


class _Input(TypedDict, total=False):
    command: Any
    file_path: Any
    notebook_path: Any


class _Block(Struct, gc=False):
    type: str = ""
    text: str = ""
    id: str = ""
    name: str = ""
    input: _Input | None = None
    tool_use_id: str = ""
    is_error: bool | None = None
    content: Raw = Raw()


class _Message(Struct, gc=False):
    content: str | list[_Block]
    id: str = ""
    model: str = ""
    stop_reason: str | None = None


class _Attachment(Struct, gc=False, rename="camel"):
    type: str = ""
    content: Any = None
    prompt: str | list[_Block] = ""
    command_mode: str = "prompt"
    is_meta: bool = False


class _Line(Struct, gc=False, rename="camel"):
    type: str = ""
    uuid: str = ""
    timestamp: datetime | None = None
    cwd: str = ""
    entrypoint: str = ""
    message: _Message | None = None
    attachment: _Attachment | None = None
    prompt_source: str = "typed"
    is_meta: bool = False
    is_compact_summary: bool = False
    permission_decision: PermissionDecision | None = None


class ClaudeRecapReader(LineRecapReader[_Line]):
    line_type = _Line
    kinds = ("user", "assistant")
    _is_interactive = False

    def find(self, noted: Path) -> Path | None:
        return next(noted.parent.parent.glob(f"*/{glob.escape(noted.name)}"), None)

    def subagents(self, main: Path) -> Iterable[Path]:
        return (main.with_suffix("") / "subagents").rglob("agent-*.jsonl")

    def open(self, file: Path) -> BinaryIO:
        """Only the file's start tells whether the agent itself is headless, and that may be skipped."""
        stream = super().open(file)
        self._is_interactive |= _AT_THE_TERMINAL in os.pread(stream.fileno(), 1 << 16, 0)
        return stream

    def translate(self, lines: Iterable[_Line], main: bool) -> Iterator[Deed]:
        calls = OpenCalls()
        reply: Replied | None = None  # Each block of a response has a record, and a later one may call a tool.
        for line in lines:
            kind, message = line.type, line.message
            if kind != "assistant" and kind != "user" and kind != "attachment":
                continue
            if line.entrypoint == "cli":
                self._is_interactive = True
            elif self._is_interactive and line.entrypoint.startswith("sdk"):
                continue  # `claude -p --continue` in the agent's folder writes to the same file.
            if not (line.timestamp and (message or line.attachment)):
                self.unread += 1
            elif not message:
                if main and line.attachment and (deed := _attached(line, line.attachment, line.timestamp)):
                    yield deed
            elif kind == "assistant":
                if reply and reply.key != message.id:
                    yield reply
                    reply = None
                for block in [_Block("text", message.content)] if isinstance(message.content, str) else message.content:
                    if block.type == "tool_use":
                        reply = None
                        key = message.id + block.id  # Some providers number each response's calls from zero.
                        if used := _open_call(key, block, line.timestamp.timestamp(), line.cwd, main, calls):
                            yield used
                    elif block.type == "text" and main and _may_be_a_reply(message):
                        text = f"{reply.text}\n\n{block.text}" if reply and reply.text != block.text else block.text
                        reply = Replied(message.id, line.timestamp.timestamp(), text)
            elif isinstance(message.content, list) and message.content and message.content[0].type == "tool_result":
                for block in message.content:
                    if isinstance(call := calls.pop(block.tool_use_id, None), Ran):
                        yield _finished(call, block, line, line.timestamp.timestamp())
                    elif call:
                        yield wrote_if(not block.is_error, *call)
            elif main and not _is_the_engines_own(line) and (text := _prompt(message.content)):
                yield Typed(line.uuid, line.timestamp.timestamp(), text)
        if reply:
            yield reply
        yield from calls.give_up()


def _may_be_a_reply(message: _Message) -> bool:
    return message.stop_reason != "tool_use" and message.model != "<synthetic>"


def _is_the_engines_own(line: _Line) -> bool:
    return line.is_meta or line.is_compact_summary or line.prompt_source == "system"


def _prompt(content: str | list[_Block]) -> str | None:
    text = content if isinstance(content, str) else "\n".join(block.text for block in content if block.type == "text")
    if command := _SLASH_COMMAND.match(text):
        return " ".join(filter(None, command.groups()))
    return None if text.startswith(_NOT_PROMPTS) else text


def _attached(line: _Line, attachment: _Attachment, time: datetime) -> Deed | None:
    if attachment.type == "hook_additional_context" and isinstance(attachment.content, list):
        return Attached(line.uuid, time.timestamp(), "\n".join(map(str, attachment.content)))
    # A prompt that is typed during a turn joins it after the next tool call.
    if attachment.type == "queued_command" and attachment.command_mode == "prompt" and not attachment.is_meta:
        return Typed(line.uuid, time.timestamp(), text) if (text := _prompt(attachment.prompt)) else None
    return None


def _open_call(key: str, block: _Block, at: float, cwd: str, main: bool, calls: OpenCalls) -> Used | None:
    """Returns the call if its result does not matter."""
    given = block.input or {}
    if block.name in _SHELLS and isinstance(command := given.get("command"), str):
        calls[block.id] = Ran(key, at, command, cwd, not main)
    elif given and (paths := files_written(standard_hooks.access, block.name, given)):
        calls[block.id] = Wrote(key, at, paths, cwd), block.name
    else:
        return Used(key, at, block.name)
    return None


def _finished(ran: Ran, result: _Block, line: _Line, at: float) -> Ran:
    ran.ended_at, ran.output = at, result.content
    if not result.is_error:
        ran.outcome = "background" if _IN_BACKGROUND.match(result.content) else "ok"  # pyright: ignore
    elif code := _EXIT_CODE.match(start := start_of(result.content)):
        ran.outcome, ran.exit_code = "failed", int(code[1])
    else:
        rejected = line.permission_decision and line.permission_decision.decision == "reject"
        ran.outcome = "denied" if rejected or start.startswith(_DENIED) else "failed"
    return ran
