"""Reads Qwen Code's transcripts for `inview recap`."""

import glob
import os
import re
from collections.abc import Iterable, Iterator
from datetime import datetime
from functools import partial
from pathlib import Path
from typing import Any, TypedDict

from msgspec import Raw, Struct

from ..common.recap_calls import OpenCalls, files_written, wrote_if
from ..common.recap_lines import LineRecapReader, end_of, start_of
from ..deeds import Attached, Deed, Ran, Replied, Typed, Used, Wrote
from . import tools
from .chats import find_chat

_ACCESS = partial(tools.access, workspace=tuple)  # The workspace matters only to what a call may search.
_FROM_A_HOOK = "<qwen:user-prompt-submit-context>"
_EXIT_CODE = re.compile(rb"\\nExit Code: (\d{1,9})\\nSignal: ")
_IN_BACKGROUND = re.compile(rb'":\s*"Background (?:shell|command) started')


class _Arguments(TypedDict, total=False):
    command: Any
    directory: Any
    file_path: Any
    notebook_path: Any


class _Call(Struct, gc=False):
    name: str
    id: str = ""
    args: _Arguments | None = None


class _Response(Struct, gc=False):
    id: str = ""
    response: Raw = Raw()


class _Part(Struct, gc=False, rename="camel"):
    text: str | None = None
    thought: Any = None
    function_call: _Call | None = None
    function_response: _Response | None = None


class _Message(Struct, gc=False):
    parts: list[_Part] | None = None


class _Result(Struct, gc=False, rename="camel"):
    status: str | None = None  # A subagent's results have none.
    error_type: str | None = None
    execution_status: str | None = None


class _Line(Struct, gc=False, rename="camel"):
    type: str
    uuid: str
    timestamp: datetime
    subtype: str | None = None
    cwd: str = ""
    message: _Message | None = None
    tool_call_result: _Result | None = None


class QwenRecapReader(LineRecapReader[_Line]):
    line_type = _Line
    kinds = ("user", "assistant", "tool_result")

    def find(self, noted: Path) -> Path | None:
        return find_chat(noted.parent.parent.parent.parent, self.conversation)

    def subagents(self, main: Path) -> Iterable[Path]:
        """They stay behind when a conversation moves to another folder."""
        return main.parent.parent.parent.glob(f"*/subagents/{glob.escape(self.conversation)}/agent-*.jsonl")

    def translate(self, lines: Iterable[_Line], main: bool) -> Iterator[Deed]:
        calls = OpenCalls()
        replied_at: float | None = None  # if the last message was a reply
        for line in lines:
            if not (line.message and (parts := line.message.parts)):
                continue
            at, last_replied_at, replied_at = line.timestamp.timestamp(), replied_at, None
            if line.type == "assistant" and line.subtype is None:
                if last_replied_at:  # A Stop hook has made the turn go on, with a reason that is not recorded.
                    yield Attached(line.uuid, last_replied_at + 0.0005, "")
                text, has_calls = "", False
                for part in parts:
                    if made := part.function_call:
                        has_calls = True
                        if used := _open_call(line.uuid + made.id, made, at, line.cwd, main, calls):
                            yield used
                    elif part.text and not part.thought:
                        text += part.text
                if main and text and not has_calls:
                    replied_at = at
                    yield Replied(line.uuid, at, text)
            elif line.type == "tool_result":
                for part in parts:
                    if part.function_response and (call := calls.pop(part.function_response.id, None)):
                        yield _finished(call, part.function_response.response, line.tool_call_result or _Result(), at)
            elif main and line.type == "user":
                typed = ""
                for part in parts:
                    if part.text and part.text.startswith(_FROM_A_HOOK):
                        yield Attached(line.uuid, at, part.text)
                    else:
                        typed += part.text or ""
                if typed and line.subtype in (None, "mid_turn_user_message"):
                    yield Typed(line.uuid, at, typed)
        yield from calls.give_up()


def _open_call(key: str, call: _Call, at: float, cwd: str, main: bool, calls: OpenCalls) -> Used | None:
    """Returns the call if its result does not matter."""
    given = call.args or {}
    if call.name == "run_shell_command" and isinstance(command := given.get("command"), str):
        folder = os.path.join(cwd, str(given["directory"])) if "directory" in given else cwd
        calls[call.id] = Ran(key, at, command, folder, not main)
    elif given and (paths := files_written(_ACCESS, call.name, given)):
        calls[call.id] = Wrote(key, at, paths, cwd), call.name
    else:
        return Used(key, at, call.name)
    return None


def _finished(call: Ran | tuple[Wrote, str], response: Raw, result: _Result, at: float) -> Deed:
    succeeded = result.status == "success" if result.status else not start_of(response).startswith(b'{"error"')
    if not isinstance(call, Ran):
        return wrote_if(succeeded, *call)
    call.ended_at, call.output = at, response
    if code := _EXIT_CODE.search(end_of(response)):
        call.exit_code = int(code[1]) or None
        call.outcome = "failed" if call.exit_code else "ok"
    elif succeeded:
        call.outcome = "background" if _IN_BACKGROUND.search(start_of(response)) else "ok"
    elif result.status == "cancelled":
        call.outcome = "denied" if result.execution_status == "not_started" else "unfinished"
    else:
        call.outcome = "denied" if result.error_type == "execution_denied" else "failed"
    return call
