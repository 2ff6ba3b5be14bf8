"""Waits until an agent is idle, or needs the owner."""

import time
from typing import Literal, NamedTuple

from ...config.names import title
from ...config.team import TeamFile
from ...workers.state.saved import SavedStateFile
from ...workers.turns.records import EndedTurn
from ...workers.turns.store import TurnStore
from ..storage import queries
from . import wait_rules
from .agent_caller import is_run_by
from .client import Client
from .status import AgentRow
from .wait_loop import GaveUpError, WaitLoop

_QUOTED_WITHIN = 1.0  # A dialog may be on the screen before its hook has said what it asks.

State = Literal["idle", "blocked"]


class Reached(NamedTuple):
    state: State
    row: AgentRow
    turn: EndedTurn | None = None  # if it is idle, the turn to tell the owner of
    message: str | None = None


def wait(client: Client, name: str, states: tuple[State, ...], loop: WaitLoop) -> Reached:
    refuse_own_tool(client, name)
    store, blocked_at = TurnStore(client.paths, name), None
    while True:
        # Work moves from the worker's memory to the mail, to its turns and to the table. It is looked for in that
        # order, so that it cannot slip between two looks.
        is_free = "idle" in states and not _has_work_coming(client, name)
        turns = store.load()
        status = client.status()
        row, obstacle = wait_rules.row_of(status, name), wait_rules.obstacle(status, name)
        if row and row["worker_pid"] != client.pid(name):  # The table has yet to show that its worker has gone.
            row = None
        if not (row and row["activity"] == "blocked"):
            blocked_at = None
        if row and row["activity"] == "blocked":
            blocked_at = blocked_at or time.monotonic()
            if "blocked" not in states:
                loop.note(wait_rules.request(row), at_once=wait_rules.is_quoted(row))
            elif wait_rules.is_quoted(row) or loop.is_over or time.monotonic() - blocked_at >= _QUOTED_WITHIN:
                return Reached("blocked", row)
        elif row and is_free and not turns.open and wait_rules.is_idle(row) and store.load() == turns:
            last = turns.ended[-1] if turns.ended else None
            turn = turns.shown if last and last.outcome == "done" else last
            return Reached("idle", row, turn, store.message(turn.id) if turn else None)
        else:
            loop.note(wait_rules.delay(row) if row and not obstacle else None)
        loop.pause(name, obstacle)


def _has_work_coming(client: Client, name: str) -> bool:
    """A worker that has just started has yet to ask for the config's prompt, or to be told to carry on."""
    saved = SavedStateFile(client.paths, name).load()
    if not saved.prompted or saved.interrupted:
        return True
    if not (queries.has_mail_coming(client.paths, name) and client.pid(name)):
        return False
    agent = TeamFile(client.paths.team).current().agents.get(name)
    return bool(agent and agent.can_receive_inbox)


def refuse_own_tool(client: Client, name: str) -> None:
    if (pid := client.pid(name)) and is_run_by(pid, client.row(name)["run"]):
        raise GaveUpError(
            f"{title(name)}'s own tool ran this, and {title(name)} cannot finish its turn while it waits."
        )
