"""Which card the digits act on, which request an answer goes to, and whether the owner has had time to see it. No I/O.

Times are on the monotonic clock. What the owner moves can be acted on at once. What moves by itself must settle first.
"""

import math
from collections.abc import Mapping
from dataclasses import dataclass

from ...config.errors import UserError
from ..bus.card_kinds import CardKind
from ..client.card_actions import CardAction, actions_for, dialog_of
from ..client.status import AgentRow, DialogRow
from ..storage.records import CardRecord

SETTLE = 1.0  # A press this soon after a card changed by itself was meant for what was there before.
CHANGED = "The card changed just now, so nothing was done. Look, and press again."
_ATTACH_DIGIT = 2
_RANKS = {CardKind.OUT_OF_SIGHT: 0, CardKind.WAITING_AT_DIALOG: 1}


@dataclass(frozen=True)
class OpenCard:
    record: CardRecord
    dialog: DialogRow | None
    actions: dict[int, CardAction]

    @property
    def id(self) -> int:
        return self.record["id"]

    @property
    def agent(self) -> str:
        return self.record["agent"] or ""

    @property
    def is_answerable(self) -> bool:
        return bool(self.dialog and self.dialog["answerable"])

    def is_about(self, request: "Request") -> bool:
        return bool(self.dialog and self.dialog["id"] == request.dialog["id"])


@dataclass(frozen=True)
class Request:
    """One exact request, as it was drawn."""

    agent: str
    dialog: DialogRow
    is_all_shown: bool


class CardQueue:
    def __init__(self) -> None:
        self.cards: list[OpenCard] = []
        self.front: OpenCard | None = None
        self._answered_until: dict[str, float] = {}
        self._shown_since: dict[tuple[str, bool], float] = {}  # by a dialog's id, and whether all of it shows
        self._front_since = self._request_since = math.inf

    @property
    def request(self) -> OpenCard | None:
        """A card about something else does not hold answers up. Another dialog does, or it would seem to get them."""
        if self.front and self.front.record["kind"] == CardKind.WAITING_AT_DIALOG:
            return self.front if self.front.is_answerable else None
        return self.first_answerable

    @property
    def first_answerable(self) -> OpenCard | None:
        return next((card for card in self.cards if card.is_answerable), None)

    def follow(self, records: list[CardRecord], rows: Mapping[str, AgentRow], now: float) -> None:
        """The card in front stays there until it closes or the owner moves on, unless it holds up a new request."""
        front, request, answerable = self._front_meaning(), self._request_id(), self._answerable_ids()
        self._answered_until = {id: until for id, until in self._answered_until.items() if now < until}
        self.cards = []
        for record in sorted(records, key=lambda record: (_RANKS.get(record["kind"], len(_RANKS)), record["id"])):
            row = rows.get(record["agent"] or "")
            self.cards.append(OpenCard(record, dialog_of(record, row), actions_for(record, row)))
        self._drop_answered()
        if not self.request and self._answerable_ids() != answerable:
            self.bring_to_front(self.first_answerable)
        if self._front_meaning() != front:
            self._front_since = math.inf
        if self._request_id() != request:
            self._request_since = math.inf

    def on_drawn(self, dialogs: Mapping[str, bool], now: float) -> None:
        """`dialogs` has the id of each dialog on the screen, and whether all of it shows."""
        self._shown_since = {shown: self._shown_since.get(shown, now) for shown in dialogs.items()}
        self._front_since, self._request_since = min(self._front_since, now), min(self._request_since, now)

    def forget_what_was_shown(self) -> None:
        self._shown_since = {}
        self._request_since = math.inf

    def turn(self, by: int) -> None:
        if self.front:
            self.front = self.cards[(self.cards.index(self.front) + by) % len(self.cards)]

    def bring_to_front(self, card: OpenCard | None) -> None:
        self.front = card or self.front

    def dialog_card_of(self, agent: str | None) -> OpenCard | None:
        return next((card for card in self.cards if card.dialog and card.agent == agent), None)

    def leave_out(self, dialog_id: str, until: float) -> None:
        """A request that is being answered makes way at once, so that the next key is plainly for the next one."""
        self._answered_until[dialog_id] = until
        self._drop_answered()

    def action_at(self, digit: int, pressed_at: float) -> tuple[OpenCard, CardAction]:
        if not (card := self.front):
            raise UserError("No card is open, so nothing was done.")
        if pressed_at - self._front_since < SETTLE:
            raise UserError(CHANGED)
        if action := card.actions.get(digit):
            return card, action
        if digit == _ATTACH_DIGIT and CardAction.ATTACH in card.actions.values():  # It once did so on every card.
            return card, CardAction.ATTACH
        raise UserError(f"This card has no action {digit}, so nothing was done.")

    def drawn_request(self) -> Request | None:
        if not (self.request and (dialog := self.request.dialog)):
            return None
        return Request(self.request.agent, dialog, (dialog["id"], True) in self._shown_since)

    def settles_at(self) -> float:
        """When the request will have been on the screen, as it is now, for long enough to be answered."""
        if not (request := self.drawn_request()):
            return math.inf
        shown_since = self._shown_since.get((request.dialog["id"], request.is_all_shown), math.inf)
        return max(shown_since, self._request_since) + SETTLE

    def _drop_answered(self) -> None:
        front_id = self.front.id if self.front else None
        self.cards = [card for card in self.cards if not (card.dialog and card.dialog["id"] in self._answered_until)]
        kept = [card for card in self.cards if card.id == front_id]
        alarms = [card for card in self.cards if card.record["kind"] == CardKind.OUT_OF_SIGHT]
        self.front = next(filter(None, (*kept, *alarms, self.first_answerable, *self.cards)), None)

    def _front_meaning(self) -> tuple[int, bool] | None:
        """What a digit depends on: the card in front, and whether its Pause has turned into Resume."""
        return (self.front.id, CardAction.RESUME in self.front.actions.values()) if self.front else None

    def _answerable_ids(self) -> set[int]:
        return {card.id for card in self.cards if card.is_answerable}

    def _request_id(self) -> str | None:
        return self.request.dialog["id"] if self.request and self.request.dialog else None
