"""The read-only queries. They work whether or not the team is running. A `last` of -1 means all."""

from ...config.paths import Paths
from . import database
from .records import CardRecord, EventCursor, EventRecord, InboxRecord, MailRecord, TaskRecord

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


def inbox(paths: Paths, unread_only: bool, last: int) -> list[InboxRecord]:
    query = f"""
        SELECT {_MAIL_COLUMNS}, iif(kind = 'report', CAST(replace(key, 'report:', '') AS INTEGER), NULL) AS task
        FROM mail WHERE holder = 'owner' AND {_UNREAD if unread_only else "TRUE"} ORDER BY id DESC LIMIT ?"""
    rows = database.read(paths.mail_db, query, last)
    return [row | {"read": row["delivered_at"] is not None} for row in reversed(rows)]


def tasks(paths: Paths) -> list[TaskRecord]:
    query = """
        SELECT id, text, creator, assignee, state, result, created_at, done_at
        FROM tasks WHERE state != 'removed' ORDER BY id"""
    return database.read(paths.mail_db, query)


def work_left(paths: Paths, since: float) -> list[str]:
    query = "SELECT text FROM events WHERE kind = 'work_left' AND at >= ? ORDER BY id"
    return [row["text"] for row in database.read(paths.mail_db, query, since)]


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
