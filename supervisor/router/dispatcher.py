"""Applies `hold_rules` to the stored mail. It is handed the table and the time, and does no other I/O."""

import sqlite3

from msgspec.structs import replace

from ...config.errors import UserError
from ...config.names import INVIEW, OWNER, find, title
from ...config.team import Team
from ...config.text import count
from ..bus import messages as m
from ..bus.card_kinds import CardKind
from ..bus.mail_size import check_mail_size
from . import hold_rules
from .absences import AbsenceTracker
from .hold_rules import Route
from .mail_store import MailStore
from .tasks import TaskStore

MAX_DEPTH = 10_000
CARD_AFTER = 120.0  # A mailbox that cannot move, or an idle team, gets a card after this long.


def _check_text(text: str) -> None:
    if not text.strip():
        raise UserError("The text is empty.")
    check_mail_size(text)


class MailDispatcher:
    def __init__(self, connection: sqlite3.Connection, team: Team) -> None:
        self._team = team
        self.rows: dict[str, m.Row] = {}  # This is empty while the table's lease has lapsed.
        self.mail = MailStore(connection)
        self._tasks = TaskStore(connection, self.mail)
        self._absences = AbsenceTracker(connection, self.mail, self._tasks)
        self._routes: dict[str, Route] = {}
        self._labels: dict[str, Route] = {}  # These are the routes that the stored mail shows.
        self._labelled_to = 0  # Mail up to this id shows its mailbox's route.
        self._stuck: dict[str, str] = {}  # By mailbox, why its mail cannot be forwarded.
        self._lingering_since: dict[str, float] = {}

    def follow(self, team: Team, rows: dict[str, m.Row]) -> bool:
        """Take the current team and table. Returns whether the table has changed, which calls for a `review`."""
        changed = rows != self.rows
        self._team, self.rows = team, rows
        return changed

    def on_rollback(self) -> None:
        """Drop what is in memory about changes that were not stored."""
        self.mail.recount()
        self._labels.clear()

    def accept(self, sender: str, send: m.Send, now: float) -> m.Accepted:
        row = self.mail.by_key(send.key)
        if not row and send.kind != "mail":
            row = self.mail.undelivered(send.to, send.kind)
        number = row["id"] if row else self._store(sender, send, now)
        self.settle(now)
        row = self.mail.by_id(number)
        assert row
        why = row["why"]
        if row["state"] == "forwarded":
            why += f", so it goes to the lead, {title(row['holder'])}"
        elif row["holder"] in self._stuck:
            why += f", and {self._stuck[row['holder']]}"
        return m.Accepted(number, row["recipient"], row["state"], why)

    def _store(self, sender: str, send: m.Send, now: float) -> int:
        _check_text(send.text)
        if send.kind != "mail":
            return self.mail.add(send.key, send.kind, OWNER if send.kind == "prompt" else INVIEW, sender, send.text)
        to, hops = send.to, 0
        if send.reply_to is not None:
            parent = self.mail.by_id(send.reply_to)
            if not parent or parent["holder"] != sender:
                raise UserError(f"You have no mail {send.reply_to} to reply to.")
            to, hops = parent["sender"], parent["hops"] + 1
        if to in (OWNER, INVIEW):
            raise UserError(f"{title(to)} takes no mail. Answer in your own terminal, which the owner can see.")
        to = find(to, self._team.agents)
        if self.mail.depth.get(to, 0) >= MAX_DEPTH:
            raise UserError(f"{title(to)} already has {MAX_DEPTH:,} messages waiting, which is the limit.")
        parked = f"this thread has gone back and forth {hops} times" if hops >= self._team.mail.max_hops else None
        return self.mail.add(send.key, "mail", sender, to, send.text, hops, parked, now)

    def claim(self, name: str, claim: m.Claim) -> m.Letters:
        row = self.rows.get(name)
        if not row or row.run != claim.run or not hold_rules.route(self._team, name, row).deliver:
            return m.Letters(())
        return m.Letters(self.mail.claim(name, claim.skip))

    def deliver(self, name: str, numbers: tuple[int, ...]) -> None:
        self.mail.deliver(name, numbers)

    def carry_out_task_order(self, sender: str, order: m.TaskOrder) -> str:
        if order.action == "add" or order.text.strip():
            _check_text(order.text)
        return self._tasks.carry_out(order, sender, self._team, self.rows)

    def release(self, number: int) -> None:
        if not self.mail.release(number):
            raise UserError(f"Mail {number} is not held for its hop count.")
        self._labels.clear()

    def review(self, now: float) -> None:
        """Look at every mailbox, because the table or the time has moved on."""
        self._absences.follow(self._team, self.rows)
        for name in list(self.mail.depth):
            self._route(name, now)
        self.settle(now)

    def settle(self, now: float) -> None:
        """Look at the mailboxes that have changed."""
        for name in self.mail.changed:
            route = self._route(name, now)
            self.mail.label(name, route.state, route.why, self._labelled_to + 1)
        self._labelled_to = self.mail.last_id()

    def _route(self, name: str, now: float) -> Route:
        route = hold_rules.route(self._team, name, self.rows.get(name))
        self._routes[name] = route
        if route != self._labels.get(name):
            self._labels[name] = route
            self.mail.label(name, route.state, route.why)
            self.mail.mark_changed(name)
        self._stuck.pop(name, None)
        if route.forward_after is not None and self.mail.has_forwardable(name, now, route.forward_after):
            if lead := hold_rules.lead_for(self._team, name, self.rows):
                why = f"{title(name)} {route.forward_reason}"
                numbers = self.mail.forward(name, lead, now, route.forward_after, why)
                self._absences.note_forwarded(name, numbers)
            elif why := hold_rules.dead_end(self._team, name, self.rows):
                self._stuck[name] = why
        return route

    def take_offers(self, repeat_all: bool) -> dict[str, m.Waiting]:
        """What to offer each worker whose mailbox has changed and, with `repeat_all`, each that has mail."""
        names = self.mail.take_changed()
        if repeat_all:
            names |= {name for name, depth in self.mail.depth.items() if depth}
        return {name: self._waiting(name) for name in names}

    def _waiting(self, name: str) -> m.Waiting:
        deliver = hold_rules.route(self._team, name, self.rows.get(name)).deliver
        return m.Waiting(self.mail.waiting(name) if deliver else ())

    def report(self, now: float) -> m.MailReport:
        depth = {name: number for name, number in self.mail.depth.items() if number and name in self._routes}
        boxes = {name: m.Mailbox(**{self._routes[name].state: number}) for name, number in depth.items()}
        card_requests = []
        for name, why in self._stuck.items():
            text = f"Mail for {title(name)} is stuck ({count(depth.get(name, 0), 'message')}): {title(name)} "
            text += f"{self._routes[name].forward_reason}, and {why}. It is kept; `inview mail` shows it."
            card_requests.append(m.CardRequest(CardKind.MAIL_HELD, name, text))
        for number, sender, to in self.mail.parked:
            text = (
                f"{title(sender)} and {title(to)} have replied to each other {self._team.mail.max_hops} times, and may "
                f"be in a loop, so mail {number} is held. To let them go on: `inview mail --release {number}`"
            )
            card_requests.append(m.CardRequest(CardKind.MAIL_LOOP, to, text))
        return m.MailReport(boxes, (*card_requests, *self._lingering(depth, now)))

    def _lingering(self, depth: dict[str, int], now: float) -> list[m.CardRequest]:
        """Cards for states that are normal for a while, once they have lasted too long."""
        card_requests = {}
        for name in depth:
            if self._routes[name].state == "queued" and not self._routes[name].deliver:
                text = f"Mail for {title(name)} waits, because {title(name)} has not checked in. `inview why {name}`"
                card_requests[name] = m.CardRequest(CardKind.MAIL_WAITING, name, text)
        watched = [row for row in self.rows.values() if row.sight in ("in_sight", "starting", "out_of_sight")]
        if watched and all(row.activity == "idle" for row in watched) and self._tasks.any_open():
            text = "The whole team is idle, but tasks are still open. `inview task list` shows them."
            card_requests[""] = m.CardRequest(CardKind.TEAM_IDLE, None, text)
        # The clock may have been set back since.
        self._lingering_since = {topic: min(self._lingering_since.get(topic, now), now) for topic in card_requests}
        return [
            replace(request, ripe=now - self._lingering_since[subject] >= CARD_AFTER)
            for subject, request in card_requests.items()
        ]

    def describe_team(self, asker: str) -> str:
        lines = []
        for name, agent in self._team.agents.items():
            row = self.rows.get(name)
            roles = [role for role, holds in (("you", name == asker), ("lead", name == self._team.lead)) if holds]
            state = f"{row.sight}, {row.activity}" if row else "not known just now"
            folder = f", folder {agent.folder}" if agent.folder else ""
            lines.append(f"{name}{''.join(f' ({role})' for role in roles)}: {state}{folder}")
        return "\n".join(lines)
