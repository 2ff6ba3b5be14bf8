"""Carries out the owner's orders off the UI thread."""

import asyncio
import contextlib
import threading
from collections.abc import Callable
from concurrent.futures import Future

from ...config.errors import UserError
from ...config.names import title
from ..client import actions
from ..client.client import Client
from .feed import explain

Order = Callable[[Client], str]


async def carry_out(config: str, order: Order) -> str:
    """Each order has its own client, as a link belongs to one thread. The thread does not delay quitting."""
    outcome: Future[str] = Future()
    outcome.set_running_or_notify_cancel()

    def run() -> None:
        try:
            with contextlib.closing(Client(config)) as client:
                outcome.set_result(order(client))
        except Exception as error:
            outcome.set_exception(UserError(explain(error)))

    threading.Thread(target=run, daemon=True).start()
    return await asyncio.wrap_future(outcome)


def send(client: Client, to: str, text: str) -> str:
    sent = actions.send(client, client.agent(to), _something(text))
    return f"Mail {sent.id} to {title(sent.to)} is {sent.state}: {sent.why}."


def add_task(client: Client, to: str, text: str) -> str:
    return actions.task(client, "add", text=_something(text), to=client.agent(to) if to else None)


def _something(text: str) -> str:
    if not text.strip():
        raise UserError("There is no text yet.")
    return text
