"""One agent's spend against its own cap and the team's."""

import math
import time
from typing import Literal

from msgspec.structs import replace

from ...config.paths import Paths
from ...config.team import Agent, Caps, Team
from ...supervisor.bus.messages import CardRequest, Usage
from ..engines.facts import Spent
from .bookkeeper import Bookkeeper
from .caps import Spending, added, cap_reached, cap_uncounted, cap_unreadable, daily_cap_reached
from .ledger import local_day
from .team_spend import OthersSpend

READ_OTHERS_EVERY = 0.5

_NO_CAPS = Caps()
_RESPONSES_PAST_CAP = 2  # One is the model saying that it stops.


class SpendMeter:
    def __init__(self, paths: Paths, name: str, conversation: str | None, team: Team) -> None:
        self._books, self._others = Bookkeeper(paths, name, conversation), OthersSpend(paths, name)
        self.heard = Usage()  # what the watchdog last said that the others have spent
        self._heard_at_reading = Usage()
        self._today: tuple[str, Usage, Usage] | None = None  # a day, the ledger's total then, and that day's part of it
        self._read_others_at = -math.inf
        self._responses_past_cap = 0
        self._uncounted: dict[str, str | None] = {}
        self.on_team(team)

    @property
    def usage(self) -> Usage:
        return self._books.ledger.usage

    @property
    def ledger_problem(self) -> str | None:
        return self._books.problem

    def on_launched(self) -> None:
        self._books.on_launched()

    def on_spent(self, spent: Spent, conversation: str | None, team: Team, agent: Agent) -> None:
        was_at_cap = self.cap(team, agent) is not None
        self._books.follow(conversation)
        is_new = self._books.add(spent if spent.id else replace(spent, id=repr(spent.at)), team.prices)
        if not was_at_cap:
            self._responses_past_cap = 0
        elif is_new:
            self._responses_past_cap += 1

    def on_within_caps(self) -> None:
        """Responses past a cap that has lifted, as yesterday's has, do not count against the next one."""
        self._responses_past_cap = 0

    def on_counting(self, problem: str | None, source: Literal["transcript", "proxy"] = "transcript") -> None:
        """`problem` says why what is being spent cannot be counted, or is None while it can."""
        self._uncounted[source] = problem

    def on_team(self, team: Team) -> None:
        self._books.reprice(team.prices)
        self._read_others_at = -math.inf

    def on_team_spend(self, others: Usage, team: Team) -> None:
        """This spares an idle worker from reading ledgers. It leaves out removed agents, so it is only a minimum."""
        self.heard, before = others, self._heard_at_reading
        if team.caps.is_daily:
            # The watchdog knows no days. So the ledgers are read once what it has added could reach a daily cap.
            day = local_day(time.time())
            known = added(self._own(day).today, self._of_others(day).today)
            most = added(known, Usage(others.tokens - before.tokens, others.cost - before.cost))
            if daily_cap_reached(team.caps, most) and not daily_cap_reached(team.caps, known):
                self._read_others_at = -math.inf

    def read_others(self, team: Team, now: float, may_spend: bool) -> None:
        """Unless the agent may be about to spend, they are read only at the start and after a reload."""
        is_due = may_spend or self._others.problem or self._read_others_at == -math.inf
        if team.caps != _NO_CAPS and is_due and now - self._read_others_at >= READ_OTHERS_EVERY:
            self._read_others_at, self._heard_at_reading = now, self.heard
            self._others.read(team.prices, local_day(time.time()))

    def mark_unsaved(self) -> None:
        self._books.mark_unsaved()

    def save(self, conversation: str | None) -> bool:
        """Returns whether all that has been counted is stored."""
        self._books.follow(conversation)
        return self._books.save()

    def cap(self, team: Team, agent: Agent) -> CardRequest | None:
        if agent.caps == team.caps == _NO_CAPS:  # This is asked several times in each step.
            return None
        day = local_day(time.time())
        if reached := cap_reached(team, agent, self._own(day), self._of_others(day)):
            return reached
        if self._books.problem:
            return cap_unreadable(agent.name, self._books.problem)
        if self._others.problem and team.caps != _NO_CAPS:
            return cap_unreadable(None, self._others.problem)
        problem = next(filter(None, self._uncounted.values()), None)
        return cap_uncounted(agent, problem) if problem else None

    def _own(self, day: str) -> Spending:
        if not self._today or self._today[:2] != (day, self.usage):
            self._today = day, self.usage, self._books.ledger.on(day)
        return Spending(self.usage, self._today[2])

    def _of_others(self, day: str) -> Spending:
        (ever, today), heard = self._others.spending, self.heard
        at_least = Usage(max(ever.tokens, heard.tokens), max(ever.cost, heard.cost))
        return Spending(at_least, today if day == self._others.day else Usage())

    @property
    def ignores_cap(self) -> bool:
        """The agent goes on spending although it has been told to stop."""
        return self._responses_past_cap >= _RESPONSES_PAST_CAP
