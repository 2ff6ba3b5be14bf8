"""What an agent said when it last finished a turn, and whether the owner has read it."""

from ...workers.turns.store import TurnStore
from ..bus import messages as m
from .client import Client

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
