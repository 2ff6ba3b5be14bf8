"""Reads OpenCode's SQLite databases, which all of the owner's OpenCodes share. Nothing here writes or waits."""

import contextlib
import sqlite3
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from ..facts import Setup


def data_folder(setup: Setup) -> Path:
    home = Path(setup.env.get("HOME") or Path.home())
    return Path(setup.agent.cwd, setup.env.get("XDG_DATA_HOME") or home / ".local/share", "opencode")


class Database:
    def __init__(self, path: Path, timeout: float = 0, is_at_rest: bool = False) -> None:
        """A worker gives no `timeout`. One that `is_at_rest` is read with no lock."""
        self.path, self._timeout, self._is_at_rest = path, timeout, is_at_rest
        self._connection: sqlite3.Connection | None = None

    @contextlib.contextmanager
    def rows(self, query: str, *values: Any) -> Iterator[sqlite3.Cursor]:
        """Raises BlockingIOError when the database is busy, and OSError when it cannot be read."""
        try:
            if not self._connection:
                # The launch opens it in a thread, and the worker's loop uses it once that thread has finished.
                uri = f"{self.path.as_uri()}?mode=ro&immutable={self._is_at_rest:d}"
                self._connection = sqlite3.connect(uri, uri=True, timeout=self._timeout, check_same_thread=False)
            # An open cursor would keep OpenCode from folding its write-ahead log into the database.
            with contextlib.closing(self._connection.execute(query, values)) as cursor:
                yield cursor
        except sqlite3.Error as error:
            self.close()
            if getattr(error, "sqlite_errorcode", 0) & 0xFF == sqlite3.SQLITE_BUSY:
                raise BlockingIOError(str(error)) from error
            raise OSError(str(error)) from error

    def close(self) -> None:
        if self._connection:
            self._connection.close()
        self._connection = None

    __del__ = close


@dataclass(frozen=True)
class SessionFeed:
    """A `TranscriptFeed`. The tables of messages are updated in place, but each change is also appended to `event`."""

    database: Database
    id: str
    is_subagent: bool

    def __str__(self) -> str:
        return f"{self.id} in {self.database.path}"

    def folder(self) -> str | None:
        """Where OpenCode runs it. Raises BlockingIOError when the database is busy."""
        try:
            with self.database.rows("SELECT directory FROM session WHERE id = ?", self.id) as rows:
                return next((folder for (folder,) in rows), None)
        except BlockingIOError:
            raise
        except OSError:
            return None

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


class Databases:
    """Each release channel has a database of its own, unless `OPENCODE_DB` names one."""

    def __init__(self, setup: Setup) -> None:
        self._setup = setup
        self._opened: dict[Path, Database] = {}

    def find_session(self, session: str) -> SessionFeed | None:
        """Raises BlockingIOError when a database is too busy to say."""
        for path in self._paths():
            database = self._opened.setdefault(path, Database(path))
            try:
                with database.rows("SELECT parent_id FROM session WHERE id = ?", session) as rows:
                    if row := rows.fetchone():
                        return SessionFeed(database, session, is_subagent=bool(row[0]))
            except BlockingIOError:
                raise
            except OSError:  # OpenCode may not have made its tables yet.
                continue
        return None

    def _paths(self) -> list[Path]:
        folder, named = data_folder(self._setup), self._setup.env.get("OPENCODE_DB")
        return [folder / named] if named else sorted(folder.glob("opencode*.db"))
