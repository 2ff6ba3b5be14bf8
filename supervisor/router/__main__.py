"""The router process: a loop around `Office`. Every answer follows the commit that makes it true."""

import contextlib
import logging
import sqlite3
import time
from collections.abc import Callable
from typing import TypeVar

from ...config.team import TeamFile
from ...config.words import OWNER, Refusal
from .. import database
from ..bus import messages as m
from ..bus.link import Incoming, Link
from ..service import Service
from .lease import Lease
from .office import Office, check_text
from .store import MIGRATIONS

FIRST_TABLE_WAIT = 1.5  # A new router would otherwise call all mail held until the watchdog next speaks.

T = TypeVar("T")
log = logging.getLogger(__name__)


class Router:
    def __init__(self, service: Service) -> None:
        places, self._loop = service.places, service.loop
        self._path = places.mail_db
        self._team = TeamFile(places.team)
        self._database = database.open_database(self._path, MIGRATIONS, durable=True)
        self._office = Office(self._database, self._team.current())
        self._lease = Lease(places)
        self._link = Link.connect(places.socket("bus"), "router")
        self._reported: m.MailReport | None = None
        self._failure: str | None = None
        self._lease.news.socket.poll(int(FIRST_TABLE_WAIT * 1000))
        self._loop.watch(self._lease.news.socket, self._receive)
        self._loop.watch(self._link.socket, self._receive)

    def tick(self) -> None:
        if self._failure:
            with contextlib.suppress(Refusal):
                self._commit(lambda: database.record(self._database, None, "storage", "Mail can be stored again."))
                self._failure = None
        self._follow_table(review=True)
        self._office.mail.touched |= {name for name, depth in self._office.mail.depth.items() if depth}
        self._reported = None
        self._announce()

    def _receive(self) -> None:
        self._follow_table()  # First, so that no request is decided on a table that has been replaced.
        self._link.serve(lambda incoming: self._commit(lambda: self._handle(incoming)))
        self._announce()

    def _follow_table(self, review: bool = False) -> None:
        office, before = self._office, self._office.rows
        office.team = self._team.current()
        office.rows = self._lease.rows()
        if review or office.rows != before:
            try:
                self._commit(lambda: office.review(time.time()))
            except Refusal as refusal:
                log.warning("%s", refusal)

    def _commit(self, work: Callable[[], T]) -> T:
        changes = self._database.total_changes
        try:
            with self._database:
                result = work()
        except (Refusal, sqlite3.Error, OverflowError) as error:
            if self._database.total_changes != changes or isinstance(error, sqlite3.Error):
                self._office.forget()
            if isinstance(error, sqlite3.Error):
                self._failure = str(database.damaged(self._path, error))
                raise Refusal(f"Nothing was stored. {self._failure}") from None
            raise Refusal("There is no such id." if isinstance(error, OverflowError) else str(error)) from None
        return result

    def _handle(self, incoming: Incoming) -> m.Message | None:
        office, now = self._office, time.time()
        sender = OWNER if incoming.sender.startswith(f"{OWNER}:") else incoming.sender
        answer: m.Message = m.Done()
        match incoming.message:
            case m.Send() as send:
                return office.accept(sender, send, now)
            case m.Claim() as claim:
                return office.claim(sender, claim)
            case m.Delivered(numbers):
                office.mail.deliver(sender, numbers)
            case m.Release(number):
                office.release(number)
            case m.TaskOrder() as order:
                if order.action == "add" or order.text.strip():
                    check_text(order.text)
                answer = m.Done(office.tasks.carry_out(order, sender, office.team, office.rows))
            case m.ListTeam():
                answer = m.Done(office.describe_team(sender))
        office.settle(now)
        return answer

    def _announce(self) -> None:
        office = self._office
        if not office.mail.touched and self._reported:
            return
        for name in office.mail.touched:
            self._link.send(name, office.waiting(name))
        office.mail.touched.clear()
        report = office.report(time.monotonic())
        if self._failure:
            concern = m.Concern("storage", None, f"No mail can be accepted or delivered. {self._failure}")
            report = m.MailReport(report.mailboxes, (*report.concerns, concern))
        if report != self._reported and office.rows:
            self._reported = report
            self._link.send("watchdog", report)


def main() -> None:
    service = Service("router")
    router = Router(service)
    for is_due in service.turns(0.5):
        if is_due:
            router.tick()


if __name__ == "__main__":
    main()
