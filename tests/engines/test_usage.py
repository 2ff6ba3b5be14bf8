"""Every real engine: `inview usage` against what the mock model reported."""

from collections import Counter

import pytest

from inview.workers.mock.script import Answer
from support.crew import until


@pytest.mark.thorough
def test_usage_agrees_with_the_model_across_a_restart_a_new_conversation_and_down(stage, crew):
    kelly = stage.cast()
    stage.up()
    kelly.turn(kelly.shell("true"), Answer("Two things.", calls=(stage.driver.shell("echo 1"),)))
    crew.cli("restart", "kelly")
    kelly.turn()
    first = crew.inspection("kelly").conversation
    kelly.type(stage.driver.clear)
    until(lambda: "Finished" not in kelly.screen)
    kelly.turn(kelly.shell("true"))
    assert crew.inspection("kelly").conversation != first

    def sent():
        return sum(tokens.total for tokens in kelly.model.spent)

    until(lambda: crew.json("usage")["total"]["tokens"] == sent())
    crew.cli("down")
    by_agent = Counter()
    for row in crew.json("usage")["rows"]:
        by_agent[row["agent"]] += row["tokens"]
    assert by_agent == {"kelly": sent()}
