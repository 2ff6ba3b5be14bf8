"""The turns that have ended, and which of them the owner has seen."""

import secrets
from collections.abc import Callable, Collection

from msgspec.structs import replace

from ...config.text import encodable
from ...supervisor.bus.messages import MAX_QUOTE, FinishedTurn
from .records import EndedTurn, Outcome, TurnLog, Work
from .store import TurnStore

MOST_TURNS = 100
WATCHED_FOR = 30.0  # The owner is taken to have waited this long for an answer.


class TurnHistory:
    def __init__(self, store: TurnStore) -> None:
        self._store = store
        stored = store.load()
        self.left_open = stored.open  # what the last run was working on when it ended
        self._turns = TurnLog(ended=stored.ended)
        self._messages: dict[str, str] = {}  # those that are shown, or have yet to be stored
        self._attended = False
        self._presumed: set[str] = set()  # the turns that count as seen only because the terminal was attended

    @property
    def last(self) -> EndedTurn | None:
        return self._turns.ended[-1] if self._turns.ended else None

    def add(self, work: Work, outcome: Outcome, message: str, at: float) -> None:
        turn = EndedTurn(id=secrets.token_hex(6), at=at, outcome=outcome, work=work, seen=self._attended)
        if turn.seen:
            self._presumed.add(turn.id)
        if outcome == "done":
            self._messages[turn.id] = encodable(message)
        shown, ended = self._turns.shown, (*self._turns.ended, turn)
        old = (one for one in ended[:-MOST_TURNS] if one is shown)
        self._turns = TurnLog(ended=(*old, *ended[-MOST_TURNS:]))

    def on_attended(self, attended: bool) -> None:
        self._attended = attended
        if attended:
            self._mark_seen(lambda _: True)

    def on_walked_away(self, last_sign_at: float) -> None:
        """The owner has not been at the terminal after all, so what ended well after their last sign is news again."""
        missed = {turn.id for turn in self._turns.ended if turn.at > last_sign_at + WATCHED_FOR} & self._presumed
        ended = (replace(turn, seen=False) if turn.id in missed else turn for turn in self._turns.ended)
        self._turns = TurnLog(ended=tuple(ended))

    def on_seen(self, turn_id: str) -> None:
        self._mark_seen(lambda turn: turn.id == turn_id)

    def on_work(self, for_owner: bool) -> None:
        """A teammate's mail does not stand for the owner's having read an answer."""
        self._mark_seen(lambda turn: for_owner or not turn.work.for_owner)

    def on_handed_again(self, mail: Collection[int]) -> None:
        """Mail is repeated only if the model may not have had it, so no earlier turn was the answer to it."""

        def without(turn: EndedTurn) -> EndedTurn:
            kept = tuple(number for number in turn.work.mail if number not in mail)
            return turn if kept == turn.work.mail else replace(turn, work=replace(turn.work, mail=kept))

        self._turns = TurnLog(ended=tuple(map(without, self._turns.ended)))

    def _mark_seen(self, applies: Callable[[EndedTurn], bool]) -> None:
        self._presumed &= {turn.id for turn in self._turns.ended if not applies(turn)}
        ended = (replace(turn, seen=True) if not turn.seen and applies(turn) else turn for turn in self._turns.ended)
        self._turns = TurnLog(ended=tuple(ended))

    def finished(self, whole: bool = False) -> FinishedTurn | None:
        if not (turn := self._turns.shown):
            return None
        if turn.id not in self._messages:
            self._messages[turn.id] = self._store.message(turn.id) or ""
        message, acts = self._messages[turn.id], turn.work.closing_acts
        return FinishedTurn(
            id=turn.id,
            at=turn.at,
            message=message if whole or len(message) <= MAX_QUOTE else message[: MAX_QUOTE - 1] + "…",
            for_owner=turn.work.for_owner,
            tasks=acts.tasks,
            assigned=acts.assigned,
            replies=tuple(reply.id for reply in acts.replies),
            seen=turn.seen,
        )

    def save(self, open_work: Work | None, has_gone: bool) -> None:
        if self._store.save(TurnLog(open_work, self._turns.ended), self._messages, has_gone):
            shown = self._turns.shown
            self._messages = {key: text for key, text in self._messages.items() if shown and key == shown.id}
