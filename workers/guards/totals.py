"""The running totals that the first release keeps in memory.json. They are read only to be made into a ledger."""

from msgspec import Struct

from ...supervisor.bus.messages import Usage
from .ledger import Entry, Ledger, Stay, Tokens


class UsageTotals(Struct):
    usage: Usage = Usage()
    since: float | None = None  # Responses before this time are counted already, or were not this team's.
    recent: dict[str, tuple[float, int, float]] = {}  # time, tokens and cost, by response id
    unpriced: dict[str, tuple[int, ...]] = {}  # the four token counts, by model


def ledger_from(totals: UsageTotals, conversation: str | None) -> Ledger:
    """The totals name no day, and name a model only where its price was unknown."""
    unpriced = {model: Tokens(*counts[:4]) for model, counts in totals.unpriced.items()}
    entries = [Entry(None, model, tokens.total, 0, tokens) for model, tokens in unpriced.items()]
    priced = totals.usage.tokens - sum(entry.tokens for entry in entries)
    if priced or totals.usage.cost:
        entries.insert(0, Entry(None, None, priced, totals.usage.cost))
    stay = None if totals.since is None else Stay(conversation, totals.since, totals.since)
    return Ledger(totals.usage, entries, stay, dict.fromkeys(totals.recent))
