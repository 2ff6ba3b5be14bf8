"""Gathers what the owner may have to be notified of, from the cards, the heartbeats and the inbox."""

import logging

from ...config.errors import UserError
from ...config.paths import Paths
from ...config.team import Team
from ..bus.card_kinds import CardKind
from ..bus.messages import MAX_QUOTE, Card, FinishedTurn, Heartbeat, MailReport
from ..notify.work_notices import Finish, Unread, Work
from ..storage import queries
from .table_builder import TableBuilder

log = logging.getLogger(__name__)


class OwnersNews:
    """The mail is read only when the router's report or a heartbeat says that there is something new in it."""

    def __init__(self, paths: Paths, builder: TableBuilder) -> None:
        self._paths, self._builder = paths, builder
        self._unread: list[Unread] = []
        self._inbox: tuple[int, int] | None = None  # the report that `_unread` goes with
        self._finishes: dict[str, Finish] = {}
        self._error: str | None = None

    def left_waiting(self, cards: list[Card]) -> frozenset[int]:
        """The cards of the dialogs that are known to be open, with the owner not at that terminal."""
        return frozenset(
            card.id
            for card in cards
            if card.kind == CardKind.WAITING_AT_DIALOG
            and (beat := self._live_beat(card.subject))
            and not beat.attended
            and _is_at(beat, card)
        )

    def work(self, team: Team) -> Work:
        if self._builder.mail:
            self._follow_inbox(self._builder.mail)
        beats = {name: watched.beat for name, watched in self._builder.agents.items() if watched.beat}
        for name, beat in beats.items():  # An agent that is between two runs keeps its finish.
            self._follow_turn(name, _unseen_by_owner(beat))
        finishes = {
            name: finish
            for name, finish in self._finishes.items()
            if team.notify_done and name in team.agents and not (name in beats and beats[name].attended)
        }
        return Work(self._unread, finishes, frozenset(name for name in beats if beats[name].activity == "working"))

    def _live_beat(self, name: str) -> Heartbeat | None:
        watched = self._builder.agents.get(name)
        return watched.beat if watched and watched.verdict.sight not in ("down", "stopped") else None

    def _follow_inbox(self, report: MailReport) -> None:
        if (inbox := (report.inbox, report.inbox_newest)) == self._inbox:
            return
        known = {(mail.id, mail.accepted_at): mail for mail in self._unread}
        try:
            self._unread = [
                known.get((row["id"], row["accepted_at"]))
                or Unread(**row, text=queries.start_of_mail(self._paths, row["id"], MAX_QUOTE + 1))
                for row in queries.unread(self._paths)
            ]
            self._inbox = inbox
        except UserError as error:
            self._warn(error)

    def _follow_turn(self, name: str, turn: FinishedTurn | None) -> None:
        if not turn:
            self._finishes.pop(name, None)
        elif not (known := self._finishes.get(name)) or known.turn != turn:
            try:
                is_answered = queries.has_answered_owner(self._paths, name, turn.replies, turn.tasks, turn.assigned)
            except UserError as error:
                self._warn(error)
                is_answered = False
            self._finishes[name] = Finish(turn, is_answered)

    def _warn(self, error: UserError) -> None:
        if str(error) != self._error:
            self._error = str(error)
            log.warning("The inbox could not be read: %s", error)


def _is_at(beat: Heartbeat, card: Card) -> bool:
    """A card may be left from before a restart. A worker of an older build does not name its dialog."""
    if beat.dialog:
        return beat.dialog.id == card.reason
    return any(request.kind == card.kind for request in beat.card_requests)


def _unseen_by_owner(beat: Heartbeat) -> FinishedTurn | None:
    turn = beat.finished
    return turn if turn and turn.for_owner and not turn.seen else None
