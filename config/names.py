"""The names of agents and services: matching them, and writing them in a sentence."""

import unicodedata
from collections.abc import Collection

from .errors import UserError

SERVICES = ("supervisor", "broker", "watchdog", "router")
OWNER, INVIEW = "owner", "inview"  # These send mail, but are not agents.


def title(name: str) -> str:
    """An agent's name as it is written in a sentence."""
    return name[:1].upper() + name[1:]


def fold(name: str) -> str:
    """The form in which names are compared, whatever their case or Unicode composition."""
    return unicodedata.normalize("NFC", name).casefold()


def find(name: str, known: Collection[str]) -> str:
    """The known name that the owner means, whatever its case."""
    if name in known:
        return name
    for candidate in known:
        if fold(candidate) == fold(name):
            return candidate
    raise UserError(f"There is no agent named {name!r}. Known names: {', '.join(known)}.")
