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

BATCH = 200  # One hook reply carries at most this many messages.
BATCH_BYTES = 1 << 20
MAX_DELIVERED = 100_000  # Older delivered mail is deleted.

_OPEN = "delivered_at IS NULL"
_OLD_ENOUGH = "abs(? - accepted_at) >= ?"  # Mail seems to be from the future after the clock has been set back.
_FORWARDABLE = f"holder = ? AND {_OPEN} AND kind = 'mail' AND NOT claimed AND NOT parked AND holder = recipient"


class ParkedMail(NamedTuple):
    """Mail that is held for its hop count until the owner releases it."""

    id: int
    sender: str
    recipient: str


class MailStore:
    def __init__(self, connection: sqlite3.Connection) -> None:
        self._execute = connection.execute
        self._connection = connection
        self.depth: dict[str, int] = {}  # Undelivered mail by holder, since counting it each time is slow.
        self._changed: set[str] = set()
        self.recount()

    def recount(self) -> None:
        """Bring the counts in memory in line with the disk, as after a transaction has been rolled back."""
        query = f"SELECT holder, count(*) FROM mail WHERE {_OPEN} AND NOT parked GROUP BY holder"
        self.depth = {row[0]: row[1] for row in self._execute(query)}
        self._changed |= set(self.depth)
        parked = self._execute(f"SELECT id, sender, recipient FROM mail WHERE {_OPEN} AND parked")
        self.parked = [ParkedMail(*row) for row in parked]

    def _change_depth(self, holder: str, change: int) -> None:
        self.depth[holder] = self.depth.get(holder, 0) + change
        self.mark_changed(holder)

    @property
    def changed(self) -> list[str]:
        """The mailboxes that have changed since the last `take_changed`."""
        return list(self._changed)

    def mark_changed(self, holder: str) -> None:
        self._changed.add(holder)

    def take_changed(self) -> set[str]:
        changed, self._changed = self._changed, set()
        return changed

    def last_id(self) -> int:
        return self._execute("SELECT max(id) FROM mail").fetchone()[0] or 0

    def by_key(self, key: str) -> sqlite3.Row | None:
        return self._execute("SELECT * FROM mail WHERE key = ?", (key,)).fetchone()

    def by_id(self, number: int) -> sqlite3.Row | None:
        return self._execute("SELECT * FROM mail WHERE id = ?", (number,)).fetchone()

    def undelivered(self, holder: str, kind: str) -> sqlite3.Row | None:
        query = f"SELECT * FROM mail WHERE holder = ? AND {_OPEN} AND parked = 0 AND rank = 0 AND kind = ?"
        return self._execute(query, (holder, kind)).fetchone()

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
        cursor = self._execute(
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
            self.parked.append(ParkedMail(number, sender, to))
        else:
            self._change_depth(to, 1)
        if number % 1000 == 0:
            self._execute("DELETE FROM mail WHERE id <= ? AND delivered_at", (number - MAX_DELIVERED,))
        database.record_event(
            self._connection, to, "mail_accepted", f"Mail {number} from {sender}: {one_line(text, 80)}"
        )
        return number

    def notify(self, to: str, text: str, key: str | None = None) -> None:
        """A notice from inview itself, at most once for a `key`. It is never forwarded."""
        if not (key and self.by_key(key)):
            self.add(key, "notice", INVIEW, to, text)

    def label(self, holder: str, state: str, why: str, since_id: int = 0) -> None:
        """Store why a mailbox waits, for `inview mail` to show. Forwarded mail keeps its own label."""
        # The + keeps SQLite from using the index on that column.
        scope = "id >= ? AND +holder = ?" if since_id else "+id >= ? AND holder = ?"
        self._execute(
            f"UPDATE mail SET state = ?, why = ? WHERE {scope} AND {_OPEN} AND parked = 0 AND holder = recipient",
            (state, why, since_id, holder),
        )

    def waiting(self, holder: str) -> tuple[int, ...]:
        """The ids of up to two batches, so that a worker that carries one still sees the next."""
        query = f"SELECT id FROM mail WHERE holder = ? AND {_OPEN} AND parked = 0 ORDER BY rank, id LIMIT ?"
        return tuple(row[0] for row in self._execute(query, (holder, 2 * BATCH)))

    def claim(self, holder: str, skip: tuple[int, ...]) -> tuple[Letter, ...]:
        letters: list[Letter] = []
        size, skipped = 0, set(skip)
        for number in [number for number in self.waiting(holder) if number not in skipped][:BATCH]:
            row = self._execute("SELECT * FROM mail WHERE id = ?", (number,)).fetchone()
            size += len(row["text"].encode())
            if letters and size > BATCH_BYTES:
                break
            self._execute("UPDATE mail SET claimed = 1 WHERE id = ?", (number,))
            letters.append(
                Letter(number, row["sender"], row["text"], row["why"] if row["state"] == "forwarded" else None)
            )
        return tuple(letters)

    def deliver(self, holder: str, numbers: tuple[int, ...]) -> None:
        for number in numbers:
            done = self._execute(
                "UPDATE mail SET delivered_at = ?, state = iif(holder = recipient, 'delivered', state),"
                f" why = iif(holder = recipient, '', why) WHERE id = ? AND +holder = ? AND claimed AND {_OPEN}",
                (time.time(), number, holder),
            )
            if done.rowcount:
                self._change_depth(holder, -1)
                database.record_event(self._connection, holder, "mail_delivered", f"Mail {number} was delivered.")

    def has_forwardable(self, holder: str, now: float, age: float) -> bool:
        query = f"SELECT 1 FROM mail WHERE {_FORWARDABLE} AND {_OLD_ENOUGH} LIMIT 1"
        return bool(self._execute(query, (holder, now, age)).fetchone())

    def forward(self, holder: str, lead: str, now: float, age: float, why: str) -> list[int]:
        query = f"UPDATE mail SET holder = ?, state = 'forwarded', why = ? WHERE {_FORWARDABLE} AND {_OLD_ENOUGH}"
        numbers = sorted(row[0] for row in self._execute(f"{query} RETURNING id", (lead, why, holder, now, age)))
        for number in numbers:
            database.record_event(self._connection, holder, "mail_forwarded", f"Mail {number} went to {lead}: {why}.")
        self._change_depth(holder, -len(numbers))
        self._change_depth(lead, len(numbers))
        return numbers

    def release(self, number: int) -> bool:
        query = f"UPDATE mail SET parked = 0, hops = 0 WHERE id = ? AND parked AND {_OPEN}"
        released = bool(self._execute(query, (number,)).rowcount)
        self.recount()
        return released
