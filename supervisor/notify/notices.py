"""Which changes to cards a destination has yet to be sent, and the notice that reports them. No I/O.

An all-clear is never left standing while its card is open. So a relapse is told at once, and flapping is damped by
holding back the next all-clear. A try that failed may still have arrived, so the rules allow for both.
"""

import time
from collections.abc import Iterable
from typing import Literal, NamedTuple

from msgspec import Struct, field

from ...config.names import title
from ...config.text import inert, span
from ..bus.messages import Card

GATHER = 2.0  # A change waits this long for others, so that agents that fail together make one message.
CALM = 300.0  # A card that has come back before must stay closed this long before its all-clear is sent.
LONG_RELAPSE = 300.0  # A relapse that no all-clear came before is told after this, as the owner may have seen it clear.
ALL_CLEAR_LIFETIME = 86_400.0  # An all-clear that could not be sent in this time is dropped.
MOST_NAMED, MOST_QUOTED, QUOTE_WIDTH = 3, 20, 2000

ChangeKind = Literal["opened", "relapsed", "cleared", "came_and_went"]
SentState = Literal["open", "cleared"]


class Receipt(Struct, frozen=True, omit_defaults=True):
    """What one destination has been sent. It is stored under `told/`, so its fields keep their spelling there."""

    since: float  # The destination was added then. A card that had already cleared is not reported.
    sent: dict[str, SentState] = field(default_factory=dict, name="last_word")
    unconfirmed: frozenset[tuple[str, SentState]] = frozenset()  # These were tried since, and may have arrived.
    relapses: dict[str, float] = {}  # by card: its `reopened_at` when it was last sent


class CardChange(NamedTuple):
    event: ChangeKind
    card: Card

    @property
    def word(self) -> tuple[str, SentState]:
        return _key(self.card), "open" if self.card.closed_at is None else "cleared"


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
    key = _key(card)
    sent = receipt.sent.get(key)
    last_words = {sent, *(state for state in ("open", "cleared") if (key, state) in receipt.unconfirmed)}
    if card.closed_at is None:
        if "cleared" in last_words:
            return "relapsed" if sent else "opened"
        if card.dismissed:
            return None
        if sent is None:
            return "opened"
        if card.reopened_at is None or card.reopened_at == receipt.relapses.get(key):
            return None
        return "relapsed" if now - card.reopened_at >= LONG_RELAPSE else None
    if last_words == {"cleared"} or now - card.closed_at >= ALL_CLEAR_LIFETIME:
        return None
    if card.reopened_at is not None and abs(now - card.closed_at) < CALM:  # The clock may have been set back.
        return None
    if sent:
        return "cleared"
    return None if card.dismissed or card.closed_at < receipt.since else "came_and_went"


def receipt_during(changes: list[CardChange], cards: Iterable[Card], receipt: Receipt) -> Receipt:
    """What is known while a try is under way, and after it has failed. Cards that are gone are left out."""
    keys = set(map(_key, cards))
    tried = receipt.unconfirmed | {change.word for change in changes}
    return Receipt(
        receipt.since,
        {key: state for key, state in receipt.sent.items() if key in keys},
        frozenset(word for word in tried if word[0] in keys),
        {key: at for key, at in receipt.relapses.items() if key in keys},
    )


def receipt_after(changes: list[CardChange], cards: Iterable[Card], receipt: Receipt) -> Receipt:
    receipt, told = receipt_during(changes, cards, receipt), dict(change.word for change in changes)
    return Receipt(
        receipt.since,
        receipt.sent | told,
        frozenset(word for word in receipt.unconfirmed if word[0] not in told),
        receipt.relapses | {_key(card): card.reopened_at for _, card in changes if card.reopened_at is not None},
    )


def retry_after(failing_for: float) -> float:
    """The wait grows with the outage, so that a short one costs seconds and a dead URL is seldom tried."""
    return min(max(failing_for / 4, 2), 300)


def compose(changes: list[CardChange], cards: Iterable[Card], team: str) -> Notice:
    opened = [card for _, card in changes if card.closed_at is None]
    subjects = _subjects(opened or [card for _, card in changes])
    heading = f"{'Needs you' if opened else 'Cleared'} in {team}: {subjects}"
    paragraphs = [_paragraph(change) for change in changes[:MOST_QUOTED]]
    if rest := changes[MOST_QUOTED:]:
        paragraphs.append(f"There are {len(rest)} more: `inview cards --all`")
    if not opened and (others := [card for card in cards if card.closed_at is None and not card.dismissed]):
        paragraphs.append(f"Still open: {_subjects(others)}.")
    return Notice(inert(" ".join(heading.split())), inert("\n\n".join(paragraphs)), urgent=bool(opened))


def _subjects(cards: list[Card]) -> str:
    more = f" and {len(cards) - MOST_NAMED} more" if len(cards) > MOST_NAMED else ""
    return ", ".join(map(_subject, cards[:MOST_NAMED])) + more


def _subject(card: Card) -> str:
    return f"{title(card.agent or card.subject or 'team')} ({card.kind.replace('_', ' ')})"


def _paragraph(change: CardChange) -> str:
    event, card = change
    text = card.text if len(card.text) <= QUOTE_WIDTH else card.text[:QUOTE_WIDTH] + "…"
    if card.closed_at is None:
        return f"This has come back. {text}" if event == "relapsed" else text
    at = time.strftime("%H:%M", time.localtime(card.closed_at))
    cleared = f"{_subject(card)} cleared at {at}, after {span(max(card.closed_at - card.opened_at, 0))}."
    return cleared if event == "cleared" else f"{cleared} You had not been told of it. Its card said: {text}"
