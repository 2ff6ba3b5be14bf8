"""Every real engine: what `inview why` says of the transcript."""

import pytest

from support.crew import until


@pytest.mark.thorough
def test_a_healthy_transcript_is_not_called_missing_after_a_restart(stage, crew):
    def witness():
        text = crew.inspection("kelly").witness
        assert not text.startswith("missing")
        return text

    kelly = stage.cast()
    stage.up()
    witness()
    kelly.turn()
    crew.cli("restart", "kelly")
    until(lambda: "no turn in this run" in witness())
    kelly.turn()
    until(lambda: "has matched a hook in this run" in crew.cli("why", "kelly"))
