"""Reads Copilot's event log for `inview recap`. A fork copies the log, with each record's id."""

from collections.abc import Iterable, Iterator
from datetime import datetime
from functools import partial
from pathlib import Path
from typing import Any, TypedDict

from msgspec import Raw, Struct

from ..common.recap_calls import OpenCalls, files_written, wrote_if
from ..common.recap_lines import LineRecapReader, end_of
from ..deeds import Attached, Deed, Ran, Replied, Typed, Used, Wrote
from .tools import known_access

_ACCESS = partial(known_access, cwd="/")  # The folder matters only to what a call may read.


class _Arguments(TypedDict, total=False):
    command: Any
    path: Any
    operation: Any
    file: Any


class _Request(Struct, gc=False):
    pass


class _Result(Struct, gc=False):
    content: Raw = Raw()
    kind: str = ""  # the owner's answer to a request for permission


class _Shell(Struct, gc=False, rename="camel"):
    exit_code: int | None = None


class _Error(Struct, gc=False):
    code: Any = None


class _Context(Struct, gc=False):
    cwd: str = ""


class _Data(Struct, gc=False, rename="camel"):
    content: str | None = None
    transformed_content: str | None = None  # the prompt with all that was added to it
    source: Any = None
    model: Any = None
    tool_requests: list[_Request] | None = None
    tool_call_id: str = ""
    tool_name: str = ""
    arguments: _Arguments | str | None = None
    turn_id: Any = None
    success: bool | None = None
    result: _Result | str | None = None
    shell_execution: _Shell | None = None
    error: _Error | str | None = None
    context: _Context | str | None = None
    cwd: str | None = None


class _Line(Struct, gc=False, rename="camel"):
    type: str
    id: str
    timestamp: datetime
    data: _Data
    agent_id: Any = None  # It is there only in a subagent's records.


class CopilotRecapReader(LineRecapReader[_Line]):
    line_type = _Line
    kinds = ("user.message", "assistant.message", "tool.execution_start", "tool.execution_complete")

    def find(self, noted: Path) -> Path | None:
        return None

    def translate(self, lines: Iterable[_Line], main: bool) -> Iterator[Deed]:
        calls, cwd = OpenCalls(), ""
        for line in lines:
            data = line.data
            match line.type:
                case "hook.start" | "hook.end":
                    pass  # These are most of the log.
                case "tool.execution_start" if data.turn_id is not None:  # The engine's own calls have no turn.
                    if used := _open_call(line, cwd, calls):
                        yield used
                case "tool.execution_complete":
                    if isinstance(call := calls.pop(data.tool_call_id, None), Ran):
                        yield _finished(call, data, line.timestamp.timestamp())
                    elif call:
                        yield wrote_if(bool(data.success), *call)
                case "permission.completed" if isinstance(data.result, _Result):
                    call = calls.get(data.tool_call_id)
                    if isinstance(call, Ran) and data.result.kind.startswith(("denied", "cancelled")):
                        call.outcome = "denied"
                case "assistant.message" if data.content and data.model and not (data.tool_requests or line.agent_id):
                    yield Replied(line.id, line.timestamp.timestamp(), data.content)
                case "user.message" if line.agent_id is None:
                    at = line.timestamp.timestamp()
                    if data.content and data.source in (None, "user"):
                        yield Typed(line.id, at, data.content)
                    if data.transformed_content:
                        yield Attached(line.id, at, data.transformed_content)
                case "session.start" | "session.resume" if isinstance(data.context, _Context):
                    cwd = data.context.cwd
                case "session.context_changed":
                    cwd = data.cwd or cwd
        yield from calls.give_up()


def _open_call(line: _Line, cwd: str, calls: OpenCalls) -> Used | None:
    """Returns the call if its result does not matter."""
    data, at = line.data, line.timestamp.timestamp()
    given = data.arguments
    if data.tool_name == "bash" and isinstance(given, dict) and isinstance(command := given.get("command"), str):
        calls[data.tool_call_id] = Ran(line.id, at, command, cwd, line.agent_id is not None)
    elif paths := files_written(_ACCESS, data.tool_name, given):
        calls[data.tool_call_id] = Wrote(line.id, at, paths, cwd), data.tool_name
    else:
        return Used(line.id, at, data.tool_name)
    return None


def _finished(ran: Ran, data: _Data, at: float) -> Ran:
    ran.ended_at = at
    output = ran.output = data.result.content if isinstance(data.result, _Result) else Raw()
    if not data.success:
        is_denied = isinstance(data.error, _Error) and data.error.code in ("denied", "rejected")
        ran.outcome = "denied" if is_denied or ran.outcome == "denied" else "failed"
    elif data.shell_execution and data.shell_execution.exit_code is not None:
        ran.exit_code = data.shell_execution.exit_code or None
        ran.outcome = "failed" if ran.exit_code else "ok"
    else:
        ran.outcome = "ok" if b"exit code 0>" in end_of(output) else "background"
    return ran
