"""What an agent said when it last finished a turn, and whether the owner has read it."""

import contextlib

from ...config.errors import UserError
from ...workers.turns.store import TurnStore
from ..bus import messages as m
from .agent_caller import runs_under_an_agent
from .client import Client
from .waiting import wait_at_most

_ASK_TIMEOUT = 2.0


def last_message(client: Client, name: str) -> str | None:
    """The whole message, of which the table has only the start."""
    store = TurnStore(client.paths, name)
    turn = store.load().shown
    return store.message(turn.id) if turn else None


def mark_seen(client: Client, name: str, turn_id: str) -> None:
    """The agent no longer shows as done, unless it has finished another turn since."""
    if client.pid(name):
        client.ask(name, m.Seen(turn_id), _ASK_TIMEOUT)


def note_printed(client: Client, name: str, turn_id: str) -> None:
    """A command has printed this turn's message. A `status` right after it agrees, if the team is well."""

    def is_shown() -> bool:
        shown, row = TurnStore(client.paths, name).load().shown, client.row(name)
        return not shown or (row["turn"] == shown.id and not (row["done"] and shown.id == turn_id))

    if client.pid(name) and not runs_under_an_agent():  # An agent does not look for the owner.
        with contextlib.suppress(UserError):
            mark_seen(client, name, turn_id)
            wait_at_most(_ASK_TIMEOUT, is_shown)
