"""When mail is held, delivered or forwarded: the table in docs/mail.md, as pure functions.

A missing row means that the lease on the watchdog's table has lapsed.
"""

from typing import Literal

from msgspec import Struct

from ...config.names import title
from ...config.team import Agent, Team
from ...config.text import span
from ..bus.messages import Row

_CANNOT_TAKE = {"paused": "paused", "limited": "at a limit", "blocked": "at a dialog"}
_LEFT = "left:"  # No agent's name has a colon.


class Route(Struct, frozen=True):
    """What happens to one agent's undelivered mail."""

    state: Literal["queued", "held"]
    why: str
    deliver: bool = False  # The agent's worker may claim it.
    forward_after: float | None = None  # Mail that has been held this long is due to go to the lead.
    forward_reason: str = ""  # The lead reads this after the agent's name, as in "Kelly is down".
    closed: bool = False  # Nobody reads this mailbox, so what is only for its agent is cancelled.
    awaits_check_in: bool = False  # Its agent is starting, or is between two runs.
    until: Literal["start", "resume"] | None = None  # the owner's command that it waits for


def left_mailbox(name: str) -> str:
    """Where a removed agent's mail goes, so that a new agent of that name starts with none."""
    return _LEFT + name


def agent_of(mailbox: str) -> str:
    return mailbox.removeprefix(_LEFT)


def route(team: Team, name: str, row: Row | None, team_is_down: bool = False) -> Route:
    who, agent = title(agent_of(name)), team.agents.get(name)
    if team_is_down:
        return Route("held", "the team is not running, so it waits for `inview up`")
    if agent is None or not agent.can_receive_inbox:
        reason = "takes no mail" if agent else "has left the team"
        return Route("held", f"{who} {reason}", forward_after=0, forward_reason=reason, closed=True)
    if row is None:
        return Route("held", "inview's watchdog is not reporting, so nobody is known to be in sight")
    if row.away:
        forward_reason = "is down" if row.sight == "down" else "is out of sight"
        wait = team.mail.forward_after
        onward = "" if wait is None or team.lead in (None, name) else f"; it goes to the lead after {span(wait)}"
        return Route("held", f"{who} {forward_reason}{onward}", forward_after=wait, forward_reason=forward_reason)
    if row.sight == "stopped":
        return Route("held", f"{who} is stopped", until="start")
    if row.sight == "down":
        return Route("held", f"{who} is down", awaits_check_in=True)
    if row.activity in _CANNOT_TAKE:
        until = "resume" if row.activity == "paused" else None
        return Route("held", f"{who} is {_CANNOT_TAKE[row.activity]}", until=until)
    if not _listens(agent, row):
        return Route("queued", f"{who} is starting, and gets it after checking in", awaits_check_in=True)
    return Route("queued", f"{who} gets it at the next safe moment", deliver=True)


def _listens(agent: Agent, row: Row) -> bool:
    return row.sight in ("in_sight", "unwatched") or (row.sight == "starting" and agent.checks_in == "first_prompt")


def ends_outage(agent: Agent, row: Row) -> bool:
    """A restart alone does not, or the mail of an agent that fails after each one would be held for ever."""
    return row.sight == "stopped" or _listens(agent, row)


def lead_for(team: Team, name: str, rows: dict[str, Row]) -> str | None:
    """The lead, if it can take this agent's mail now."""
    if team.lead is None or team.lead == name or (row := rows.get(team.lead)) is None:
        return None
    lead = team.agents[team.lead]
    able = lead.can_receive_inbox and _listens(lead, row) and row.activity not in ("paused", "limited")
    return team.lead if able else None


def dead_end(team: Team, name: str, rows: dict[str, Row]) -> str | None:
    """Why mail that is due to be forwarded cannot be, or None if the lead is only a moment away."""
    if team.lead is None:
        return "the team has no lead to pass it to"
    if team.lead == name:
        return "it is the lead's own"
    row = rows.get(team.lead)
    if team.agents[team.lead].can_receive_inbox and (
        row is None or (row.sight in ("starting", "down") and not row.away)
    ):
        return None
    return f"the lead, {title(team.lead)}, cannot take it now"


def task_refusal(team: Team, name: str, row: Row | None, team_is_down: bool = False) -> str | None:
    """Why this agent may not be given a task."""
    if not team.agents[name].can_receive_inbox:
        return f"{title(name)} takes no mail, so cannot be told of a task."
    if team_is_down:
        return None
    if row is None:
        return f"inview's watchdog is not reporting, so {title(name)} is not known to be in sight."
    if row.sight == "out_of_sight":
        return f"{title(name)} is out of sight ({row.reason}), so gets no new work."
    return f"{title(name)} is down, so gets no new work." if row.sight == "down" else None
