"""What a response costs, by the owner's prices or else by the genai-prices library. Pure."""

import contextlib
import re
from datetime import UTC, datetime

import genai_prices
from msgspec.structs import astuple

from ...config.team import Price
from ..engines.facts import Spent
from .ledger import Tokens

_HOUR_CACHE_FACTOR = 2  # Anthropic charges twice the input price to keep a prompt cached for an hour.
_SHORT_PROMPT = 10_000  # tokens; no provider charges its rate for long prompts at this size
_BEDROCK_NAME = re.compile(r"arn:aws|([a-z-]+\.)?[a-z][a-z0-9]*\.[a-z]")  # us.anthropic.claude-opus-4-7
_ANTHROPIC_ON_BEDROCK = re.compile(r"\banthropic\.(.+?)(-v\d+(:\d+)?)?(\[1m])?$")
_ROUTING_SUFFIX = re.compile(r":(nitro|floor|exacto|online)$")  # OpenRouter's ways to choose a host for one model


def cost_of(spent: Spent, prices: dict[str, Price]) -> float | None:
    """In US dollars, or None if the model has no known price."""
    if price := prices.get(spent.model) or prices.get(_without_profile(spent.model)):
        return _at_owners_price(spent, price)
    for provider, model in _listings(spent.model):
        with contextlib.suppress(LookupError, ValueError):
            return _at_list_price(spent, provider, model)
    return None


def cost_of_many(model: str, tokens: Tokens, prices: dict[str, Price], wall: float) -> float | None:
    """The cost of a sum of responses, which must not be taken for one very long prompt."""
    scale = max(tokens.total / _SHORT_PROMPT, 1)
    if model in prices or scale == 1:
        return cost_of(Spent(wall, "", model, *astuple(tokens)), prices)
    for_an_hour = min(tokens.cache_write_1h, tokens.cache_write)
    size = _SHORT_PROMPT
    samples = (
        (tokens.input, Spent(wall, "", model, size, 0)),
        (tokens.output, Spent(wall, "", model, 0, size)),
        (tokens.cache_read, Spent(wall, "", model, 0, 0, size)),
        (tokens.cache_write - for_an_hour, Spent(wall, "", model, 0, 0, 0, size)),
        (for_an_hour, Spent(wall, "", model, 0, 0, 0, size, size)),
    )
    total = 0.0
    for number, sample in samples:
        if (cost := cost_of(sample, prices)) is None:
            return None
        total += cost * number / size
    return total


def _without_profile(model: str) -> str:
    """Anthropic's own name for a model that Bedrock has named."""
    return found[1] if (found := _ANTHROPIC_ON_BEDROCK.search(model)) else model


def _at_owners_price(spent: Spent, price: Price) -> float:
    read, write = (price.input if rate is None else rate for rate in (price.cache_read, price.cache_write))
    write_1h = price.input * _HOUR_CACHE_FACTOR if price.cache_write_1h is None else price.cache_write_1h
    for_an_hour = min(spent.cache_write_1h, spent.cache_write)
    cached = spent.cache_read * read + (spent.cache_write - for_an_hour) * write + for_an_hour * write_1h
    return (spent.input * price.input + spent.output * price.output + cached) / 1e6


def _listings(model: str) -> list[tuple[str | None, str]]:
    """The providers and names under which to look, best first. The library tells a provider only by a maker's name."""
    name = model.lower()
    if "/" in name and not name.startswith("arn:"):
        name = _ROUTING_SUFFIX.sub("", name)
        # A gateway's or Vertex AI's name ends in the maker's, and costs the same. A variant, such as `:free`, does not.
        last = name.rpartition("/")[2]
        return [("openrouter", name), (None, name), *([] if ":" in last else _listings(last))]
    return [("aws", name), (None, _without_profile(name))] if _BEDROCK_NAME.match(name) else [(None, name)]


def _at_list_price(spent: Spent, provider: str | None, model: str) -> float:
    def calculate(**counts: int) -> genai_prices.types.PriceCalculation:
        when = datetime.fromtimestamp(spent.at, UTC)
        usage = genai_prices.Usage(**counts)
        return genai_prices.calc_price(usage, model, provider_id=provider, genai_request_timestamp=when)

    prompt, for_an_hour = (
        spent.input + spent.cache_read + spent.cache_write,
        min(spent.cache_write_1h, spent.cache_write),
    )
    counts = {"input_tokens": prompt, "output_tokens": spent.output, "cache_read_tokens": spent.cache_read}
    result = calculate(**counts, cache_write_tokens=spent.cache_write, cache_write_1h_tokens=for_an_hour)
    if not for_an_hour or getattr(result.model_price, "cache_write_1h_mtok", None) is not None:
        return float(result.total_price)
    # The library has no such rate for OpenRouter, which passes Anthropic's on.
    as_input = calculate(**counts, cache_write_tokens=spent.cache_write - for_an_hour).total_price
    surcharge = calculate(input_tokens=prompt).total_price * for_an_hour / prompt * (_HOUR_CACHE_FACTOR - 1)
    return float(as_input + surcharge)
