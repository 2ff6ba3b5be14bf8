"""What one agent has spent, by day and model. These are the stored records, and reading them loads no price library.

Their keys never change, and new ones have defaults.
"""

from datetime import date

from msgspec import Struct

from ...supervisor.bus.messages import Usage


class Tokens(Struct, frozen=True, array_like=True):
    """`engines.facts.Spent` explains the counts."""

    input: int = 0
    output: int = 0
    cache_read: int = 0
    cache_write: int = 0
    cache_write_1h: int = 0

    @property
    def total(self) -> int:
        return self.input + self.output + self.cache_read + self.cache_write


class Entry(Struct, omit_defaults=True):
    """The day and the model are None for what the first release counted without recording them."""

    day: str | None  # the local date, as 2027-01-31
    model: str | None
    tokens: int = 0
    cost: float = 0
    unpriced: Tokens = Tokens()  # the part of `tokens` that is missing from `cost`


class Charge(Struct, frozen=True, array_like=True):
    """What one response added to an entry, so that a later record of the same response can replace it."""

    day: str
    model: str
    tokens: Tokens
    cost: float | None


class Stay(Struct, frozen=True):
    """The agent's time in its current conversation. What was spent in it before then is not the agent's."""

    conversation: str | None
    joined: float  # when it began, as the clock read then
    since: float  # the same moment, by a clock that may have been set back


class Ledger(Struct):
    usage: Usage = Usage()  # the sum of the entries
    entries: list[Entry] = []
    stay: Stay | None = None
    recent: dict[str, Charge | None] = {}  # by response id, oldest first; None for one that cannot be replaced
    version: int = 1

    def on(self, day: str) -> Usage:
        entries = [entry for entry in self.entries if entry.day == day]
        unpriced = tuple(entry.model for entry in entries if entry.model and entry.unpriced.total)
        return Usage(sum(entry.tokens for entry in entries), sum(entry.cost for entry in entries), unpriced)


def local_day(moment: float) -> str:
    return date.fromtimestamp(moment).isoformat()
