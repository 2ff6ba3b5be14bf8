"""Brings back a database whose file was deleted while its writer had it open."""

import contextlib
import logging
import os
import sqlite3

from .database import check_pages

log = logging.getLogger(__name__)


def close_and_rescue(database: sqlite3.Connection, path: str) -> None:
    """The open connection can still read all of it. The supervisor has made the folder again by now."""
    if os.path.exists(path):
        database.close()
        return
    try:
        with contextlib.closing(database):
            check_pages(database)  # The owner is told to move a damaged file away, so it must not come back.
            with contextlib.closing(sqlite3.connect(draft := f"{path}.new")) as copy:
                database.backup(copy)
        for stale in (f"{path}-wal", f"{path}-shm"):
            with contextlib.suppress(FileNotFoundError):
                os.unlink(stale)
        os.replace(draft, path)
    except (OSError, sqlite3.Error) as error:
        log.warning("%s has gone, and could not be written again: %s", path, error)
