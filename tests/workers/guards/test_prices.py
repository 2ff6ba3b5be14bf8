"""What a response costs."""

import pytest

from inview.config.team import Price
from inview.workers.engines.facts import Spent
from inview.workers.guards.ledger import Tokens
from inview.workers.guards.prices import cost_of, cost_of_many

WHEN = 1_798_000_000  # List prices depend on the date.


@pytest.mark.parametrize(
    ("model", "for_five_minutes", "for_an_hour"),
    [
        ("claude-opus-4-7", 0.625, 1),
        ("global.anthropic.claude-opus-4-7", 0.625, 1),
        ("us.anthropic.claude-opus-4-7", 0.6875, 1.1),  # One region costs a tenth more.
        ("arn:aws:bedrock:us-east-1:123456789012:inference-profile/us.anthropic.claude-opus-4-7", 0.6875, 1.1),
        ("eu.anthropic.claude-haiku-4-5-20251001-v1:0", 0.1375, 0.22),
        ("anthropic/claude-opus-4.7", 0.625, 1),
        ("anthropic/claude-opus-4.7:nitro", 0.625, 1),
        ("anthropic/claude-opus-4.7:batch", 0.3125, 0.5),
        ("anthropic/claude-opus-4-7", 0.625, 1),
        ("bedrock/us.anthropic.claude-opus-4-7", 0.6875, 1.1),
        ("claude-sonnet-4-5@20250929", 0.375, 0.6),
        ("publishers/anthropic/models/claude-sonnet-4-5@20250929", 0.375, 0.6),
    ],
)
def test_a_cache_write_is_priced_by_its_lifetime_under_each_providers_name(model, for_five_minutes, for_an_hour):
    def cost(kept_for_an_hour):
        return cost_of(Spent(WHEN, "", model, 0, 0, 0, 100_000, kept_for_an_hour), {})

    assert (cost(0), cost(100_000)) == pytest.approx((for_five_minutes, for_an_hour))
    assert cost(50_000) == pytest.approx((for_five_minutes + for_an_hour) / 2)


@pytest.mark.parametrize(
    ("model", "cost"),
    [
        ("gpt-5", 0.125),
        ("openai/gpt-5", 0.125),
        ("us.amazon.nova-pro-v1:0", 0.08),
        ("qwen/qwen3-coder:free", 0),
        ("anthropic/claude-opus-4.7:unheard-of", None),
        ("arn:aws:bedrock:us-east-1:123456789012:application-inference-profile/a1b2c3", None),
        ("my-model", None),
        ("", None),
    ],
)
def test_other_models_are_priced_and_an_unknown_one_is_not_guessed(model, cost):
    assert cost_of(Spent(WHEN, "", model, 100_000, 0), {}) == pytest.approx(cost)


@pytest.mark.parametrize(("rate", "cost"), [(None, 3.75 + 6), (5, 3.75 + 5), (0, 3.75)])
def test_the_owners_price_for_an_hour_of_cache_is_twice_the_input_price_unless_given(rate, cost):
    prices = {"m": Price(input=3, output=15, cache_write=3.75, cache_write_1h=rate)}
    assert cost_of(Spent(WHEN, "", "m", 0, 0, 0, 2_000_000, 1_000_000), prices) == cost


def test_the_owners_price_for_a_model_applies_on_bedrock_unless_its_profile_has_one():
    profile = "us.anthropic.claude-sonnet-4-5-20250929-v1:0"
    prices, spent = {"claude-sonnet-4-5-20250929": Price(1, 1)}, Spent(WHEN, "", profile, 1_000_000, 0)
    assert (cost_of(spent, prices), cost_of(spent, prices | {profile: Price(2, 2)})) == (1, 2)


def test_many_short_prompts_are_not_charged_as_one_long_one():
    million = 1_000_000
    tokens = Tokens(million, million, million, 2 * million, million)
    assert cost_of_many("claude-sonnet-4-5", tokens, {}, WHEN) == pytest.approx(3 + 15 + 0.3 + 3.75 + 6)
    assert cost_of_many("my-model", tokens, {}, WHEN) is None
