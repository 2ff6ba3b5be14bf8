"""The mail on disk. Callers wrap each request in one transaction.

A message keeps one row and one id for life, and is open until it is delivered or cancelled. `holder` is whose mailbox
it is in: its recipient's, a lead's, or the one that a removed agent left. `claimed` stays set once a worker may have
shown it to an engine. Such mail is repeated, and is forwarded only if its holder leaves the team.

The owner's mailbox is left out of `depth`, so it is never routed. Its mail is delivered by being read.
"""

import sqlite3
import time
from typing import NamedTuple

from ...config.names import INVIEW, OWNER
from ...config.text import one_line
from ..bus.messages import Letter
from ..storage import database
from .hold_rules import agent_of, left_mailbox

BATCH = 200  # One hook reply carries at most this many messages.
BATCH_BYTES = 1 << 20
MAX_DELIVERED = 100_000  # Older delivered or cancelled mail is deleted.

_OPEN = "delivered_at IS NULL AND state != 'cancelled'"


def is_open(mail: sqlite3.Row) -> bool:
    return mail["delivered_at"] is None and mail["state"] != "cancelled"


def is_urgent(mail: sqlite3.Row) -> bool:
    return mail["kind"] == "mail" and mail["rank"] == 0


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
        self.unread = self.depth.pop(OWNER, 0)
        self.newest_for_owner: int = self._execute("SELECT max(id) FROM mail WHERE holder = 'owner'").fetchone()[0] or 0
        self._changed |= set(self.depth)
        parked = self._execute(f"SELECT id, sender, recipient FROM mail WHERE {_OPEN} AND parked")
        self.parked = [ParkedMail(*row) for row in parked]

    def _change_depth(self, holder: str, change: int) -> None:
        if holder == OWNER:
            self.unread += change
        else:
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

    def undelivered(self, holder: str, *kinds: str) -> list[sqlite3.Row]:
        query = f"SELECT * FROM mail WHERE holder = ? AND {_OPEN} AND kind IN ({', '.join('?' * len(kinds))})"
        return sorted(self._execute(query, (holder, *kinds)), key=lambda row: row["id"])

    def add(
        self,
        key: str | None,
        kind: str,
        sender: str,
        to: str,
        text: str,
        hops: int = 0,
        parked: str | None = None,
        task: int | None = None,
        urgent: bool = False,
        alone: bool = False,
    ) -> int:
        """`parked` is why it is held back whatever its recipient's sight. `task` is the task that it hands over."""
        rank = kind in ("mail", "notice") and not urgent
        state, why = ("queued", "it waits in the owner's inbox") if to == OWNER else ("held", parked or "")
        cursor = self._execute(
            "INSERT INTO mail"
            " (key, kind, rank, sender, recipient, holder, state, why, hops, parked, accepted_at, text, task, alone)"
            " VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)",
            (key, kind, rank, sender, to, to, state, why, hops, bool(parked), time.time(), text, task, alone),
        )
        number = cursor.lastrowid or 0
        if parked:
            self.parked.append(ParkedMail(number, sender, to))
        else:
            self._change_depth(to, 1)
        if to == OWNER:
            self.newest_for_owner = number
        if number % 1000 == 0:
            self._execute(f"DELETE FROM mail WHERE id <= ? AND NOT ({_OPEN})", (number - MAX_DELIVERED,))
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
            f"UPDATE mail SET state = ?, why = ? WHERE {scope} AND {_OPEN} AND parked = 0 AND state != 'forwarded'",
            (state, why, since_id, holder),
        )

    def waiting(self, holder: str, only_urgent: bool = False) -> tuple[int, ...]:
        """The ids of up to two batches, so that a worker that carries one still sees the next."""
        scope = "AND rank = 0 AND kind = 'mail'" if only_urgent else ""
        query = f"SELECT id FROM mail WHERE holder = ? AND {_OPEN} AND parked = 0 {scope} ORDER BY rank, id LIMIT ?"
        return tuple(row[0] for row in self._execute(query, (holder, 2 * BATCH)))

    def claim(self, holder: str, skip: tuple[int, ...], only_urgent: bool = False) -> tuple[Letter, ...]:
        letters: list[Letter] = []
        size, skipped = 0, set(skip)
        for number in [number for number in self.waiting(holder, only_urgent) if number not in skipped][:BATCH]:
            row = self._execute("SELECT * FROM mail WHERE id = ?", (number,)).fetchone()
            size += len(row["text"].encode())
            if letters and (size > BATCH_BYTES or row["alone"]):
                break
            self._execute("UPDATE mail SET claimed = 1 WHERE id = ?", (number,))
            forwarded = row["why"] if row["state"] == "forwarded" else None
            letters.append(Letter(number, row["sender"], row["text"], forwarded, row["kind"], row["task"]))
            if row["alone"]:
                break
        # Urgent mail may correct earlier mail, so within one batch it keeps its place.
        return tuple(sorted(letters, key=lambda letter: (letter.kind in ("mail", "notice"), letter.id)))

    def deliver(self, name: str, numbers: tuple[int, ...]) -> None:
        """The model may have had mail that has been cancelled since, or that its removed agent has left behind."""
        for number in numbers:
            row = self.by_id(number)
            if not row or agent_of(row["holder"]) != name or not row["claimed"] or row["delivered_at"] is not None:
                continue
            state, why = ("delivered", "") if row["recipient"] == name else ("forwarded", row["why"])
            if is_open(row):
                self._change_depth(row["holder"], -1)
            else:
                why = "it was cancelled too late"
            query = "UPDATE mail SET delivered_at = ?, holder = ?, state = ?, why = ? WHERE id = ?"
            self._execute(query, (time.time(), name, state, why, number))
            database.record_event(self._connection, name, "mail_delivered", f"Mail {number} was delivered.")

    def unread_from(self, sender: str) -> int:
        query = f"SELECT count(*) FROM mail WHERE holder = ? AND {_OPEN} AND sender = ?"
        return self._execute(query, (OWNER, sender)).fetchone()[0]

    def mark_read(self, numbers: tuple[int, ...]) -> None:
        query = f"UPDATE mail SET delivered_at = ?, state = 'delivered', why = '' WHERE id = ? AND {_OPEN}"
        for number in numbers:
            marked = self._execute(f"{query} AND holder = ?", (time.time(), number, OWNER)).rowcount
            self._change_depth(OWNER, -marked)

    def due(self, holder: str, last_id: int, claimed_too: bool, most: int = -1) -> list[sqlite3.Row]:
        """The mail up to `last_id` that someone has sent, without its text."""
        query = (
            "SELECT id, sender, recipient, holder, claimed, task FROM mail"
            f" WHERE holder = ? AND id <= ? AND {_OPEN} AND kind = 'mail' AND NOT parked AND (? OR NOT claimed)"
            " ORDER BY id LIMIT ?"
        )
        return self._execute(query, (holder, last_id, claimed_too, most)).fetchall()

    def move(self, mail: sqlite3.Row, lead: str, why: str) -> None:
        number, holder = mail["id"], mail["holder"]
        # Its recipient may have become the lead since it was first forwarded.
        state = "queued" if mail["recipient"] == lead else "forwarded"
        self._execute("UPDATE mail SET holder = ?, state = ?, why = ? WHERE id = ?", (lead, state, why, number))
        text = f"Mail {number} went to {lead}: {why}."
        database.record_event(self._connection, agent_of(holder), "mail_forwarded", text)
        self._change_depth(holder, -1)
        self._change_depth(lead, 1)

    def leave_behind(self, name: str) -> None:
        query = f"UPDATE mail SET holder = ?, state = 'held' WHERE holder = ? AND {_OPEN}"
        self._execute(query, (left_mailbox(name), name))
        self.recount()
        self.mark_changed(name)

    def cancel(self, mail: sqlite3.Row, why: str) -> None:
        number, holder = mail["id"], mail["holder"]
        self._execute("UPDATE mail SET state = 'cancelled', why = ? WHERE id = ?", (why, number))
        if mail["parked"]:
            self.parked = [parked for parked in self.parked if parked.id != number]
        else:
            self._change_depth(holder, -1)
        text = f"Mail {number} was cancelled: {why}."
        database.record_event(self._connection, agent_of(holder), "mail_cancelled", text)

    def assignments(self, task: int) -> list[sqlite3.Row]:
        """The mail that hands this task to its present assignee."""
        return self._execute("SELECT * FROM mail WHERE task = ?", (task,)).fetchall()

    def forget_assignments(self, task: int) -> None:
        self._execute("UPDATE mail SET task = NULL WHERE task = ?", (task,))

    def release(self, number: int) -> bool:
        query = f"UPDATE mail SET parked = 0, hops = 0 WHERE id = ? AND parked AND {_OPEN}"
        released = bool(self._execute(query, (number,)).rowcount)
        self.recount()
        return released
