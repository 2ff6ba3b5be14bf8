"""What one destination has yet to be told, and the words for it. Pure."""

import time
from collections.abc import Iterable
from typing import Literal, NamedTuple

from msgspec import Struct

from ...config.names import title
from ...config.text import inert, span
from ..bus.messages import Card

GATHER = 2.0  # News waits this long for more, so that agents that fail together make one message.
LONG_RELAPSE = 300.0  # After this, an all-clear is too wrong to leave standing.
OLD_NEWS = 86_400.0  # An all-clear that could not be sent in this time is dropped.
NAMED, QUOTED, QUOTE_WIDTH = 3, 20, 2000

Event = Literal["opened", "relapsed", "cleared", "came_and_went"]
Word = Literal["open", "cleared"]


class Told(Struct, frozen=True):
    since: float  # when this destination was added: what had cleared by then is not news
    last_word: dict[str, Word] = {}


class Item(NamedTuple):
    event: Event
    card: Card


class Notice(Struct, frozen=True):
    title: str
    body: str
    urgent: bool = False


def _key(card: Card) -> str:
    return f"{card.id}@{card.opened_at:.3f}"  # Numbers start again if the owner moves the database away.


def untold(cards: Iterable[Card], told: Told, now: float) -> list[Item]:
    items = [Item(event, card) for card in cards if (event := _event(card, told, now))]
    return sorted(items, key=lambda item: (item.card.closed_at is not None, item.card.id))


def _event(card: Card, told: Told, now: float) -> Event | None:
    word = told.last_word.get(_key(card))
    if card.closed_at is None:
        if card.dismissed or word == "open":
            return None
        if word is None:
            return "opened"
        return "relapsed" if now - (card.reopened_at or card.opened_at) >= LONG_RELAPSE else None
    if word == "cleared" or now - card.closed_at >= OLD_NEWS:
        return None
    if word == "open":
        return "cleared"
    return None if card.dismissed or card.closed_at < told.since else "came_and_went"


def after_telling(items: list[Item], cards: Iterable[Card], told: Told) -> Told:
    words: dict[str, Word] = {key: told.last_word[key] for key in map(_key, cards) if key in told.last_word}
    for _, card in items:
        words[_key(card)] = "open" if card.closed_at is None else "cleared"
    return Told(told.since, words)


def retry_after(failing_for: float) -> float:
    """In step with the outage, so that a short one costs seconds and a dead URL is seldom tried."""
    return min(max(failing_for / 4, 2), 300)


def compose(items: list[Item], team: str) -> Notice:
    pressing = [card for _, card in items if card.closed_at is None]
    subjects = [_subject(card) for card in pressing or [card for _, card in items]]
    more = f" and {len(subjects) - NAMED} more" if len(subjects) > NAMED else ""
    heading = f"{'Needs you' if pressing else 'Cleared'} in {team}: {', '.join(subjects[:NAMED])}{more}"
    paragraphs = [_paragraph(item) for item in items[:QUOTED]]
    if rest := items[QUOTED:]:
        paragraphs.append(f"There are {len(rest)} more: `inview cards --all`")
    return Notice(inert(" ".join(heading.split())), inert("\n\n".join(paragraphs)), urgent=bool(pressing))


def _subject(card: Card) -> str:
    return f"{title(card.agent or card.subject or 'team')} ({card.kind.replace('_', ' ')})"


def _paragraph(item: Item) -> str:
    event, card = item
    text = card.text if len(card.text) <= QUOTE_WIDTH else card.text[:QUOTE_WIDTH] + "…"
    if card.closed_at is None:
        return f"This has come back since the all-clear. {text}" if event == "relapsed" else text
    at = time.strftime("%H:%M", time.localtime(card.closed_at))
    cleared = f"{_subject(card)} cleared at {at}, after {span(max(card.closed_at - card.opened_at, 0))}."
    return cleared if event == "cleared" else f"{cleared} You had not been told of it. Its card said: {text}"
