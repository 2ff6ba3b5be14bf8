"""Reads OpenCode's tables of messages and their parts for `inview recap`. A fork copies both, with their times."""

import contextlib
import os
from collections.abc import Iterator
from pathlib import Path
from typing import Any, TypedDict

import msgspec
from msgspec import Raw, Struct

from ..common.recap_calls import files_written
from ..common.recap_lines import mended
from ..deeds import Attached, Deed, Ran, Replied, Typed, Used, Wrote
from ..interface import RecapReader
from .database import Database
from .tools import written

_SESSIONS = """
    WITH RECURSIVE family(id) AS (
        SELECT id FROM session WHERE id = ? UNION SELECT session.id FROM session JOIN family ON parent_id = family.id)
    SELECT id, directory FROM session JOIN family USING (id)"""
_MESSAGES = """
    SELECT CAST(data AS BLOB),
        (SELECT CAST(group_concat(data, '\n') AS BLOB) FROM part WHERE message_id = message.id)
    FROM message WHERE session_id = ? AND max(time_created, time_updated) >= ? ORDER BY time_created, id"""
_LOCK_TIMEOUT = 2.0


class _Times(Struct, gc=False):
    created: int = 0
    start: float = 0
    end: float = 0


class _Message(Struct, gc=False):
    role: str
    time: _Times
    mode: str = ""


class _Input(TypedDict, total=False):
    command: Any
    workdir: Any
    filePath: Any
    patchText: Any


class _Metadata(Struct, gc=False):
    exit: Any = 0


class _State(Struct, gc=False):
    status: str
    input: _Input | None = None
    output: Raw = Raw()
    error: str = ""
    metadata: _Metadata | None = None
    time: _Times | None = None


class _Part(Struct, gc=False):
    type: str
    text: str = ""
    synthetic: bool = False  # It is for the model alone.
    ignored: bool = False  # It is for the screen alone.
    time: _Times | None = None
    tool: str = ""
    call_id: str = msgspec.field(default="", name="callID")
    state: _State | None = None


_MESSAGE, _PART = msgspec.json.Decoder(_Message), msgspec.json.Decoder(_Part)


class OpenCodeRecapReader(RecapReader):
    def read(self, transcript: str) -> Iterator[Deed]:
        path = Path(transcript.partition(" in ")[2])
        path.stat()
        # Reading a database that nobody has open would otherwise leave two files beside it.
        database = Database(path, _LOCK_TIMEOUT, is_at_rest=not os.path.exists(f"{path}-wal"))
        with contextlib.closing(database):
            with database.rows(_SESSIONS, self.conversation) as rows:
                sessions = dict(rows.fetchall())
            if not sessions:
                raise FileNotFoundError(transcript)
            for session, folder in sessions.items():
                with database.rows(_MESSAGES, session, self.since * 1000) as rows:
                    for message, parts in rows:
                        yield from self._read_message(message, parts or b"", folder, session == self.conversation)

    def _read_message(self, data: bytes, lines: bytes, folder: str, main: bool) -> list[Deed]:
        try:
            message, parts = _MESSAGE.decode(data), _PART.decode_lines(lines)
        except (ValueError, TypeError, RecursionError):
            if not (message := self._decode_alone(data or b"", _MESSAGE)):
                return []
            parts = [part for line in lines.splitlines() if (part := self._decode_alone(line, _PART))]
        key, at = f"{message.role} {message.time.created}", message.time.created / 1000
        if message.role == "user":
            return _prompt(key, at, parts) if main else []
        calls, said, has_step = [], [], False
        for part in parts:
            if part.state:
                calls.append(_call(part, part.state, key, at, folder, main))
            elif part.type == "step-start":
                has_step = True
            elif part.type == "text" and part.text:
                said.append(part)
        if not has_step or message.mode == "compaction":  # The owner's own `!` command has no step of the model's.
            return []
        if calls or not (main and said):
            return calls
        ended_at = said[-1].time.end / 1000 if said[-1].time else 0
        return [Replied(key, ended_at or at, "\n\n".join(part.text for part in said))]

    def _decode_alone(self, data: bytes, decoder: "msgspec.json.Decoder[Any]") -> Any:
        try:
            return decoder.decode(mended(data))
        except (ValueError, RecursionError):
            self.unread += 1
            return None


def _prompt(key: str, at: float, parts: list[_Part]) -> list[Deed]:
    texts = [part for part in parts if part.type == "text" and part.text and not part.ignored]
    deeds: list[Deed] = [Attached(key, at, part.text) for part in texts if part.synthetic]
    if typed := [part.text for part in texts if not part.synthetic]:
        deeds.append(Typed(key, at, "\n".join(typed)))
    return deeds


def _call(part: _Part, state: _State, response: str, asked_at: float, folder: str, main: bool) -> Deed:
    given, times = state.input or {}, state.time or _Times()
    at = times.start / 1000 or asked_at
    key = response + part.call_id  # Some providers number each response's calls from zero.
    if part.tool == "bash" and isinstance(command := given.get("command"), str):
        # It may note the start again with each piece of output, so the response's own time is the safe one.
        cwd = os.path.join(folder, str(given["workdir"])) if "workdir" in given else folder
        ran = Ran(key, asked_at, command, cwd, not main)
        ran.ended_at, ran.output = times.end / 1000 or None, state.output
        if state.status == "completed":
            code = state.metadata.exit if state.metadata else 0  # It is null after a timeout or Esc.
            ran.outcome, ran.exit_code = (
                "ok" if code == 0 else "failed",
                code if isinstance(code, int) and code else None,
            )
        elif state.status == "error" and "aborted" not in state.error:
            ran.outcome = "failed" if "invalid arguments" in state.error else "denied"
        return ran
    if state.status == "completed" and (paths := files_written(written, part.tool, given)):
        return Wrote(key, at, paths, folder)
    return Used(key, at, part.tool)
