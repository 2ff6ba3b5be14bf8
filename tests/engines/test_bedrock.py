"""Claude Code on Amazon Bedrock."""

import pytest

from inview.workers.engines.common.programs import is_older
from support.bedrock import serve_as_bedrock
from support.crew import until
from support.drivers.claude import DRIVER

PROFILE = "us.anthropic.claude-opus-4-7"


@pytest.fixture
def driver():
    return DRIVER


def regional_cost(tokens):
    for_five_minutes = tokens.cache_write - tokens.cache_write_1h
    cache = 0.55 * tokens.cache_read + 6.875 * for_five_minutes + 11 * tokens.cache_write_1h
    return (5.5 * tokens.input + 27.5 * tokens.output + cache) / 1e6


def test_a_cost_cap_lets_an_agent_on_bedrock_compact_and_go_on(stage, crew, version):
    kelly = stage.cast()
    kelly.config["env"] |= serve_as_bedrock(kelly.model) | {"ANTHROPIC_MODEL": PROFILE}
    kelly.config["caps"] = {"cost": 5}
    stage.up()
    kelly.turn()
    kelly.type("/compact")
    until(lambda: "Compacted" in kelly.screen)
    kelly.turn()
    assert (kelly.row["usage"]["unpriced"], crew.cards()) == ([], [])
    if version and is_older(version, "2.1.358"):
        pytest.skip("It is priced and goes on, but older versions record neither compaction nor the region.")
    until(lambda: kelly.row["usage"]["tokens"] == sum(tokens.total for tokens in kelly.model.spent))
    assert kelly.row["usage"]["cost"] == pytest.approx(sum(map(regional_cost, kelly.model.spent)))
    assert not crew.cards()
