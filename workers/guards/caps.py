"""Says whether a cap stops an agent, and words its card. Pure."""

from ...config.names import title
from ...config.team import Agent, Caps, Team
from ...supervisor.bus.card_kinds import CardKind
from ...supervisor.bus.messages import CardRequest, Usage

_LIFT = "Raise the cap in the config, then: `inview reload`"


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
