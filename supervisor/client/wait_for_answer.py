"""Waits for the answer to one letter, from whichever agent gets it."""

from typing import NamedTuple

import msgspec

from ...config.names import title
from ...config.team import TeamFile
from ...workers.turns.records import EndedTurn
from ...workers.turns.store import TurnStore
from ..bus.messages import Row
from ..router import hold_rules
from ..storage import queries
from ..storage.records import MailRecord
from . import wait_rules
from .client import Client
from .status import TeamStatus
from .wait_for_agent import refuse_own_tool
from .wait_loop import GaveUpError, WaitLoop
from .wait_rules import Obstacle

_RECORDED_WITHIN = 5.0


class Answer(NamedTuple):
    agent: str
    turn: EndedTurn
    replies: list[MailRecord]  # what it sent to the owner about that letter
    message: str | None

    @property
    def text(self) -> str:
        parts = (*(reply["text"] for reply in self.replies), self.message or "")
        return "\n\n".join(dict.fromkeys(part.rstrip("\n") for part in parts if part.strip()))


def wait(client: Client, number: int, name: str, loop: WaitLoop) -> Answer:
    while True:
        mail = queries.one_mail(client.paths, number)
        if not mail or mail["state"] == "cancelled":
            raise GaveUpError(f"Mail {number} was cancelled: {mail['why']}." if mail else f"Mail {number} has gone.")
        if (holder := hold_rules.agent_of(mail["forwarded_to"] or mail["to"])) != name:
            loop.note(f"Mail {number} went to the lead, {title(holder)}: {mail['why']}.", at_once=True)
            refuse_own_tool(client, name := holder)
        # A turn answers only mail that has been delivered, and the worker stores the turn before it reports that.
        store = TurnStore(client.paths, name)
        turns = store.load()
        is_open = bool(turns.open and number in turns.open.mail)
        if mail["delivered_at"] and not is_open and (turn := turns.answering(number)):
            return Answer(name, turn, _replies(client, turn, number), store.message(turn.id))
        status = client.status()
        obstacle, row = wait_rules.obstacle(status, name), wait_rules.row_of(status, name)
        if mail["delivered_at"] and not is_open:
            why = f"{title(name)} has had mail {number}, but its worker, perhaps an older build's, has no record of it."
            obstacle = obstacle or Obstacle(why, _RECORDED_WITHIN)
        elif not mail["delivered_at"] and status["running"] and not status["stale"]:
            obstacle = _obstacle_to_mail(client, status, mail, name, obstacle)
        if row and row["activity"] == "blocked":
            loop.note(wait_rules.request(row), at_once=wait_rules.is_quoted(row))
        elif mail["state"] == "held":
            loop.note(f"Mail {number} is held: {mail['why']}.")
        else:
            loop.note(wait_rules.delay(row) if row and not obstacle else None)
        loop.pause(name, obstacle)


def _replies(client: Client, turn: EndedTurn, number: int) -> list[MailRecord]:
    ids = (reply.id for reply in turn.work.acts.replies if reply.to_mail in (number, None))
    return [mail for one in ids if (mail := queries.one_mail(client.paths, one))]


def _obstacle_to_mail(
    client: Client, status: TeamStatus, mail: MailRecord, name: str, to_agent: Obstacle | None
) -> Obstacle | None:
    """What stops the agent does not matter if the lead is going to get the mail."""
    team = TeamFile(client.paths.team).current()
    rows = {row["name"]: msgspec.convert(row, Row) for row in status["agents"]}
    route = hold_rules.route(team, name, rows.get(name))
    if route.forward_after is None:
        return to_agent
    why = hold_rules.dead_end(team, name, rows) if not hold_rules.lead_for(team, name, rows) else None
    if not why and name in team.agents and queries.was_claimed(client.paths, mail["id"]):
        why = "it is not passed on, since its engine has been handed it"
    return Obstacle(f"{title(name)} {route.forward_reason}, and {why}.", wait_rules.BRIEF) if why else None
