"""OpenCode runs a session in the folder that it has stored for it, wherever it is started, and even if that is gone."""

import contextlib
import os
import sqlite3

from ....config.errors import UserError
from ..facts import Setup
from .database import SessionFeed

# `path` is relative to the top of the repository, or to / where there is none.
_MOVE = """
    UPDATE session SET directory = :new, path = CASE WHEN '/' || path = directory THEN ltrim(:new, '/') ELSE path END
    WHERE :id IN (id, parent_id) AND directory = :old
"""
_LOCK_TIMEOUT = 10.0


def bring_along(setup: Setup, session: SessionFeed, last_folder: str | None) -> bool:
    """Follow a project that has been renamed. `last_folder` is the one that the agent had when it last started.

    Returns False if the session belongs to a folder that still exists and is no longer the agent's. That folder may
    be the original of a copied project, whose own agent is in the same session.
    """
    if (stored := session.folder()) is None:
        return True
    wanted = os.path.realpath(setup.folder or setup.agent.cwd)
    if (
        last_folder
        and os.path.isdir(last_folder)
        and os.path.realpath(last_folder) != os.path.realpath(setup.agent.cwd)
    ):
        return os.path.realpath(stored) == wanted
    if _is_gone(stored) and os.path.isdir(wanted):
        _move(session, stored, wanted)
        if session.id == setup.agent.resume and stored != last_folder and not setup.folder:
            setup.report(f"The conversation in `resume` worked in {stored}, which is gone. It now works in {wanted}.")
    return True


def _is_gone(folder: str) -> bool:
    """One that cannot be reached just now, as on a network disk, may still be there."""
    try:
        os.stat(folder)
    except OSError as error:
        return isinstance(error, FileNotFoundError | NotADirectoryError)
    return False


def _move(session: SessionFeed, old: str, new: str) -> None:
    """This is the change that OpenCode's own `/move` makes, which only a running OpenCode offers."""
    try:
        with contextlib.closing(sqlite3.connect(session.database.path, timeout=_LOCK_TIMEOUT)) as database, database:
            database.execute(_MOVE, {"id": session.id, "old": old, "new": new})
    except sqlite3.Error as error:
        raise UserError(f"its conversation is in {old}, which is gone, and could not be moved: {error}") from error
