"""The read-only queries. They work whether or not the team is running. A `last` of -1 means all."""

import json
from collections.abc import Sequence

from ...config.paths import Paths
from . import database
from .records import CardRecord, EventCursor, EventRecord, InboxRecord, MailRecord, TaskRecord, UnreadRecord

_MAIL_COLUMNS = """
    id, sender AS "from", recipient AS "to", text, state, why, kind,
    iif(state = 'forwarded', holder, NULL) AS forwarded_to, accepted_at, delivered_at"""
_UNREAD = "delivered_at IS NULL AND state != 'cancelled'"


def cards(paths: Paths) -> list[CardRecord]:
    rows = database.read(paths.sight_db, "SELECT * FROM cards ORDER BY id")
    # A file that no newer watchdog has opened yet has no causes.
    return [
        row | {key: bool(row[key]) for key in ("dismissed", "restarted")} | {"cause": row.get("cause")} for row in rows
    ]


def mail(paths: Paths, name: str | None, last: int) -> list[MailRecord]:
    query = f"""
        SELECT {_MAIL_COLUMNS}
        FROM mail WHERE ?1 IS NULL OR ?1 IN (sender, recipient, holder) ORDER BY id DESC LIMIT ?2"""
    return database.read(paths.mail_db, query, name, last)[::-1]


def one_mail(paths: Paths, number: int) -> MailRecord | None:
    return next(iter(database.read(paths.mail_db, f"SELECT {_MAIL_COLUMNS} FROM mail WHERE id = ?", number)), None)


def was_claimed(paths: Paths, number: int) -> bool:
    return bool(database.read(paths.mail_db, "SELECT 1 FROM mail WHERE id = ? AND claimed", number))


def has_mail_coming(paths: Paths, name: str) -> bool:
    """Mail that is held for its hop count waits for the owner, so it does not count."""
    query = f"SELECT 1 FROM mail WHERE holder = ? AND parked = 0 AND {_UNREAD} LIMIT 1"
    return bool(database.read(paths.mail_db, query, name))


def mail_given_to(paths: Paths, name: str, since: float) -> list[MailRecord]:
    """What was delivered to an agent since this time, and what it holds that is not delivered."""
    query = f"SELECT {_MAIL_COLUMNS} FROM mail WHERE holder = ?1 AND coalesce(delivered_at, ?2) >= ?2 ORDER BY id"
    return database.read(paths.mail_db, query, name, since)


def inbox(paths: Paths, unread_only: bool, last: int) -> list[InboxRecord]:
    query = f"""
        SELECT {_MAIL_COLUMNS}, iif(kind = 'report', CAST(replace(key, 'report:', '') AS INTEGER), NULL) AS task
        FROM mail WHERE holder = 'owner' AND {_UNREAD if unread_only else "TRUE"} ORDER BY id DESC LIMIT ?"""
    rows = database.read(paths.mail_db, query, last)
    return [row | {"read": row["delivered_at"] is not None} for row in reversed(rows)]


def unread(paths: Paths) -> list[UnreadRecord]:
    query = f"""
        SELECT id, accepted_at, sender, kind = 'report' AS is_report
        FROM mail WHERE holder = 'owner' AND {_UNREAD} ORDER BY id"""
    return database.read(paths.mail_db, query)


def start_of_mail(paths: Paths, number: int, characters: int) -> str:
    """It is cut as bytes, since SQLite's text functions stop at a NUL."""
    query = "SELECT substr(CAST(text AS BLOB), 1, ?) AS start FROM mail WHERE id = ?"
    rows = database.read(paths.mail_db, query, 4 * characters, number)
    return rows[0]["start"].decode(errors="ignore")[:characters] if rows else ""


def has_answered_owner(
    paths: Paths, agent: str, replies: Sequence[int], done: Sequence[int], assigned: Sequence[int]
) -> bool:
    """Whether any of the mail that an agent sent, or of the tasks that it reported on or assigned, is the owner's."""
    query = """
        SELECT 1 FROM mail WHERE id IN (SELECT value FROM json_each(?2)) AND holder = 'owner' AND sender = ?1
        UNION ALL
        SELECT 1 FROM mail WHERE key IN (SELECT 'report:' || value FROM json_each(?3)) AND sender = ?1
        UNION ALL
        SELECT 1 FROM mail JOIN tasks ON tasks.id = mail.task
        WHERE mail.task IN (SELECT value FROM json_each(?4)) AND creator = 'owner' AND sender = ?1"""
    return bool(database.read(paths.mail_db, query, agent, *map(json.dumps, (replies, done, assigned))))


def tasks(paths: Paths) -> list[TaskRecord]:
    query = """
        SELECT id, text, creator, assignee, state, result, created_at, done_at
        FROM tasks WHERE state != 'removed' ORDER BY id"""
    return database.read(paths.mail_db, query)


def work_left(paths: Paths, since: float) -> list[str]:
    query = "SELECT text FROM events WHERE kind = 'work_left' AND at >= ? ORDER BY id"
    return [row["text"] for row in database.read(paths.mail_db, query, since)]


def verdicts(paths: Paths, name: str) -> list[EventRecord]:
    query = "SELECT at, agent, kind, text FROM events WHERE kind = 'sight' AND agent = ? ORDER BY id"
    return database.read(paths.sight_db, query, name)


def events(paths: Paths, cursor: EventCursor, last: int) -> list[EventRecord]:
    """The history in both files after `cursor`, which is moved to its end."""
    found: list[EventRecord] = []
    for path in (paths.sight_db, paths.mail_db):
        query = "SELECT * FROM events WHERE id > ? ORDER BY id DESC LIMIT ?"
        for row in reversed(database.read(path, query, cursor.get(path, 0), last)):
            cursor[path] = row.pop("id")
            found.append(row)
    found.sort(key=lambda event: event["at"])
    return found[-last:] if last > 0 else found
