"""The watchdog process: it turns what arrives on the bus into the table and the cards, and publishes both."""

import logging
import os
import time

import msgspec

from ...config.errors import UserError
from ...config.paths import replace_file
from ...config.team import Caps, Team, TeamFile
from ..bus import messages as m
from ..bus.card_kinds import CardKind
from ..bus.link import EVERYONE, Incoming, Link
from ..notify.alarm import is_about_a_service
from ..notify.notifier import News, Notifier
from ..process import locks
from ..process.service import Service
from ..storage.card_store import CardStore
from . import verdicts
from .cards_from_verdicts import CardPlanner
from .owners_news import OwnersNews
from .table_builder import TableBuilder, spent_by_others

TICK, LARGE_TEAM_TICK = 0.5, 1.0  # A change is acted on at once. The tick only renews the lease.
LARGE_TEAM = 50
WARM_UP = 2.0  # A new watchdog gives running workers this long to answer before it says anything about them.
DEAD_SUPERVISOR_TIMEOUT, HUNG_SUPERVISOR_TIMEOUT = 2.0, 15.0

log = logging.getLogger(__name__)


class Watchdog:
    """The table is renewed only by what arrives over the bus, so its lease lapses when the bus is dead."""

    def __init__(self, service: Service) -> None:
        self._paths = service.paths
        self._team = TeamFile(self._paths.team)
        self._cards = CardStore(self._paths.sight_db)
        self._notifier = Notifier(
            self._paths.receipts("watchdog"), lambda kind, text: self._cards.add_event(None, kind, text)
        )
        self._builder = TableBuilder()
        self._planner = CardPlanner(self._builder, self._cards)
        self._news = OwnersNews(self._paths, self._builder)
        self.tick = LARGE_TEAM_TICK if len(self._team.current().agents) > LARGE_TEAM else TICK
        self._link = Link.connect(self._paths.socket("bus"), "watchdog")
        self._bus_time = 0.0
        self._echo_at = time.monotonic()
        self._supervisor_seen = 0.0
        self._must_renew = False
        self._contents = self._written = b""
        self._changed_at = 0.0
        self._verdicts: dict[str, tuple[str, str | None]] = {}
        self._restarting: dict[str, str] = {}  # By agent, the run that the supervisor was asked to restart.
        self._first_own_card = max((card.id for card in self._cards.latest()), default=0) + 1
        self._resumed_before: dict[str, tuple[int, float | None]] = {}  # by agent: its card, and `resumed_at` then
        service.loop.watch(self._link.socket, self._receive)

    def ping_self(self) -> None:
        """The ping's return shows that the bus works. It moves `_bus_time` on, and renews the table."""
        self._link.send("watchdog", m.Ping())
        if not self._builder.roster:
            self._link.send("supervisor", m.Ping())

    def notify_owner(self, now: float) -> None:
        """The supervisor itself notifies of a service that is down, since that service may be the watchdog."""
        cards = [card for card in self._cards.latest() if not is_about_a_service(card)]
        team = self._team.current()
        self._notifier.step(team, News(cards, self._news.left_waiting(cards), self._news.work(team)), now)

    def close(self) -> None:
        self._notifier.close()
        self._cards.close()

    def _receive(self) -> None:
        team = self._team.current()
        self._link.serve(lambda incoming: self._handle(incoming, team))
        warming_up = self._bus_time < WARM_UP and self._builder.unheard()
        if self._must_renew and self._builder.roster and not warming_up:
            self._must_renew = False
            self._renew(team)

    def _handle(self, incoming: Incoming, team: Team) -> m.Message | None:
        builder = self._builder
        match incoming.message:
            case m.Heartbeat() as beat if agent := team.agents.get(incoming.sender):
                self._must_renew |= builder.on_heartbeat(agent, beat, self._bus_time)
            case m.Roster() as roster:
                self._supervisor_seen = self._bus_time
                self._must_renew |= builder.on_roster(roster, self._bus_time)
                for name in builder.unheard():
                    self._link.send(name, m.Ping())
            case m.MailReport() as report:
                self._must_renew |= builder.on_mail_report(report)
            case m.Ping() if incoming.sender == "watchdog":
                now = time.monotonic()
                self._bus_time += min(now - self._echo_at, self.tick * 1.2)
                self._echo_at, self._must_renew = now, True
            case m.Ping():
                return m.Done()
            case m.Note(agent, kind, text):
                self._cards.add_event(agent, kind, text)
            case m.Dismiss(number):
                if not (card := next((card for card in self._cards.all_open() if card.id == number), None)):
                    raise UserError(f"There is no open card {number}.")
                self._cards.change(card, dismissed=True)
                self._must_renew = True
                return m.Done()
        return None

    def _renew(self, team: Team) -> None:
        rows = self._builder.rows(team, self._bus_time)
        wanted = self._planner.plan(team, self._bus_time, self._supervisor_is_missing())
        for row in rows:
            if self._verdicts.get(row.name) != (verdict := (row.sight, row.reason)):
                self._verdicts[row.name] = verdict
                self._cards.add_event(row.name, "sight", row.sight + (f" ({row.reason})" if row.reason else ""))
        self._cards.reconcile(wanted, self._builder.has_reported, time.time())
        for row in rows:
            self._apply_on_silence(team, row)
        self._cards.save()
        cards, mail = [card for card in self._cards.all_open() if not card.dismissed], self._builder.mail
        table = m.Table(rows, cards, self._notifier.statuses(), inbox=mail.inbox if mail else 0)
        if (contents := msgspec.msgpack.encode(table)) != self._contents:
            self._contents, self._changed_at = contents, time.monotonic()
        table = msgspec.structs.replace(table, changed_at=self._changed_at)
        self._link.send(EVERYONE, table)
        self._write(msgspec.json.encode(table))
        if team.caps != Caps():
            self._send_team_spend(rows)

    def _supervisor_is_missing(self) -> bool:
        is_alive = locks.is_held(self._paths.lock("supervisor"))
        timeout = HUNG_SUPERVISOR_TIMEOUT if is_alive else DEAD_SUPERVISOR_TIMEOUT
        return self._bus_time - self._supervisor_seen > timeout

    def _was_resumed_since(self, card: m.Card, beat: m.Heartbeat) -> bool:
        """A change tells this, whatever the clock has done. Times are compared only for an earlier watchdog's card."""
        number, before = self._resumed_before.get(card.subject, (0, None))
        if number != card.id:
            unchanged = card.id >= self._first_own_card or beat.resumed_at < card.opened_at
            before = beat.resumed_at if unchanged else None
            self._resumed_before[card.subject] = card.id, before
        return beat.resumed_at != before

    def _apply_on_silence(self, team: Team, row: m.Row) -> None:
        watched, card = self._builder.agents[row.name], self._cards.open_card((CardKind.OUT_OF_SIGHT, row.name))
        if not (card and watched.beat):
            return
        if self._restarting.get(row.name, row.run) != row.run:  # The order was carried out.
            del self._restarting[row.name]
            self._cards.change(card, restarted=True)
        resumed = self._was_resumed_since(card, watched.beat)
        match verdicts.response(team.agents[row.name], watched.verdict, watched.beat, card, resumed):
            case "pause":
                self._link.send(row.name, m.Pause("it went out of sight"))
            case "restart":
                self._restarting[row.name] = row.run
                self._link.send("supervisor", m.Order("restart", row.name, only_run=row.run))

    def _send_team_spend(self, rows: list[m.Row]) -> None:
        for name, others in spent_by_others(rows).items():
            beat = self._builder.agents[name].beat
            if beat and beat.others != others:
                self._link.send(name, m.TeamSpend(others))

    def _write(self, table: bytes) -> None:
        """The file's modification time is the lease, so `status` needs no broker."""
        try:
            if table == self._written:
                os.utime(self._paths.table)
            else:
                replace_file(self._paths.table, table)
            self._written = table
        except OSError as error:
            if self._written:
                log.warning("The table could not be stored: %s", error)
            self._written = b""


def main() -> None:
    service = Service("watchdog")
    watchdog = Watchdog(service)
    for is_due in service.turns(watchdog.tick):
        if is_due:
            watchdog.notify_owner(service.loop.now)
            watchdog.ping_self()
    watchdog.close()


if __name__ == "__main__":
    main()
