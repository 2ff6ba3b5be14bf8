"""Reads Gemini CLI's transcripts for `inview recap`."""

import glob
import re
from collections.abc import Iterable, Iterator
from datetime import datetime
from pathlib import Path
from typing import Any, TypedDict

import msgspec
from msgspec import Raw, Struct

from ..common.recap_lines import LineRecapReader, end_of, start_of
from ..deeds import Attached, Deed, Ran, Replied, Typed, Used, Wrote
from .paths import ALL_CHATS
from .records import OWN_PROMPTS
from .tools import WRITING_TOOLS, plain_path

_NOT_PROMPTS = (*OWN_PROMPTS, "<session_context>", "<state_snapshot>", "I ran the following shell command:\n")
_FROM_A_HOOK = "<hook_context>"
_FILES_FOLLOW = "\n--- Content from referenced files ---"
_ENDS = ("success", "error", "cancelled")
# A command that fails is still a call that succeeded. These lines follow its output.
_FAILURE = re.compile(
    rb"\\n(?:Exit Code: (\d{1,9})|Signal: \w+)(?:\\n(?:Signal|Background PIDs|Process Group|</un)|\")"
)
_DENIED = re.compile(rb"Tool execution (?:blocked|denied)|User denied|denied by policy")
_IN_BACKGROUND = re.compile(rb"Command (?:moved to|is running in) background")
_CUT_SHORT = re.compile(rb"Command was (?:automatically )?cancelled")


class _Part(Struct, gc=False):
    text: str | None = None


class _Arguments(TypedDict, total=False):
    command: Any
    dir_path: Any
    file_path: Any


class _Call(Struct, gc=False):
    id: str
    name: str
    status: str
    args: _Arguments | None = None
    timestamp: datetime | None = None
    result: Raw = Raw()


class _Line(Struct, gc=False, rename="camel"):
    type: str = ""
    id: str = ""
    timestamp: datetime | None = None
    content: str | list[_Part | str] | _Part | None = None
    tokens: Raw = Raw()
    tool_calls: list[_Call] | None = None
    patch: Raw = msgspec.field(default=Raw(), name="$patch")


class GeminiRecapReader(LineRecapReader[_Line]):
    line_type = _Line
    kinds = ("user", "gemini")

    def find(self, noted: Path) -> Path | None:
        """The agent's own list follows the project and the state folder when they move."""
        return next(filter(Path.exists, (self.private / ALL_CHATS).glob(f"*/{glob.escape(noted.name)}")), None)

    def subagents(self, main: Path) -> Iterable[Path]:
        lists = (main.parent, main.resolve().parent)
        files = (file for folder in lists for file in (folder / self.conversation).glob("*.jsonl"))
        return {file.name: file for file in files}.values()

    def translate(self, lines: Iterable[_Line], main: bool) -> Iterator[Deed]:
        """A response is written bare, again with the calls that it asks for, and again as they finish."""
        prompt: Typed | None = None
        reply: Replied | None = None
        running: dict[str, Ran] = {}
        for line in lines:
            kind = line.type
            if prompt:
                # Compression writes the kept messages again under new ids, with no update of the header between them.
                if not (line.patch or kind == "user" or (kind == "gemini" and isinstance(line.content, list))):
                    yield prompt
                prompt = None
            if kind != "gemini" and kind != "user":
                continue
            if not line.timestamp:
                self.unread += 1
                continue
            if reply and reply.key != line.id:
                yield reply
                reply = None
            if line.tool_calls:
                reply = None
                yield from _calls(line.tool_calls, line.timestamp.timestamp(), main, running)
            elif not (main and line.content):
                continue
            elif kind == "gemini":
                if isinstance(line.content, str):
                    reply = Replied(line.id, line.timestamp.timestamp(), line.content)
            elif texts := _texts(line.content):
                at = line.timestamp.timestamp()
                typed = ""
                for text in texts:
                    if text.startswith(_FROM_A_HOOK):
                        yield Attached(line.id, at, text)
                    else:
                        typed += text
                if typed and not typed.startswith(_NOT_PROMPTS):
                    prompt = Typed(line.id, at, typed.partition(_FILES_FOLLOW)[0])
        yield from filter(None, (prompt, reply, *running.values()))


def _texts(content: str | list[_Part | str] | _Part) -> list[str]:
    parts = content if isinstance(content, list) else [content]
    return [text for part in parts if (text := part if isinstance(part, str) else part.text)]


def _calls(calls: list[_Call], at: float, main: bool, running: dict[str, Ran]) -> Iterator[Deed]:
    for call in calls:
        given, has_ended = call.args or {}, call.status in _ENDS
        if call.name == "run_shell_command" and isinstance(command := given.get("command"), str):
            ran = running.pop(call.id, None) or Ran(call.id, at, command, str(given.get("dir_path") or ""), not main)
            if has_ended:
                ran.command = command  # The owner may have edited it at the prompt.
                yield _finished(ran, call)
            else:
                running[call.id] = ran
        elif (
            call.status == "success" and call.name in WRITING_TOOLS and isinstance(path := given.get("file_path"), str)
        ):
            yield Wrote(call.id, call.timestamp.timestamp() if call.timestamp else at, (plain_path(path),))
        elif has_ended:
            yield Used(call.id, at, call.name)


def _finished(ran: Ran, call: _Call) -> Ran:
    ran.ended_at, ran.output = call.timestamp.timestamp() if call.timestamp else ran.at, call.result
    start = start_of(call.result)
    if call.status != "success":
        ran.outcome = "denied" if _DENIED.search(start) else "failed" if call.status == "error" else "unfinished"
    elif failure := _FAILURE.search(end_of(call.result)):
        ran.outcome, ran.exit_code = "failed", int(failure[1]) if failure[1] else None
    elif b"Output: " in start:
        ran.outcome = "ok"
    else:
        ran.outcome = "background" if _IN_BACKGROUND.search(start) else "failed" if _CUT_SHORT.search(start) else "ok"
    return ran
