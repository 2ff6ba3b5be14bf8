"""Runs an action off the UI thread, so that a slow service never holds up a key press."""

import asyncio
import contextlib
import threading
from collections.abc import Callable
from concurrent.futures import Future
from typing import TypeVar

from ...config.errors import UserError
from ..client.client import Client

T = TypeVar("T")
ClientCall = Callable[[Client], str | None]


def explain(error: Exception) -> str:
    return str(error) if isinstance(error, UserError) else f"{type(error).__name__}: {error}"


async def carry_out(config: str, call: Callable[[Client], T]) -> T:
    """Each call has its own client, as a link belongs to one thread. The thread does not delay quitting."""
    outcome: Future[T] = Future()
    outcome.set_running_or_notify_cancel()

    def work() -> None:
        try:
            with contextlib.closing(Client(config)) as client:
                outcome.set_result(call(client))
        except Exception as error:
            outcome.set_exception(UserError(explain(error)))

    threading.Thread(target=work, daemon=True).start()
    return await asyncio.wrap_future(outcome)
