"""Which changes to cards a destination has yet to be sent, and the notice that reports them. No I/O."""

import time
from collections.abc import Iterable
from typing import Literal, NamedTuple

from msgspec import Struct, field

from ...config.names import title
from ...config.text import inert, span
from ..bus.messages import Card

GATHER = 2.0  # A change waits this long for others, so that agents that fail together make one message.
LONG_RELAPSE = 300.0  # After this, an all-clear is too wrong to leave standing.
ALL_CLEAR_LIFETIME = 86_400.0  # An all-clear that could not be sent in this time is dropped.
MOST_NAMED, MOST_QUOTED, QUOTE_WIDTH = 3, 20, 2000

ChangeKind = Literal["opened", "relapsed", "cleared", "came_and_went"]
SentState = Literal["open", "cleared"]


class Receipt(Struct, frozen=True):
    """What one destination has been sent. It is stored under `told/`, so its fields keep their spelling there."""

    since: float  # The destination was added then. A card that had already cleared is not reported.
    sent: dict[str, SentState] = field(default_factory=dict, name="last_word")


class CardChange(NamedTuple):
    event: ChangeKind
    card: Card


class Notice(Struct, frozen=True):
    title: str
    body: str
    urgent: bool = False


def _key(card: Card) -> str:
    return f"{card.id}@{card.opened_at:.3f}"  # Numbers start again if the owner moves the database away.


def unsent_changes(cards: Iterable[Card], receipt: Receipt, now: float) -> list[CardChange]:
    changes = [CardChange(event, card) for card in cards if (event := _change_kind(card, receipt, now))]
    return sorted(changes, key=lambda change: (change.card.closed_at is not None, change.card.id))


def _change_kind(card: Card, receipt: Receipt, now: float) -> ChangeKind | None:
    sent = receipt.sent.get(_key(card))
    if card.closed_at is None:
        if card.dismissed or sent == "open":
            return None
        if sent is None:
            return "opened"
        return "relapsed" if now - (card.reopened_at or card.opened_at) >= LONG_RELAPSE else None
    if sent == "cleared" or now - card.closed_at >= ALL_CLEAR_LIFETIME:
        return None
    if sent == "open":
        return "cleared"
    return None if card.dismissed or card.closed_at < receipt.since else "came_and_went"


def receipt_after(changes: list[CardChange], cards: Iterable[Card], receipt: Receipt) -> Receipt:
    states: dict[str, SentState] = {key: receipt.sent[key] for key in map(_key, cards) if key in receipt.sent}
    for _, card in changes:
        states[_key(card)] = "open" if card.closed_at is None else "cleared"
    return Receipt(receipt.since, states)


def retry_after(failing_for: float) -> float:
    """The wait grows with the outage, so that a short one costs seconds and a dead URL is seldom tried."""
    return min(max(failing_for / 4, 2), 300)


def compose(changes: list[CardChange], team: str) -> Notice:
    still_open = [card for _, card in changes if card.closed_at is None]
    subjects = [_subject(card) for card in still_open or [card for _, card in changes]]
    more = f" and {len(subjects) - MOST_NAMED} more" if len(subjects) > MOST_NAMED else ""
    heading = f"{'Needs you' if still_open else 'Cleared'} in {team}: {', '.join(subjects[:MOST_NAMED])}{more}"
    paragraphs = [_paragraph(change) for change in changes[:MOST_QUOTED]]
    if rest := changes[MOST_QUOTED:]:
        paragraphs.append(f"There are {len(rest)} more: `inview cards --all`")
    return Notice(inert(" ".join(heading.split())), inert("\n\n".join(paragraphs)), urgent=bool(still_open))


def _subject(card: Card) -> str:
    return f"{title(card.agent or card.subject or 'team')} ({card.kind.replace('_', ' ')})"


def _paragraph(change: CardChange) -> str:
    event, card = change
    text = card.text if len(card.text) <= QUOTE_WIDTH else card.text[:QUOTE_WIDTH] + "…"
    if card.closed_at is None:
        return f"This has come back since the all-clear. {text}" if event == "relapsed" else text
    at = time.strftime("%H:%M", time.localtime(card.closed_at))
    cleared = f"{_subject(card)} cleared at {at}, after {span(max(card.closed_at - card.opened_at, 0))}."
    return cleared if event == "cleared" else f"{cleared} You had not been told of it. Its card said: {text}"
