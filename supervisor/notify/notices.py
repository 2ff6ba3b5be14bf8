"""Which changes to cards a destination has yet to be sent, and the notice that reports them. No I/O.

An all-clear is never left standing while its card is open. So a relapse is told at once, and flapping is damped by
holding back the next all-clear. A try that failed may still have arrived, so the rules allow for both.

A dialog is no outage. Each is told at most once, and has no all-clear.
"""

import time
from collections.abc import Hashable, Iterable
from typing import Literal, NamedTuple

from msgspec import Struct
from msgspec.structs import replace

from ...config.names import title
from ...config.text import inert, span
from ..bus.card_kinds import CardKind
from ..bus.messages import Card
from .receipts import Receipt, SentState

GATHER = 2.0  # A change waits this long for others, so that agents that fail together make one message.
DIALOG_WAIT = 10.0  # An owner who is nearby has answered by then.
CALM = 300.0  # A card that has come back before must stay closed this long before its all-clear is sent.
LONG_RELAPSE = 300.0  # A relapse that no all-clear came before is told after this, as the owner may have seen it clear.
ALL_CLEAR_LIFETIME = 86_400.0  # An all-clear that could not be sent in this time is dropped.
MOST_NAMED, MOST_QUOTED, QUOTE_WIDTH = 3, 20, 2000

ChangeKind = Literal["opened", "relapsed", "cleared", "came_and_went"]


class CardChange(NamedTuple):
    event: ChangeKind
    card: Card

    @property
    def word(self) -> tuple[str, SentState]:
        return _key(self.card), "open" if self.card.closed_at is None else "cleared"

    @property
    def is_dialog(self) -> bool:
        return self.card.kind == CardKind.WAITING_AT_DIALOG


class Notice(Struct, frozen=True):
    title: str
    body: str
    urgent: bool = False


def _key(card: Card) -> str:
    if card.kind == CardKind.WAITING_AT_DIALOG and card.reason:  # After a pause, the same dialog has a new card.
        return f"{card.subject}:{card.reason}"
    return f"{card.id}@{card.opened_at:.3f}"  # Numbers start again if the owner moves the database away.


def unsent_changes(
    cards: Iterable[Card], receipt: Receipt, now: float, left_waiting: frozenset[int] = frozenset()
) -> list[CardChange]:
    """`left_waiting` are the cards of the dialogs that the owner is not at."""
    changes = []
    for card in cards:
        if card.kind == CardKind.WAITING_AT_DIALOG:
            if card.id in left_waiting and _dialog_is_due(card, receipt, now):
                changes.append(CardChange("opened", card))
        elif event := _change_kind(card, receipt, now):
            changes.append(CardChange(event, card))
    return sorted(changes, key=lambda change: (change.card.closed_at is not None, change.card.id))


def _dialog_is_due(card: Card, receipt: Receipt, now: float) -> bool:
    if card.closed_at is not None or card.dismissed or _key(card) in receipt.sent:
        return False
    return abs(now - card.opened_at) >= DIALOG_WAIT  # The clock may have been set back.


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


def waits(changes: list[CardChange]) -> dict[Hashable, float]:
    """How long each change may wait for others. A dialog has waited already."""
    return {change.word: 0 if change.is_dialog else GATHER for change in changes}


def receipt_during(changes: list[CardChange], cards: Iterable[Card], receipt: Receipt) -> Receipt:
    """What is known while a try is under way, and after it has failed. Cards that are gone are left out."""
    keys = set(map(_key, cards))
    tried = receipt.unconfirmed | {change.word for change in changes}
    return replace(
        receipt,
        sent={key: state for key, state in receipt.sent.items() if key in keys},
        unconfirmed=frozenset(word for word in tried if word[0] in keys),
        relapses={key: at for key, at in receipt.relapses.items() if key in keys},
    )


def receipt_after(changes: list[CardChange], cards: Iterable[Card], receipt: Receipt) -> Receipt:
    receipt, told = receipt_during(changes, cards, receipt), dict(change.word for change in changes)
    relapses = {_key(card): card.reopened_at for _, card in changes if card.reopened_at is not None}
    return replace(
        receipt,
        sent=receipt.sent | told,
        unconfirmed=frozenset(word for word in receipt.unconfirmed if word[0] not in told),
        relapses=receipt.relapses | relapses,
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


def quote(text: str) -> str:
    return text if len(text) <= QUOTE_WIDTH else text[:QUOTE_WIDTH] + "…"


def _paragraph(change: CardChange) -> str:
    event, card = change
    text = quote(card.text)
    if card.closed_at is None:
        return f"This has come back. {text}" if event == "relapsed" else text
    at = time.strftime("%H:%M", time.localtime(card.closed_at))
    cleared = f"{_subject(card)} cleared at {at}, after {span(max(card.closed_at - card.opened_at, 0))}."
    return cleared if event == "cleared" else f"{cleared} You had not been told of it. Its card said: {text}"
