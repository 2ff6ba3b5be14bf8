"""Opens, reopens, closes and stores cards, so that there is one for each topic and episode."""

import logging
import math
import sqlite3
from collections.abc import Callable

import msgspec

from ..bus.card_kinds import CardKind
from ..bus.messages import Card
from . import database
from .migrations import SIGHT_MIGRATIONS
from .rescue import close_and_rescue

EPISODE_GAP = 300.0  # A relapse sooner than this after a card closed is the same episode.
MAX_CARDS = 10_000

_SAVE = (
    f"REPLACE INTO cards ({', '.join(Card.__struct_fields__)}) VALUES ({', '.join('?' * len(Card.__struct_fields__))})"
)

Topic = tuple[CardKind, str]  # The string is the subject: an agent, an engine, a service, or "" for the team.

log = logging.getLogger(__name__)


class CardContent(msgspec.Struct, frozen=True):
    """The fields of a card that should be open."""

    agent: str | None
    text: str
    source: str
    reason: str | None = None
    cause: str | None = None


def _episode_is_over(card: Card, now: float) -> bool:
    """A version of an engine only ever has one `degraded` card. The clock may have been set back since one closed."""
    return card.closed_at is not None and card.kind != CardKind.DEGRADED and abs(now - card.closed_at) >= EPISODE_GAP


def _is_another_dialog(card: Card, content: CardContent) -> bool:
    """Each dialog is an event of its own. Its id is the card's reason."""
    return card.kind == CardKind.WAITING_AT_DIALOG and (card.closed_at is not None or card.reason != content.reason)


class CardStore:
    """Memory is the source of truth, and saving may fail, so that cards still show on a full disk."""

    def __init__(self, path: str) -> None:
        self._path, self._database = path, database.open_database(path, SIGHT_MIGRATIONS)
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
        """Infinity while its card is open, and 0 if it never had one."""
        card = self._latest.get(topic)
        return (card.closed_at or math.inf) if card else 0

    def all_open(self) -> list[Card]:
        return sorted((card for card in self._latest.values() if card.closed_at is None), key=lambda card: card.id)

    def reconcile(self, wanted: dict[Topic, CardContent], has_reported: Callable[[str], bool], now: float) -> None:
        """Open the wanted cards and close the rest. A card stays open until its source has been heard from."""
        for topic, content in wanted.items():
            card = self._latest.get(topic)
            if card and _is_another_dialog(card, content):
                self._close_card(card, now)
                card = None
            if card is None or _episode_is_over(card, now):
                self._last_id += 1
                card = Card(id=self._last_id, kind=topic[0], subject=topic[1], agent=None, text="", opened_at=now)
                self._latest[topic] = card
                self.add_event(content.agent, "card_opened", content.text)
            elif card.closed_at is not None:
                self.add_event(content.agent, "card_reopened", content.text)
                dismissed = card.dismissed and card.kind == CardKind.DEGRADED
                self.change(card, closed_at=None, dismissed=dismissed, reopened_at=now)
            if card.kind == CardKind.DEGRADED and content.reason != card.reason:
                self.change(card, dismissed=False)  # Something else has been lost.
            self.change(card, **msgspec.structs.asdict(content) | {"cause": content.cause or card.cause})
        for card in self.all_open():
            if (card.kind, card.subject) not in wanted and has_reported(card.source):
                self._close_card(card, now)

    def _close_card(self, card: Card, now: float) -> None:
        if card.closed_at is None:
            cause = f" What had been found: {card.cause}" if card.cause else ""
            self.add_event(card.agent, "card_closed", f"Card {card.id} ({card.kind}) has cleared.{cause}")
            self.change(card, closed_at=now)

    def change(self, card: Card, **fields: object) -> None:
        for field, value in fields.items():
            if getattr(card, field) != value:
                setattr(card, field, value)
                self._unsaved[card.id] = card

    def add_event(self, agent: str | None, kind: str, text: str) -> None:
        """Add to the history, at the next `save`."""
        self._events.append((agent, kind, text))
        del self._events[: -database.MAX_EVENTS]

    def close(self) -> None:
        self.save()
        close_and_rescue(self._database, self._path)

    def save(self) -> None:
        if not (self._unsaved or self._events):
            return
        try:
            with self._database:
                self._database.executemany(_SAVE, map(msgspec.structs.astuple, self._unsaved.values()))
                self._database.execute("DELETE FROM cards WHERE id <= ? AND closed_at", (self._last_id - MAX_CARDS,))
                for event in self._events:
                    database.record_event(self._database, *event)
        except sqlite3.Error as error:
            log.warning("Cards could not be stored yet: %s", error)
        else:
            self._unsaved.clear()
            self._events.clear()
