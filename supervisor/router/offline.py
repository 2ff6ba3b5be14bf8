"""Carries out the owner's requests while no router runs.

The command holds the router's lock, so the mail still has one writer, and a router that is starting waits for it.
"""

import contextlib
import os
import sqlite3

import msgspec

from ...config.errors import UserError
from ...config.names import OWNER
from ...config.paths import Paths
from ...config.team import Team, TeamFile
from ..bus import messages as m
from ..process import locks
from ..storage import database
from ..storage.migrations import MAIL_MIGRATIONS
from .dispatcher import MailDispatcher

Request = m.Send | m.TaskOrder | m.TakeBack | m.MarkRead


def carry_out(paths: Paths, request: Request, configured: Team | None) -> m.Message | None:
    """`configured` is the team in the config now. None is returned if someone else holds the lock."""
    try:
        os.makedirs(paths.locks, exist_ok=True)
        lock = locks.take(paths.lock("router"), wait=False)
    except BlockingIOError:
        return None
    except OSError as error:
        raise _unusable(error) from None
    try:
        last_run = _last_run(paths)
        connection = database.open_database(paths.mail_db, MAIL_MIGRATIONS, durable=True)
        with contextlib.closing(connection), connection:
            if last_run:  # A removal that the router missed must not take new work for that name with it.
                MailDispatcher(connection, last_run, team_is_down=True).review()
            return _handle(MailDispatcher(connection, _both(paths, last_run, configured), team_is_down=True), request)
    except sqlite3.Error as error:
        raise database.explain_error(paths.mail_db, error) from None
    finally:
        os.close(lock)


def _handle(dispatcher: MailDispatcher, request: Request) -> m.Message:
    answer: m.Message = m.Done()
    match request:
        case m.Send():
            return dispatcher.accept(OWNER, request)
        case m.TaskOrder():
            answer = m.Done(dispatcher.carry_out_task_order(OWNER, request))
        case m.TakeBack():
            answer = dispatcher.take_back(request)
        case m.MarkRead(numbers):
            dispatcher.mail.mark_read(numbers)
    dispatcher.settle()
    return answer


def _last_run(paths: Paths) -> Team | None:
    try:
        return TeamFile(paths.team).current()
    except FileNotFoundError:
        return None
    except (OSError, msgspec.DecodeError) as error:
        raise _unusable(error) from None


def _both(paths: Paths, last_run: Team | None, configured: Team | None) -> Team:
    """An agent that has left the config is still counted, since it is the next `up` that removes it."""
    if last_run and configured:
        return msgspec.structs.replace(configured, agents=last_run.agents | configured.agents)
    return last_run or configured or Team(config="", state_dir=paths.state, agents={})


def _unusable(error: Exception) -> UserError:
    return UserError(f"Nothing was changed, since the team's state cannot be used: {error}.")
