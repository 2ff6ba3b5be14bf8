"""Opens, checks and reads the SQLite files.

Each has one writer, so a frozen router can never hold a lock against the watchdog.
"""

import contextlib
import os
import sqlite3
import time
from collections.abc import Iterator, Sequence
from typing import Any
from urllib.parse import quote

from ...config.errors import UserError

MAX_EVENTS = 50_000  # Each file keeps this many, and drops the oldest.


def explain_error(path: str, error: sqlite3.Error) -> UserError:
    if getattr(error, "sqlite_errorcode", 0) & 0xFF in (sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB):
        return UserError(
            f"{path} is damaged ({error}). inview has not changed it. Restore it from a backup, rescue it with "
            "`sqlite3 FILE .recover`, or move it away to start empty."
        )
    return UserError(f"{path} cannot be used: {error}.")


def open_database(path: str, migrations: Sequence[str], durable: bool = False) -> sqlite3.Connection:
    """Open for writing, after running the migrations that this file has not had."""
    try:
        database = sqlite3.connect(path)
        database.row_factory = sqlite3.Row
        version = _version(database, path, migrations)
        database.execute("PRAGMA fullfsync = ON")  # On macOS, a plain fsync stops at the drive's cache.
        database.execute("PRAGMA journal_mode = WAL")
        database.execute(f"PRAGMA synchronous = {'FULL' if durable else 'NORMAL'}")
        for number, script in enumerate(migrations[version:], version + 1):
            database.executescript(f"BEGIN; {script} PRAGMA user_version = {number}; COMMIT;")
    except sqlite3.Error as error:
        raise explain_error(path, error) from None
    return database


def _version(database: sqlite3.Connection, path: str, migrations: Sequence[str]) -> int:
    (version,) = database.execute("PRAGMA user_version").fetchone()
    if version > len(migrations):
        raise UserError(f"{path} was written by a newer inview. Upgrade inview to open it.")
    return version


def check(path: str, migrations: Sequence[str]) -> None:
    """Raise if the file is damaged or too new, without changing it."""
    with _reading(path) as database:
        if not database:
            return
        _version(database, path, migrations)
        check_pages(database)


def check_pages(database: sqlite3.Connection) -> None:
    """Raises sqlite3.Error if it is damaged."""
    if (verdict := database.execute("PRAGMA quick_check(1)").fetchone()[0]) != "ok":
        error = sqlite3.DatabaseError(verdict.splitlines()[-1])
        error.sqlite_errorcode = sqlite3.SQLITE_CORRUPT
        raise error


def read(path: str, query: str, *parameters: Any) -> list[Any]:
    """Each row as a dict. A file that has not been made yet has none."""
    with _reading(path) as database:
        if not database or not database.execute("PRAGMA user_version").fetchone()[0]:
            return []
        cursor = database.execute(query, parameters)
        columns = [column[0] for column in cursor.description]
        return [dict(zip(columns, row, strict=True)) for row in cursor]


@contextlib.contextmanager
def _reading(path: str) -> Iterator[sqlite3.Connection | None]:
    if not os.path.exists(path):
        yield None
        return
    try:
        with contextlib.closing(sqlite3.connect(f"file:{quote(path)}?mode=ro", uri=True)) as database:
            yield database
    except sqlite3.Error as error:
        raise explain_error(path, error) from None


def record_event(database: sqlite3.Connection, agent: str | None, kind: str, text: str) -> None:
    """Add to the history, within the caller's transaction."""
    query = "INSERT INTO events (at, agent, kind, text) VALUES (?, ?, ?, ?)"
    number = database.execute(query, (time.time(), agent, kind, text)).lastrowid or 0
    if number % 1000 == 0:
        database.execute("DELETE FROM events WHERE id <= ?", (number - MAX_EVENTS,))
