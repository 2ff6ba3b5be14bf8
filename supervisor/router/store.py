"""The mail on disk. Callers wrap each request in one transaction.

A message keeps one row and one id for life. `holder` is whose mailbox it is in: its recipient's, or the lead's.
`claimed` stays set once a worker may have shown it to an engine, and such mail is repeated but never forwarded.
"""

import sqlite3
import time
from typing import NamedTuple

from ...config.names import INVIEW
from ...config.text import one_line
from ..bus.messages import Letter
from ..storage import database

BATCH = 200  # messages in one hook reply
BATCH_BYTES = 1 << 20
KEPT = 100_000  # delivered messages

MIGRATIONS = [
    database.EVENTS
    + """
    CREATE TABLE mail (
        id INTEGER PRIMARY KEY AUTOINCREMENT, key TEXT UNIQUE, kind TEXT NOT NULL, rank INTEGER NOT NULL,
        sender TEXT NOT NULL, recipient TEXT NOT NULL, holder TEXT NOT NULL,
        state TEXT NOT NULL, why TEXT NOT NULL, hops INTEGER NOT NULL, parked INTEGER NOT NULL,
        claimed INTEGER NOT NULL DEFAULT 0, accepted_at REAL NOT NULL, delivered_at REAL, text TEXT NOT NULL);
    CREATE INDEX mailbox ON mail (holder, parked, rank, id) WHERE delivered_at IS NULL;
    CREATE INDEX forwardable ON mail (holder, accepted_at)
        WHERE delivered_at IS NULL AND kind = 'mail' AND NOT claimed AND NOT parked AND holder = recipient;
    CREATE TABLE absences (agent TEXT PRIMARY KEY, since REAL NOT NULL, forwarded TEXT NOT NULL DEFAULT '');
    CREATE TABLE tasks (
        id INTEGER PRIMARY KEY, key TEXT UNIQUE, text TEXT NOT NULL, creator TEXT NOT NULL, assignee TEXT,
        state TEXT NOT NULL, result TEXT, created_at REAL NOT NULL, done_at REAL);
    """
]
_OPEN = "delivered_at IS NULL"
_FORWARDABLE = f"holder = ? AND {_OPEN} AND kind = 'mail' AND NOT claimed AND NOT parked AND holder = recipient"


class Parked(NamedTuple):
    id: int
    sender: str
    recipient: str


class MailStore:
    def __init__(self, connection: sqlite3.Connection) -> None:
        self._run = connection.execute
        self._connection = connection
        self.depth: dict[str, int] = {}  # undelivered messages by holder; counting them each time would be slow
        self.touched: set[str] = set()  # mailboxes changed since the caller last emptied this
        self.recount()

    def recount(self) -> None:
        """After a transaction has been rolled back."""
        query = f"SELECT holder, count(*) FROM mail WHERE {_OPEN} AND NOT parked GROUP BY holder"
        self.depth = {row[0]: row[1] for row in self._run(query)}
        self.touched |= set(self.depth)
        parked = self._run(f"SELECT id, sender, recipient FROM mail WHERE {_OPEN} AND parked")
        self.parked = [Parked(*row) for row in parked]

    def _move(self, holder: str, change: int) -> None:
        self.depth[holder] = self.depth.get(holder, 0) + change
        self.touched.add(holder)

    def last_id(self) -> int:
        return self._run("SELECT max(id) FROM mail").fetchone()[0] or 0

    def by_key(self, key: str) -> sqlite3.Row | None:
        return self._run("SELECT * FROM mail WHERE key = ?", (key,)).fetchone()

    def by_id(self, number: int) -> sqlite3.Row | None:
        return self._run("SELECT * FROM mail WHERE id = ?", (number,)).fetchone()

    def undelivered(self, holder: str, kind: str) -> sqlite3.Row | None:
        query = f"SELECT * FROM mail WHERE holder = ? AND {_OPEN} AND parked = 0 AND rank = 0 AND kind = ?"
        return self._run(query, (holder, kind)).fetchone()

    def add(
        self,
        key: str | None,
        kind: str,
        sender: str,
        to: str,
        text: str,
        hops: int = 0,
        parked: str | None = None,
        now: float | None = None,
    ) -> int:
        """`parked` is why the message is held back whatever its recipient's sight."""
        cursor = self._run(
            "INSERT INTO mail (key, kind, rank, sender, recipient, holder, state, why, hops, parked, accepted_at, text)"
            " VALUES (?, ?, ?, ?, ?, ?, 'held', ?, ?, ?, ?, ?)",
            (
                key,
                kind,
                kind in ("mail", "notice"),
                sender,
                to,
                to,
                parked or "",
                hops,
                bool(parked),
                now or time.time(),
                text,
            ),
        )
        number = cursor.lastrowid or 0
        if parked:
            self.parked.append(Parked(number, sender, to))
        else:
            self._move(to, 1)
        if number % 1000 == 0:
            self._run("DELETE FROM mail WHERE id <= ? AND delivered_at", (number - KEPT,))
        database.record(self._connection, to, "mail_accepted", f"Mail {number} from {sender}: {one_line(text, 80)}")
        return number

    def notify(self, to: str, text: str, key: str | None = None) -> None:
        """A notice from inview itself, at most once for a `key`. It is never forwarded."""
        if not (key and self.by_key(key)):
            self.add(key, "notice", INVIEW, to, text)

    def label(self, holder: str, state: str, why: str, since_id: int = 0) -> None:
        """Show why a mailbox waits. Forwarded mail keeps saying that it was forwarded."""
        scope = "id >= ? AND +holder = ?" if since_id else "+id >= ? AND holder = ?"  # + steers SQLite off an index
        self._run(
            f"UPDATE mail SET state = ?, why = ? WHERE {scope} AND {_OPEN} AND parked = 0 AND holder = recipient",
            (state, why, since_id, holder),
        )

    def waiting(self, holder: str) -> tuple[int, ...]:
        """Twice a batch, so that a worker that carries one still sees the next."""
        query = f"SELECT id FROM mail WHERE holder = ? AND {_OPEN} AND parked = 0 ORDER BY rank, id LIMIT ?"
        return tuple(row[0] for row in self._run(query, (holder, 2 * BATCH)))

    def claim(self, holder: str, skip: tuple[int, ...]) -> tuple[Letter, ...]:
        letters: list[Letter] = []
        size, skipped = 0, set(skip)
        for number in [number for number in self.waiting(holder) if number not in skipped][:BATCH]:
            row = self._run("SELECT * FROM mail WHERE id = ?", (number,)).fetchone()
            size += len(row["text"].encode())
            if letters and size > BATCH_BYTES:
                break
            self._run("UPDATE mail SET claimed = 1 WHERE id = ?", (number,))
            letters.append(
                Letter(number, row["sender"], row["text"], row["why"] if row["state"] == "forwarded" else None)
            )
        return tuple(letters)

    def deliver(self, holder: str, numbers: tuple[int, ...]) -> None:
        for number in numbers:
            done = self._run(
                "UPDATE mail SET delivered_at = ?, state = iif(holder = recipient, 'delivered', state),"
                f" why = iif(holder = recipient, '', why) WHERE id = ? AND +holder = ? AND claimed AND {_OPEN}",
                (time.time(), number, holder),
            )
            if done.rowcount:
                self._move(holder, -1)
                database.record(self._connection, holder, "mail_delivered", f"Mail {number} was delivered.")

    def has_forwardable(self, holder: str, before: float) -> bool:
        query = f"SELECT 1 FROM mail WHERE {_FORWARDABLE} AND accepted_at <= ? LIMIT 1"
        return bool(self._run(query, (holder, before)).fetchone())

    def forward(self, holder: str, lead: str, before: float, why: str) -> list[int]:
        query = f"UPDATE mail SET holder = ?, state = 'forwarded', why = ? WHERE {_FORWARDABLE} AND accepted_at <= ?"
        numbers = sorted(row[0] for row in self._run(f"{query} RETURNING id", (lead, why, holder, before)))
        for number in numbers:
            database.record(self._connection, holder, "mail_forwarded", f"Mail {number} went to {lead}: {why}.")
        self._move(holder, -len(numbers))
        self._move(lead, len(numbers))
        return numbers

    def release(self, number: int) -> bool:
        query = f"UPDATE mail SET parked = 0, hops = 0 WHERE id = ? AND parked AND {_OPEN}"
        released = bool(self._run(query, (number,)).rowcount)
        self.recount()
        return released
