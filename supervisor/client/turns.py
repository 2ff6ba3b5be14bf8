"""What an agent said when it last finished a turn, and whether the owner has read it."""

import contextlib

from ...config.errors import UserError
from ..bus import messages as m
from .client import Client

_ASK_TIMEOUT = 2.0


def last_message(client: Client, name: str) -> str | None:
    """The whole message, of which the table has only the start."""
    with contextlib.suppress(UserError):
        if client.pid(name) and (finished := client.ask(name, m.Inspect(whole=True), _ASK_TIMEOUT).finished):
            return finished.message
    return client.row(name)["last_message"]


def mark_seen(client: Client, name: str, turn_id: str) -> None:
    """The agent no longer shows as done, unless it has finished another turn since."""
    if client.pid(name):
        client.ask(name, m.Seen(turn_id), _ASK_TIMEOUT)
