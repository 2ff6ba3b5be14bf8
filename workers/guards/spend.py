"""Counts tokens and cost from the transcript, and says when a cap is reached. Pure."""

from datetime import UTC, datetime

import genai_prices

from ...config.names import title
from ...config.team import Agent, Caps, Price, Team
from ...supervisor.bus.card_kinds import CardKind
from ...supervisor.bus.messages import CardRequest, Usage
from ..engines.facts import Spent
from ..state.saved import UsageTotals

_RECENT = 100
_LIFT = "Raise the cap in the config, then: `inview reload`"


def cost_of(spent: Spent, prices: dict[str, Price]) -> float | None:
    """In US dollars, or None if the model has no known price."""
    if price := prices.get(spent.model):
        read, write = (price.input if rate is None else rate for rate in (price.cache_read, price.cache_write))
        cached = spent.cache_read * read + spent.cache_write * write
        return (spent.input * price.input + spent.output * price.output + cached) / 1e6
    usage = genai_prices.Usage(
        input_tokens=spent.input + spent.cache_read + spent.cache_write,
        output_tokens=spent.output,
        cache_read_tokens=spent.cache_read,
        cache_write_tokens=spent.cache_write,
    )
    try:
        when = datetime.fromtimestamp(spent.at, UTC)
        return float(genai_prices.calc_price(usage, spent.model, genai_request_timestamp=when).total_price)
    except (LookupError, ValueError):
        return None


def count(tally: UsageTotals, spent: Spent, prices: dict[str, Price]) -> bool:
    """Returns whether this is a response not seen before."""
    known = spent.id in tally.recent
    if not known and spent.at < (tally.since or 0):
        return False
    tokens = spent.input + spent.output + spent.cache_read + spent.cache_write
    cost = cost_of(spent, prices) if tokens else 0
    _, tokens_before, cost_before = tally.recent.get(spent.id, (0, 0, 0))
    tally.recent[spent.id] = spent.at, tokens, cost or 0
    if len(tally.recent) > _RECENT:
        tally.since = max(tally.since or 0, tally.recent.pop(next(iter(tally.recent)))[0] + 1e-6)
    usage = tally.usage
    if cost is None:
        sums = tally.unpriced.get(spent.model, (0, 0, 0, 0))
        share = (tokens - tokens_before) / tokens  # of a repeated record, only what it adds
        counts = spent.input, spent.output, spent.cache_read, spent.cache_write
        tally.unpriced[spent.model] = tuple(round(old + new * share) for old, new in zip(sums, counts, strict=True))
    total = usage.cost + (cost or 0) - cost_before
    tally.usage = Usage(usage.tokens + tokens - tokens_before, total, tuple(tally.unpriced))
    return not known


def reprice(tally: UsageTotals, prices: dict[str, Price], wall: float) -> None:
    """Charge what was spent on models whose price has since become known."""
    for model, counts in list(tally.unpriced.items()):
        if (cost := cost_of(Spent(wall, "", model, *counts), prices)) is not None:
            del tally.unpriced[model]
            tally.usage = Usage(tally.usage.tokens, tally.usage.cost + cost, tuple(tally.unpriced))


def _reached(caps: Caps, tokens: int, cost: float) -> str | None:
    if caps.tokens is not None and tokens >= caps.tokens:
        return f"{caps.tokens:,} tokens"
    return f"${caps.cost:,.2f}" if caps.cost is not None and cost >= caps.cost else None


def cap_reached(team: Team, agent: Agent, own: Usage, others: Usage) -> CardRequest | None:
    who = title(agent.name)
    if cap := _reached(agent.caps, own.tokens, own.cost):
        return CardRequest(
            CardKind.CAP, agent.name, f"{who} has reached the cap of {cap}, and is kept from spending more. {_LIFT}"
        )
    if cap := _reached(team.caps, own.tokens + others.tokens, own.cost + others.cost):
        return CardRequest(
            CardKind.CAP, None, f"The team has reached its cap of {cap}, and is kept from spending more. {_LIFT}"
        )
    if own.unpriced and (agent.caps.cost is not None or team.caps.cost is not None):
        text = (
            f"{who} has a cost cap, but uses {', '.join(own.unpriced)}, whose price inview does not know, so {who} is "
            "kept from spending more. Give the price under `prices` in the config, then: `inview reload`"
        )
        return CardRequest(CardKind.CAP, agent.name, text)
    return None
