"""Stored cards: one per subject and episode."""

import logging
import math
import sqlite3
from collections.abc import Callable

import msgspec

from ..bus.card_kinds import CardKind
from ..bus.messages import Card
from ..storage import database

EPISODE_GAP = 300.0  # A relapse sooner than this after a card closed is the same episode.
KEPT = 10_000

MIGRATIONS = [
    database.EVENTS
    + """CREATE TABLE cards (
        id INTEGER PRIMARY KEY, agent TEXT, kind TEXT NOT NULL, text TEXT NOT NULL,
        opened_at REAL NOT NULL, closed_at REAL, subject TEXT NOT NULL, source TEXT NOT NULL, reason TEXT,
        dismissed INTEGER NOT NULL, restarted INTEGER NOT NULL, reopened_at REAL);"""
]
_SAVE = (
    f"REPLACE INTO cards ({', '.join(Card.__struct_fields__)}) VALUES ({', '.join('?' * len(Card.__struct_fields__))})"
)

Topic = tuple[str, str]  # kind and subject

log = logging.getLogger(__name__)


class Wanted(msgspec.Struct):
    agent: str | None
    text: str
    source: str
    reason: str | None = None


class Cards:
    """Memory is the truth and the disk follows, so that a full disk cannot keep a card from the owner."""

    def __init__(self, path: str) -> None:
        self._database = database.open_database(path, MIGRATIONS)
        rows = self._database.execute(
            "SELECT * FROM cards WHERE id IN (SELECT max(id) FROM cards GROUP BY kind, subject)"
        )
        cards = [msgspec.convert(dict(row), Card, strict=False) for row in rows]
        self._latest: dict[Topic, Card] = {(card.kind, card.subject): card for card in cards}
        self._last_id = max((card.id for card in cards), default=0)
        self._unsaved: dict[int, Card] = {}
        self._events: list[tuple[str | None, str, str]] = []

    def open_card(self, topic: Topic) -> Card | None:
        card = self._latest.get(topic)
        return card if card and card.closed_at is None else None

    def latest(self) -> list[Card]:
        """The last card on each topic, open or not."""
        return list(self._latest.values())

    def last_open_at(self, topic: Topic) -> float:
        card = self._latest.get(topic)
        return (card.closed_at or math.inf) if card else 0

    def all_open(self) -> list[Card]:
        return sorted((card for card in self._latest.values() if card.closed_at is None), key=lambda card: card.id)

    def reconcile(self, wanted: dict[Topic, Wanted], has_spoken: Callable[[str], bool], now: float) -> None:
        """Open what is wanted and close the rest, but not for a source that has not been heard from."""
        for topic, want in wanted.items():
            card = self._latest.get(topic)
            if card is None or (card.closed_at is not None and now - card.closed_at >= EPISODE_GAP):
                self._last_id += 1
                card = Card(
                    id=self._last_id, kind=CardKind(topic[0]), subject=topic[1], agent=None, text="", opened_at=now
                )
                self._latest[topic] = card
                self.note(want.agent, "card_opened", want.text)
            elif card.closed_at is not None:
                self.note(want.agent, "card_reopened", want.text)
                self.change(card, closed_at=None, dismissed=False, reopened_at=now)
            self.change(card, **msgspec.structs.asdict(want))
        for card in self.all_open():
            if (card.kind, card.subject) not in wanted and has_spoken(card.source):
                self.note(card.agent, "card_closed", f"Card {card.id} ({card.kind}) has cleared.")
                self.change(card, closed_at=now)

    def change(self, card: Card, **fields: object) -> None:
        for field, value in fields.items():
            if getattr(card, field) != value:
                setattr(card, field, value)
                self._unsaved[card.id] = card

    def note(self, agent: str | None, kind: str, text: str) -> None:
        self._events.append((agent, kind, text))
        del self._events[: -database.HISTORY]

    def save(self) -> None:
        if not (self._unsaved or self._events):
            return
        try:
            with self._database:
                self._database.executemany(_SAVE, map(msgspec.structs.astuple, self._unsaved.values()))
                self._database.execute("DELETE FROM cards WHERE id <= ? AND closed_at", (self._last_id - KEPT,))
                for event in self._events:
                    database.record(self._database, *event)
        except sqlite3.Error as error:
            log.warning("Cards could not be stored yet: %s", error)
        else:
            self._unsaved.clear()
            self._events.clear()
