"""Counts tokens and cost from the transcript, and says when a cap is reached. Pure."""

import copy
from datetime import UTC, datetime

import genai_prices

from ...config.names import title
from ...config.team import Agent, Caps, Price, Team
from ...supervisor.bus.card_kinds import CardKind
from ...supervisor.bus.messages import CardRequest, Usage
from ..engines.facts import Spent
from .totals import UsageTotals

_NO_CAPS = Caps()
_RECENT = 100
_RESPONSES_PAST_CAP = 2  # One is the model saying that it stops.
_LIFT = "Raise the cap in the config, then: `inview reload`"


def cost_of(spent: Spent, prices: dict[str, Price]) -> float | None:
    """In US dollars, or None if the model has no known price."""
    if price := prices.get(spent.model):
        read, write = (price.input if rate is None else rate for rate in (price.cache_read, price.cache_write))
        cached = spent.cache_read * read + spent.cache_write * write
        return (spent.input * price.input + spent.output * price.output + cached) / 1e6
    try:
        usage = genai_prices.Usage(
            input_tokens=spent.input + spent.cache_read + spent.cache_write,
            output_tokens=spent.output,
            cache_read_tokens=spent.cache_read,
            cache_write_tokens=spent.cache_write,
        )
        when = datetime.fromtimestamp(spent.at, UTC)
        return float(genai_prices.calc_price(usage, spent.model, genai_request_timestamp=when).total_price)
    except (LookupError, ValueError):
        return None


def count(totals: UsageTotals, spent: Spent, prices: dict[str, Price]) -> bool:
    """Returns whether this is a response not seen before."""
    known = spent.id in totals.recent
    if not known and spent.at < (totals.since or 0):
        return False
    tokens = spent.input + spent.output + spent.cache_read + spent.cache_write
    cost = cost_of(spent, prices) if tokens else 0
    _, tokens_before, cost_before = totals.recent.get(spent.id, (0, 0, 0))
    totals.recent[spent.id] = spent.at, tokens, cost or 0
    if len(totals.recent) > _RECENT:
        totals.since = max(totals.since or 0, totals.recent.pop(next(iter(totals.recent)))[0] + 1e-6)
    usage = totals.usage
    if cost is None:
        sums = totals.unpriced.get(spent.model, (0, 0, 0, 0))
        share = (tokens - tokens_before) / tokens  # A repeated record counts only for what it adds.
        counts = spent.input, spent.output, spent.cache_read, spent.cache_write
        totals.unpriced[spent.model] = tuple(round(old + new * share) for old, new in zip(sums, counts, strict=True))
    total = usage.cost + (cost or 0) - cost_before
    totals.usage = Usage(usage.tokens + tokens - tokens_before, total, tuple(totals.unpriced))
    return not known


def _reprice(totals: UsageTotals, prices: dict[str, Price], wall: float) -> None:
    """Charge what was spent on models whose price has since become known."""
    for model, counts in list(totals.unpriced.items()):
        if (cost := cost_of(Spent(wall, "", model, *counts), prices)) is not None:
            del totals.unpriced[model]
            totals.usage = Usage(totals.usage.tokens, totals.usage.cost + cost, tuple(totals.unpriced))


def _reached(caps: Caps, tokens: int, cost: float) -> str | None:
    if caps.tokens is not None and tokens >= caps.tokens:
        return f"{caps.tokens:,} tokens"
    return f"${caps.cost:,.2f}" if caps.cost is not None and cost >= caps.cost else None


def _cap_reached(team: Team, agent: Agent, own: Usage, others: Usage) -> CardRequest | None:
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


class SpendMeter:
    def __init__(self, totals: UsageTotals) -> None:
        self.totals = copy.deepcopy(totals)
        self.others = Usage()
        self._responses_past_cap = 0
        self._uncounted: str | None = None

    def start(self, wall: float) -> None:
        """A conversation that is taken over from outside the team must not bring its past usage with it."""
        if self.totals.since is None:
            self.totals.since = wall

    def on_spent(self, spent: Spent, team: Team, agent: Agent) -> None:
        was_at_cap = self.cap(team, agent) is not None
        is_new = count(self.totals, spent, team.prices)
        if not was_at_cap:
            self._responses_past_cap = 0
        elif is_new:
            self._responses_past_cap += 1

    def on_counting(self, problem: str | None) -> None:
        """`problem` says why what is being spent cannot be counted, or is None while it can."""
        self._uncounted = problem

    def on_team_spend(self, others: Usage) -> None:
        self.others = others

    def reprice(self, prices: dict[str, Price], wall: float) -> None:
        _reprice(self.totals, prices, wall)

    def cap(self, team: Team, agent: Agent) -> CardRequest | None:
        if agent.caps == team.caps == _NO_CAPS:  # This is asked several times in each step.
            return None
        return _cap_reached(team, agent, self.totals.usage, self.others) or self._cap_uncounted(agent)

    def _cap_uncounted(self, agent: Agent) -> CardRequest | None:
        if not self._uncounted:
            return None
        who = title(agent.name)
        text = (
            f"{who} has a cap, but inview cannot count what {who} spends, so {who} is kept from spending more. "
            f"{self._uncounted} `inview doctor` checks the engine. To go on uncounted, remove the cap from the config, "
            "then: `inview reload`"
        )
        return CardRequest(CardKind.CAP, agent.name, text)

    @property
    def ignores_cap(self) -> bool:
        """The agent goes on spending although it has been told to stop."""
        return self._responses_past_cap >= _RESPONSES_PAST_CAP
