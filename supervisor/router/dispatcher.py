"""Applies `hold_rules` to the stored mail. It is handed the table and the time, and does no other I/O."""

import sqlite3

from ...config.errors import UserError
from ...config.names import INVIEW, OWNER, find, title
from ...config.team import Team
from ...config.text import listed
from ..bus import messages as m
from ..bus.mail_size import check_mail_size
from ..storage import database
from . import hold_rules, inbox, mail_cards
from .absences import AbsenceTracker
from .cancelling import cancel_mail
from .forwarding import Forwarder, Stuck
from .hold_rules import Route
from .hold_timer import HoldTimer
from .mail_store import MailStore, is_urgent
from .members import Members
from .prompts import Prompts
from .tasks import TaskStore

MAX_DEPTH = 10_000


def _check_text(text: str) -> None:
    if not text.strip():
        raise UserError("The text is empty.")
    check_mail_size(text)


class MailDispatcher:
    def __init__(self, connection: sqlite3.Connection, team: Team, team_is_down: bool = False) -> None:
        self._connection, self._team, self._team_is_down = connection, team, team_is_down
        self._applied: Team | None = None  # This is the team that the stored mail has been brought in line with.
        self.rows: dict[str, m.Row] = {}  # This is empty while the table's lease has lapsed.
        self.mail = MailStore(connection)
        self._members = Members(connection, self.mail)
        self._prompts = Prompts(connection, self.mail)
        self._tasks = TaskStore(connection, self.mail, self._members)
        self._absences = AbsenceTracker(connection, self.mail, self._tasks)
        self._forwarder = Forwarder(self.mail, self._tasks, self._members, self._absences)
        self._holds, self._cards = HoldTimer(), mail_cards.CardTimer()
        self._routes: dict[str, Route] = {}
        self._labels: dict[str, Route] = {}  # These are the routes that the stored mail shows.
        self._labelled_to = 0  # Mail up to this id shows its mailbox's route.
        self._stuck: dict[str, Stuck] = {}  # By mailbox, why its mail is not forwarded.

    def follow(self, team: Team, rows: dict[str, m.Row], now: float) -> bool:
        """Take the current team, table and time. Returns whether anything has changed that calls for a `review`."""
        changed = rows != self.rows or team is not self._applied
        self._team, self.rows = team, rows
        self._holds.advance(now, has_table=bool(rows))
        for name, row in rows.items():
            if name in team.agents and hold_rules.ends_outage(team.agents[name], row):
                self._holds.end(name)
        return changed

    def on_rollback(self) -> None:
        """Drop what is in memory about changes that were not stored."""
        self.mail.recount()
        self._labels.clear()
        self._applied = None

    def accept(self, sender: str, send: m.Send) -> m.Accepted:
        if send.kind == "prompt":  # An older worker needs only to hear that this was taken.
            self.open_conversation(sender, m.Opening(send.key, resumed=True))
            self.settle()
            return m.Accepted(0, sender, "queued", "")
        row = self.mail.by_key(send.key)
        if not row and send.kind == "carry_on":
            row = next(iter(self.mail.undelivered(sender, send.kind)), None)
        number = row["id"] if row else self._store(sender, send)
        self.settle(answered=number)
        row = self.mail.by_id(number)
        assert row
        why, holder = row["why"], row["holder"]
        if row["state"] == "forwarded":
            why += f", so it goes to the lead, {title(holder)}"
        elif (stuck := self._stuck.get(holder)) and stuck.needs_owner:
            why += f", and {stuck.why}"
        return m.Accepted(number, row["recipient"], row["state"], why, is_urgent(row))

    def _store(self, sender: str, send: m.Send) -> int:
        _check_text(send.text)
        if send.kind == "carry_on":
            return self.mail.add(send.key, send.kind, INVIEW, sender, send.text)
        to, hops = send.to, 0
        if send.reply_to is not None:
            parent = self.mail.by_id(send.reply_to)
            if not parent or parent["holder"] != sender:
                raise UserError(f"You have no mail {send.reply_to} to reply to.")
            if not to and parent["id"] <= self._members.last_mail(parent["sender"]):
                raise UserError(f"The {title(parent['sender'])} who sent mail {parent['id']} has left the team.")
            to, hops = parent["sender"], parent["hops"] + 1
        if to == INVIEW:
            raise UserError("inview itself takes no mail. To reach the owner, send mail to `owner`.")
        if (to := find(to, [*self._team.agents, OWNER])) == OWNER:
            return inbox.add_mail(self.mail, send.key, sender, send.text)
        if self.mail.depth.get(to, 0) >= MAX_DEPTH:
            raise UserError(f"{title(to)} already has {MAX_DEPTH:,} messages waiting, which is the limit.")
        parked = f"this thread has gone back and forth {hops} times" if hops >= self._team.mail.max_hops else None
        return self.mail.add(
            send.key, "mail", sender, to, send.text, hops, parked, urgent=send.urgent, alone=send.alone
        )

    def open_conversation(self, name: str, opening: m.Opening) -> None:
        if not (agent := self._team.agents.get(name)):
            return
        if self._prompts.open(agent, opening.key) and not opening.resumed:
            for mail in self.mail.undelivered(name, "carry_on"):
                self.mail.cancel(mail, "it was for an earlier conversation")

    def claim(self, name: str, claim: m.Claim) -> m.Letters:
        row = self.rows.get(name)
        if not row or row.run != claim.run or not hold_rules.route(self._team, name, row).deliver:
            return m.Letters(())
        self._prompts.before_claim(self._team.agents[name], claim.skip)
        self.settle()
        return m.Letters(self.mail.claim(name, claim.skip, claim.only_urgent))

    def deliver(self, name: str, numbers: tuple[int, ...]) -> None:
        self.mail.deliver(name, numbers)
        if name not in self._team.agents:
            self._prompts.on_delivered_after_leaving(name, numbers)

    def carry_out_task_order(self, sender: str, order: m.TaskOrder) -> str:
        if order.action == "add" or order.text.strip():
            _check_text(order.text)
        answer = self._tasks.carry_out(order, sender, self._team, self._task_refusal)
        if self._team_is_down and order.action != "done":
            answer += " The team is not running, so it waits for `inview up`."
        return answer

    def _task_refusal(self, name: str) -> str | None:
        return hold_rules.task_refusal(self._team, name, self.rows.get(name), self._team_is_down)

    def release(self, number: int) -> None:
        if not self.mail.release(number):
            raise UserError(f"Mail {number} is not held for its hop count.")
        self._labels.clear()

    def take_back(self, request: m.TakeBack) -> m.TakenBack:
        if request.what == "task":
            return self._tasks.remove(request.id, self._team)
        return cancel_mail(request.id, self._team, self.mail, self._tasks, self._members)

    def review(self) -> None:
        """Look at every mailbox, because the team, the table or the time has moved on."""
        if self._team is not self._applied:
            for name in self._members.follow(self._team):
                self._on_left(name)
            self._prompts.follow(self._team)
            self._applied = self._team
        self._absences.follow(self._team, self.rows)
        for name in list(self.mail.depth):
            self._route(name)
        self.settle()

    def _on_left(self, name: str) -> None:
        who, lead = title(name), self._team.lead
        self._prompts.withdraw(name, f"{who} has left the team")
        self._absences.forget(name)
        self._holds.end(name)
        self._stuck.pop(name, None)
        tasks = self._tasks.hand_back(name)
        mail = [row for row in self.mail.undelivered(name, "mail") if not row["task"]]
        self.mail.leave_behind(name)
        self._members.draw_line(name)  # The mail about its tasks is the old agent's too.
        self._labels.clear()
        onward = f"goes to the lead, {title(lead)}" if lead and lead != name else "is kept for the owner, on a card"
        self._forwarder.tell_senders(self._team, mail, f"was not delivered, as {who} has left the team. It {onward}")
        parts = [("mail", [row["id"] for row in mail]), ("task", tasks)]
        if work := " and ".join(f"{what} {listed(numbers)}" for what, numbers in parts if numbers):
            database.record_event(self._connection, name, "work_left", f"What {who} left {onward}: {work}.")

    def settle(self, answered: int | None = None) -> None:
        """Look at the mailboxes that have changed. The sender of `answered` is about to hear what became of it."""
        seen: set[str] = set()
        while names := [name for name in self.mail.changed if name not in seen]:  # Forwarding changes others.
            seen.update(names)
            for name in names:
                self._route(name, answered)
        for name in seen:
            self.mail.label(name, self._routes[name].state, self._routes[name].why, self._labelled_to + 1)
        self._labelled_to = self.mail.last_id()

    def _route(self, name: str, answered: int | None = None) -> None:
        route = self._routes[name] = hold_rules.route(self._team, name, self.rows.get(name), self._team_is_down)
        if route != self._labels.get(name):
            self._labels[name] = route
            self.mail.label(name, route.state, route.why)
            self.mail.mark_changed(name)
        self._stuck.pop(name, None)
        if route.forward_after is None or not self.mail.depth.get(name):
            return
        due = self.mail.last_id()
        if route.closed:
            for mail in self.mail.undelivered(name, "notice", "carry_on"):
                self.mail.cancel(mail, route.why)
        else:
            due = self._holds.due(name, due, route.forward_after)
        if stuck := self._forwarder.forward(self._team, self.rows, name, route, due, answered):
            self._stuck[name] = stuck

    def take_offers(self, repeat_all: bool) -> dict[str, m.Waiting]:
        """What to offer each worker whose mailbox has changed and, with `repeat_all`, each that has mail."""
        names = self.mail.take_changed()
        if repeat_all:
            names |= {name for name, depth in self.mail.depth.items() if depth}
        return {name: self._waiting(name) for name in names}

    def _waiting(self, name: str) -> m.Waiting:
        if not hold_rules.route(self._team, name, self.rows.get(name)).deliver:
            return m.Waiting(())
        return m.Waiting(self.mail.waiting(name), self.mail.waiting(name, only_urgent=True))

    def report(self, now: float) -> m.MailReport:
        depth = {name: number for name, number in self.mail.depth.items() if number and name in self._routes}
        boxes = {name: m.Mailbox(**{self._routes[name].state: number}) for name, number in depth.items()}
        requests = [mail_cards.loop(mail, self._team.mail.max_hops) for mail in self.mail.parked]
        for name, number in depth.items():
            route = self._routes[name]
            if stuck := self._stuck.get(name):
                requests.append(mail_cards.stuck(name, route, number, stuck.why, at_once=stuck.needs_owner))
            elif route.until and self.mail.due(name, self._labelled_to, claimed_too=True, most=1):
                requests.append(mail_cards.awaits_owner(name, route))
            elif route.awaits_check_in:
                requests.append(mail_cards.not_checked_in(name))
        watched = [row for row in self.rows.values() if row.sight in ("in_sight", "starting", "out_of_sight")]
        if watched and all(row.activity == "idle" for row in watched) and self._tasks.any_open():
            requests.append(mail_cards.team_idle())
        return m.MailReport(boxes, self._cards.ripen(requests, now), self.mail.unread, self.mail.newest_for_owner)

    def describe_team(self, asker: str) -> str:
        lines = []
        for name, agent in self._team.agents.items():
            row = self.rows.get(name)
            roles = [role for role, holds in (("you", name == asker), ("lead", name == self._team.lead)) if holds]
            state = f"{row.sight}, {row.activity}" if row else "not known just now"
            folder = f", folder {agent.folder}" if agent.folder else ""
            lines.append(f"{name}{''.join(f' ({role})' for role in roles)}: {state}{folder}")
        lines.append(f"{OWNER}: the person who runs this team. Mail notifies them, so send only what they need.")
        return "\n".join(lines)
