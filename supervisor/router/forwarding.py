"""Passes mail on to the lead when its holder is away, takes no mail or has left, and tells those who sent it."""

import sqlite3
from collections import defaultdict
from collections.abc import Iterable
from typing import NamedTuple

from ...config.names import title
from ...config.team import Team
from ...config.text import listed
from ..bus.messages import Row
from . import hold_rules
from .absences import AbsenceTracker
from .hold_rules import Route, agent_of
from .mail_store import MailStore
from .members import Members
from .tasks import TaskStore


class Stuck(NamedTuple):
    why: str
    needs_owner: bool  # Otherwise it may well move by itself in a moment.


class Forwarder:
    def __init__(self, mail: MailStore, tasks: TaskStore, members: Members, absences: AbsenceTracker) -> None:
        self._mail, self._tasks, self._members, self._absences = mail, tasks, members, absences

    def forward(
        self, team: Team, rows: dict[str, Row], mailbox: str, route: Route, due: int, answered: int | None
    ) -> Stuck | None:
        """Forward the mail up to the id `due`, and say why any stays. The sender of `answered` is about to be told."""
        has_left = mailbox != agent_of(mailbox)
        lead = hold_rules.lead_for(team, mailbox, rows)
        if lead:
            last_for_namesake = self._members.last_mail(lead)
            moving = [
                row
                for row in self._mail.due(mailbox, due, claimed_too=has_left)
                if row["recipient"] != lead or row["id"] > last_for_namesake
            ]
            for row in moving:
                self._mail.move(row, lead, _reason(row, agent_of(mailbox), route))
                if row["task"]:
                    self._tasks.follow_mail(row["task"], lead)
            if moving and not has_left:  # The senders of the rest were told at the removal.
                self._absences.note_forwarded(mailbox, [row["id"] for row in moving])
                news = f"went to the lead, {title(lead)}, as {title(mailbox)} {route.forward_reason}"
                self.tell_senders(team, [row for row in moving if row["id"] != answered], news)
        if self._mail.due(mailbox, due, claimed_too=has_left, most=1):
            if lead:
                return Stuck(f"the lead, {title(lead)}, is not the {title(lead)} that it was for", needs_owner=True)
            if why := hold_rules.dead_end(team, mailbox, rows):
                return Stuck(why, needs_owner=True)
            return Stuck("the lead is not ready for it", needs_owner=False)
        if self._mail.due(mailbox, due, claimed_too=True, most=1):
            return Stuck("it is not passed on, since its engine has been handed it", needs_owner=False)
        return None

    def tell_senders(self, team: Team, mail: Iterable[sqlite3.Row], news: str) -> None:
        """One notice for each sender. The lead needs none, since it gets the mail itself."""
        numbers: dict[str, list[int]] = defaultdict(list)
        for row in mail:
            if (sender := self._members.sender(team, row)) and sender != team.lead:
                numbers[sender].append(row["id"])
        for sender, own in numbers.items():
            self._mail.notify(sender, f"Your mail {listed(own)} {news}.")


def _reason(row: sqlite3.Row, holder: str, route: Route) -> str:
    who = title(holder)
    if row["recipient"] != holder:
        who = f"it was for {title(row['recipient'])}, and {who}, who held it,"
    begun = ", and work on it may have begun" if row["claimed"] else ""
    return f"{who} {route.forward_reason}{begun}"
