"""Enters responses in a ledger, and tells an agent's own from those that a conversation came with. Pure.

A response is known by its id, so its time plays no part in counting it once. Time only tells whether a response that
has never been seen is from before the agent joined the conversation.
"""

from msgspec.structs import astuple, replace

from ...config.team import Price
from ...supervisor.bus.messages import Usage
from ..engines.facts import Spent
from .ledger import Charge, Entry, Ledger, Stay, Tokens, local_day
from .prices import cost_of, cost_of_many

RECENT = 100  # A response can be replaced by a later record of it until this many others have come.
CLOCK_SLACK = 1.0  # Two readings of the clock that differ by less than this are taken to agree.


def count(ledger: Ledger, spent: Spent, prices: dict[str, Price], wall: float) -> bool:
    """Returns whether the ledger has changed. The response must not be one that `settle` has given."""
    tokens = Tokens(spent.input, spent.output, spent.cache_read, spent.cache_write, spent.cache_write_1h)
    if not tokens.total:  # A copy of a record may have its counts blanked.
        return False
    day = local_day(min(spent.at, wall))
    if spent.id in ledger.recent:
        earlier = ledger.recent[spent.id]
        if not earlier or earlier.tokens == tokens:
            return False
        _enter(ledger, earlier, -1)
        day = earlier.day
    charge = ledger.recent[spent.id] = Charge(day, spent.model, tokens, cost_of(spent, prices))
    _enter(ledger, charge, 1)
    return True


def _enter(ledger: Ledger, charge: Charge, sign: int) -> None:
    same = (entry for entry in reversed(ledger.entries) if (entry.day, entry.model) == (charge.day, charge.model))
    if not (entry := next(same, None)):
        ledger.entries.append(entry := Entry(charge.day, charge.model))
    tokens, cost = sign * charge.tokens.total, sign * (charge.cost or 0)
    entry.tokens += tokens
    entry.cost += cost
    unpriced = ledger.usage.unpriced
    if charge.cost is None:
        pairs = zip(astuple(entry.unpriced), astuple(charge.tokens), strict=True)
        entry.unpriced = Tokens(*(old + sign * new for old, new in pairs))
        unpriced = _unpriced_models(ledger)
    ledger.usage = Usage(ledger.usage.tokens + tokens, ledger.usage.cost + cost, unpriced)


def _unpriced_models(ledger: Ledger) -> tuple[str, ...]:
    return tuple(dict.fromkeys(entry.model for entry in ledger.entries if entry.model and entry.unpriced.total))


def settle(ledger: Ledger) -> list[str]:
    """Drop the oldest of the recent responses, and return their ids."""
    oldest = list(ledger.recent)[:-RECENT]
    for response in oldest:
        del ledger.recent[response]
    return oldest


def reprice(ledger: Ledger, prices: dict[str, Price], wall: float) -> bool:
    """Charge what was spent on models whose price has since become known. Returns whether there was any."""
    costs = [
        (entry, cost)
        for entry in (ledger.entries if ledger.usage.unpriced else ())
        if entry.model and entry.unpriced.total
        if (cost := cost_of_many(entry.model, entry.unpriced, prices, wall)) is not None
    ]
    if not costs:
        return False
    for entry, cost in costs:
        entry.cost += cost
        entry.unpriced = Tokens()
    ledger.usage = Usage(
        ledger.usage.tokens, ledger.usage.cost + sum(cost for _, cost in costs), _unpriced_models(ledger)
    )
    for response, charge in ledger.recent.items():
        if charge and charge.cost is None:
            ledger.recent[response] = replace(charge, cost=cost_of_many(charge.model, charge.tokens, prices, wall))
    return True


def is_during(stay: Stay, at: float, wall: float) -> bool:
    """Once the clock has been set back, the times from now until `joined` are still those of earlier responses."""
    return at >= stay.joined or stay.since <= at <= wall + CLOCK_SLACK


def after_clock_change(stay: Stay, began_by: float) -> Stay:
    """`began_by` is a moment, by the clock as it is now, at which the stay is known to have begun."""
    return replace(stay, since=began_by) if began_by < stay.since - CLOCK_SLACK else stay
