"""Marks mail in the owner's inbox as read. `Client.inbox` lists it."""

from collections.abc import Iterable

from ..bus import messages as m
from .client import Client
from .router_requests import ask_router


def mark_read(client: Client, ids: Iterable[int]) -> None:
    """It works while the team is down too."""
    if numbers := tuple(ids):
        ask_router(client, m.MarkRead(numbers))
