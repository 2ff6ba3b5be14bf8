"""Takes work back while no router runs. The command holds the router's lock, so the mail still has one writer."""

import contextlib
import os
import sqlite3

import msgspec

from ...config.errors import UserError
from ...config.paths import Paths
from ...config.team import TeamFile
from ..bus import messages as m
from ..process import locks
from ..storage import database
from ..storage.migrations import MAIL_MIGRATIONS
from .dispatcher import MailDispatcher


def take_back(paths: Paths, request: m.TakeBack) -> m.TakenBack | None:
    """None means that the lock is held by someone else."""
    if not os.path.exists(paths.mail_db):
        raise UserError(f"There is no {request.what} {request.id}.")
    try:
        os.makedirs(paths.locks, exist_ok=True)
        team = TeamFile(paths.team).current()  # The next `up` deals with whatever has changed in the config since.
        lock = locks.take(paths.lock("router"), wait=False)
    except BlockingIOError:
        return None
    except (OSError, msgspec.DecodeError) as error:
        raise UserError(f"Nothing was changed, since the team's state cannot be used: {error}.") from None
    try:
        connection = database.open_database(paths.mail_db, MAIL_MIGRATIONS, durable=True)
        with contextlib.closing(connection), connection:
            return MailDispatcher(connection, team).take_back(request)
    except sqlite3.Error as error:
        raise database.explain_error(paths.mail_db, error) from None
    finally:
        os.close(lock)
