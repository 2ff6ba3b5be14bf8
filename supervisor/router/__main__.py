"""The router process: a loop around `MailDispatcher`. Every answer follows the commit that makes it true."""

import contextlib
import logging
import sqlite3
from collections.abc import Callable
from typing import TypeVar

from msgspec.structs import replace

from ...config.errors import UserError
from ...config.names import OWNER
from ...config.team import TeamFile
from ..bus import messages as m
from ..bus.card_kinds import CardKind
from ..bus.link import Incoming, Link
from ..process.service import Service
from ..storage import database
from ..storage.migrations import MAIL_MIGRATIONS
from ..storage.rescue import close_and_rescue
from .dispatcher import MailDispatcher
from .lease import TableLease

FIRST_TABLE_WAIT = 1.5  # A new router would otherwise call all mail held until the watchdog next speaks.

T = TypeVar("T")
log = logging.getLogger(__name__)


class Router:
    def __init__(self, service: Service) -> None:
        paths, self._loop = service.paths, service.loop
        self._path = paths.mail_db
        self._team = TeamFile(paths.team)
        self._database = database.open_database(self._path, MAIL_MIGRATIONS, durable=True)
        self._dispatcher = MailDispatcher(self._database, self._team.current())
        self._lease = TableLease(paths)
        self._link = Link.connect(paths.socket("bus"), "router")
        self._reported: m.MailReport | None = None
        self._failure: str | None = None
        self._lease.subscription.socket.poll(int(FIRST_TABLE_WAIT * 1000))
        self._loop.watch(self._lease.subscription.socket, self._receive)
        self._loop.watch(self._link.socket, self._receive)

    def tick(self) -> None:
        if self._failure:
            with contextlib.suppress(UserError):
                self._commit(
                    lambda: database.record_event(self._database, None, "storage", "Mail can be stored again.")
                )
                self._failure = None
        self._follow_table(review=True)
        self._reported = None
        self._announce(repeat_all=True)

    def _receive(self) -> None:
        self._follow_table()  # This comes first, so that no request is decided on a table that has been replaced.
        self._link.serve(lambda incoming: self._commit(lambda: self._handle(incoming)))
        self._announce()

    def _follow_table(self, review: bool = False) -> None:
        changed = self._dispatcher.follow(self._team.current(), self._lease.rows(), self._loop.now)
        if review or changed:
            try:
                self._commit(self._dispatcher.review)
            except UserError as error:
                log.warning("%s", error)

    def _commit(self, work: Callable[[], T]) -> T:
        changes = self._database.total_changes
        try:
            with self._database:
                result = work()
        except (UserError, sqlite3.Error, OverflowError) as error:
            if self._database.total_changes != changes or isinstance(error, sqlite3.Error):
                self._dispatcher.on_rollback()
            if isinstance(error, sqlite3.Error):
                self._failure = str(database.explain_error(self._path, error))
                raise UserError(f"Nothing was stored. {self._failure}") from None
            raise UserError("There is no such id." if isinstance(error, OverflowError) else str(error)) from None
        return result

    def _handle(self, incoming: Incoming) -> m.Message | None:
        dispatcher = self._dispatcher
        sender = OWNER if incoming.sender.startswith(f"{OWNER}:") else incoming.sender
        answer: m.Message = m.Done()
        match incoming.message:
            case m.Send() as send:
                return dispatcher.accept(sender, send)
            case m.Opening() as opening:
                dispatcher.open_conversation(sender, opening)
            case m.Claim() as claim:
                return dispatcher.claim(sender, claim)
            case m.Delivered(numbers):
                dispatcher.deliver(sender, numbers)
            case m.Release(number):
                dispatcher.release(number)
            case m.TakeBack() as request if sender == OWNER:
                answer = dispatcher.take_back(request)
            case m.MarkRead(numbers) if sender == OWNER:
                dispatcher.mail.mark_read(numbers)
            case m.TaskOrder() as order:
                answer = m.Done(dispatcher.carry_out_task_order(sender, order))
            case m.ListTeam():
                answer = m.Done(dispatcher.describe_team(sender))
        dispatcher.settle()
        return answer

    def close(self) -> None:
        close_and_rescue(self._database, self._path)

    def _announce(self, repeat_all: bool = False) -> None:
        """Tell workers what they may claim, and the watchdog what waits."""
        dispatcher = self._dispatcher
        offers = dispatcher.take_offers(repeat_all)
        if not offers and self._reported and self._reported.inbox == dispatcher.mail.unread:
            return
        for name, waiting in offers.items():
            self._link.send(name, waiting)
        report = dispatcher.report(self._loop.now)
        if self._failure:
            request = m.CardRequest(CardKind.STORAGE, None, f"No mail can be accepted or delivered. {self._failure}")
            report = replace(report, card_requests=(*report.card_requests, request))
        if report != self._reported and dispatcher.rows:
            self._reported = report
            self._link.send("watchdog", report)


def main() -> None:
    service = Service("router")
    router = Router(service)
    for is_due in service.turns(0.5):
        if is_due:
            router.tick()
    router.close()


if __name__ == "__main__":
    main()
