"""OpenCode's history: its log says which sessions one process works on, and its database what happens in them."""

import contextlib
import os
import re
import sqlite3
from collections.abc import Iterator
from dataclasses import dataclass, field
from datetime import datetime
from pathlib import Path
from typing import Any

from .base import Json
from .facts import ApiError, Call, OwnerCommand, Prompted, Record, Responded, Spent, ToolRan, TurnEnded

ABORTED = "MessageAbortedError"
_LOG_CHUNK = 1 << 20
_OPENED = re.compile(rb"timestamp=(\S+) \S+ run=(\S+) message=(?:created id=(\w+)|loop session\.id=(\w+) step=0$)")
_RUN = re.compile(rb" run=(\S+) ")


class Database:
    def __init__(self, path: Path) -> None:
        self.path = path
        self._connection: sqlite3.Connection | None = None

    @contextlib.contextmanager
    def rows(self, query: str, *values: Any) -> Iterator[sqlite3.Cursor]:
        try:
            if not self._connection:
                self._connection = sqlite3.connect(f"{self.path.as_uri()}?mode=ro", uri=True, timeout=0)
            # An open cursor would keep OpenCode from folding its write-ahead log into the database.
            with contextlib.closing(self._connection.execute(query, values)) as cursor:
                yield cursor
        except sqlite3.Error as error:
            self.close()
            busy = getattr(error, "sqlite_errorcode", 0) & 0xFF == sqlite3.SQLITE_BUSY
            raise (BlockingIOError if busy else OSError)(str(error)) from error

    def close(self) -> None:
        if self._connection:
            self._connection.close()
        self._connection = None

    __del__ = close


@dataclass(frozen=True)
class Session:
    """A `TranscriptFeed`. The tables of messages are updated in place, but each change is also appended to `event`."""

    database: Database
    id: str
    is_subagent: bool

    def __str__(self) -> str:
        return f"{self.id} in {self.database.path}"

    def position_at(self, at: float) -> int:
        query = "SELECT seq FROM event WHERE aggregate_id = ? AND json_extract(data, '$.time') < ? ORDER BY seq DESC"
        with self.database.rows(f"{query} LIMIT 1", self.id, at * 1000) as rows:
            return next((number + 1 for (number,) in rows), 0)

    def entries(self, position: int, size: int) -> list[tuple[int, bytes]]:
        query = "SELECT seq + 1, CAST(data AS BLOB) FROM event WHERE aggregate_id = ? AND seq >= ? ORDER BY seq"
        entries = []
        with self.database.rows(query, self.id, position) as rows:
            while size > 0 and (row := rows.fetchone()):
                entries.append(row)
                size -= len(row[1])
        return entries


class Store:
    """The owner's databases. Each release channel has its own."""

    def __init__(self, data: Path, chosen: str | None) -> None:
        self._data, self._chosen = data, chosen
        self._databases: dict[Path, Database] = {}

    def find(self, session: str) -> Session | None:
        """Raises BlockingIOError when it is too early to say."""
        for path in [self._data / self._chosen] if self._chosen else sorted(self._data.glob("opencode*.db")):
            database = self._databases.setdefault(path, Database(path))
            try:
                with database.rows("SELECT parent_id FROM session WHERE id = ?", session) as rows:
                    if row := rows.fetchone():
                        return Session(database, session, is_subagent=bool(row[0]))
            except BlockingIOError:
                raise
            except OSError:
                continue
        return None


class Log:
    """All of the owner's OpenCodes write to it. Ours is the first from now on that names `marker`."""

    def __init__(self, path: Path, marker: str) -> None:
        self._path, self._marker = path, os.fsencode(marker)
        self._offset = path.stat().st_size if os.path.isfile(path) else 0
        self._run: bytes | None = None

    def opened(self) -> Iterator[tuple[float, str]]:
        """When our process created a session or began a turn in one, since the last call."""
        for line in self._lines():
            if not self._run and self._marker in line and (run := _RUN.search(line)):
                self._run = run[1]
            elif (found := _OPENED.match(line)) and found[2] == self._run:
                yield datetime.fromisoformat(found[1].decode()).timestamp(), (found[3] or found[4]).decode()

    def _lines(self) -> list[bytes]:
        if not os.path.isfile(self._path):
            return []
        with self._path.open("rb") as file:
            if file.seek(0, os.SEEK_END) < self._offset:
                self._offset = 0
            file.seek(self._offset)
            chunk = file.read(_LOG_CHUNK)
        *lines, partial = chunk.split(b"\n")
        self._offset += len(chunk) - len(partial) % _LOG_CHUNK  # A line that fills the chunk is skipped.
        return lines


@dataclass
class _Response:
    turn: str
    streaming: bool = False  # Without a model behind it, it holds a command of the owner's.
    responded: bool = False
    owner_command: bool = False
    ran: set[str] = field(default_factory=set)


class Events:
    """Translates events. Only a response seen unfinished counts, since forks and pruning write old ones again."""

    def __init__(self) -> None:
        self._open: dict[str, _Response] = {}
        self._latest = 0.0

    @property
    def owner_command(self) -> bool:
        return any(response.owner_command for response in self._open.values())

    def read(self, event: Json, main: bool) -> Iterator[Record]:
        if "part" in event:
            self._latest = event["time"] / 1000
            if response := self._open.get(event["part"]["messageID"]):
                yield from self._part(response, event["part"], self._latest, main)
        elif (message := event.get("info", {})).get("role") == "assistant":
            if "completed" not in message["time"]:
                yield from self._unfinished(message, main)
            elif (response := self._open.pop(message["id"], None)) and main:
                yield from _finished(response, message)

    def _unfinished(self, message: Json, main: bool) -> Iterator[Record]:
        at, tokens = message["time"]["created"] / 1000, message["tokens"]
        if message.get("finish"):  # It has no time of its own, and follows the response's last part.
            counts = tokens["input"], tokens["output"] + tokens["reasoning"], tokens["cache"]["read"]
            yield Spent(max(at, self._latest), message["id"], message["modelID"], *counts, tokens["cache"]["write"])
        elif message["id"] not in self._open:
            self._open[message["id"]] = _Response(message["parentID"])
            if main:
                yield Prompted(at, message["parentID"])

    def _part(self, response: _Response, part: Json, at: float, main: bool) -> Iterator[Record]:
        if part["type"] == "step-start":
            response.streaming = True
        elif not response.streaming:
            if part.get("tool") == "bash" and main and not response.owner_command:
                response.owner_command = True
                yield OwnerCommand(at, True)
        else:
            if main and not response.responded:
                response.responded = True
                yield Responded(at, response.turn)
            if _ran_here(part) and part["id"] not in response.ran:
                response.ran.add(part["id"])
                yield ToolRan(at, Call(part["callID"], part["tool"], part["state"]["input"]))


def _ran_here(part: Json) -> bool:
    """A tool that the provider runs has no hook."""
    completed = part["type"] == "tool" and part["state"]["status"] == "completed"
    return completed and not part.get("metadata", {}).get("providerExecuted")


def _finished(response: _Response, message: Json) -> Iterator[Record]:
    at, error = message["time"]["completed"] / 1000, message.get("error")
    if response.owner_command:
        yield OwnerCommand(at, False)
    if not error:
        if message.get("finish") not in ("tool-calls", "unknown"):
            yield TurnEnded(at, "done")
    elif error["name"] == ABORTED:
        yield TurnEnded(at, "interrupted")
    else:
        details = error.get("data", {})
        limit, wait = details.get("statusCode") == 429, details.get("responseHeaders", {}).get("retry-after", "")
        resets_at = at + int(wait) if limit and wait.isdecimal() else None
        yield ApiError(at, details.get("message") or error["name"], limit, resets_at)
        yield TurnEnded(at, "failed")
