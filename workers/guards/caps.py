"""Says whether a cap stops an agent, and words its card. Pure."""

from typing import NamedTuple

from ...config.names import title
from ...config.team import Agent, Caps, Team
from ...supervisor.bus.card_kinds import CardKind
from ...supervisor.bus.messages import CardRequest, Usage

_LIFT = "Raise the cap in the config, then: `inview reload`"
_RESETS = "The count starts again at midnight. To go on sooner, raise the cap in the config, then: `inview reload`"


class Spending(NamedTuple):
    ever: Usage = Usage()
    today: Usage = Usage()


def added(*usages: Usage) -> Usage:
    return Usage(sum(usage.tokens for usage in usages), sum(usage.cost for usage in usages))


def _reached(tokens: int | None, cost: float | None, usage: Usage) -> str | None:
    if tokens is not None and usage.tokens >= tokens:
        return f"{tokens:,} tokens"
    return f"${cost:,.2f}" if cost is not None and usage.cost >= cost else None


def daily_cap_reached(caps: Caps, today: Usage) -> str | None:
    return _reached(caps.tokens_per_day, caps.cost_per_day, today)


def cap_reached(team: Team, agent: Agent, own: Spending, others: Spending) -> CardRequest | None:
    """A cap that midnight does not lift is named first, so that the card promises no reset that would not help."""
    who, stop = title(agent.name), "and is kept from spending more."
    if cap := _reached(agent.caps.tokens, agent.caps.cost, own.ever):
        return CardRequest(CardKind.CAP, agent.name, f"{who} has reached the cap of {cap}, {stop} {_LIFT}")
    if cap := _reached(team.caps.tokens, team.caps.cost, added(own.ever, others.ever)):
        return CardRequest(CardKind.CAP, None, f"The team has reached its cap of {cap}, {stop} {_LIFT}")
    if unpriced := _unpriced_under_a_cap((agent.caps, team.caps), own):
        text = (
            f"{who} has a cost cap, but uses {', '.join(unpriced)}, whose price inview does not know, so {who} is "
            "kept from spending more. Give the price under `prices` in the config, then: `inview reload`"
        )
        return CardRequest(CardKind.CAP, agent.name, text)
    if cap := daily_cap_reached(agent.caps, own.today):
        return CardRequest(CardKind.CAP, agent.name, f"{who} has reached the daily cap of {cap}, {stop} {_RESETS}")
    if cap := daily_cap_reached(team.caps, added(own.today, others.today)):
        return CardRequest(CardKind.CAP, None, f"The team has reached its daily cap of {cap}, {stop} {_RESETS}")
    return None


def _unpriced_under_a_cap(all_caps: tuple[Caps, ...], own: Spending) -> tuple[str, ...]:
    if any(caps.cost is not None for caps in all_caps):
        return own.ever.unpriced
    return own.today.unpriced if any(caps.cost_per_day is not None for caps in all_caps) else ()


def cap_uncounted(agent: Agent, problem: str) -> CardRequest:
    who = title(agent.name)
    text = (
        f"{who} has a cap, but inview cannot count what {who} spends, so {who} is kept from spending more. "
        f"{problem} `inview doctor` checks the engine, and a restart tries again. To go on uncounted, remove the "
        "cap from the config, then: `inview reload`"
    )
    return CardRequest(CardKind.CAP, agent.name, text)


def cap_unreadable(name: str | None, problem: str) -> CardRequest:
    """`name` is None for the team's cap."""
    who = title(name) if name else "The team"
    text = f"{who} has a cap, but inview cannot tell how much of it is used, so nothing more may be spent. {problem}"
    return CardRequest(CardKind.CAP, name, text)
