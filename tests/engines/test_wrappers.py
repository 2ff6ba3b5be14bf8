"""A wrapper in `command` that changes folder before it starts the engine."""

import psutil
import pytest

from inview.workers.mock.script import Answer
from support.crew import until


@pytest.mark.thorough
def test_a_restart_goes_on_where_the_wrapper_leads(stage, crew, driver):
    kelly = stage.cast()
    (inner := kelly.folder / "api").mkdir()
    kelly.config["command"] = ["sh", "-c", f'cd api && exec {kelly.config["preset"]} "$@"', "sh"]
    stage.up()
    cue = kelly.begin(Answer("Noted."))
    until(lambda: "Noted." in kelly.screen)
    kelly.reaches(activity="idle")
    crew.cli("restart", "kelly")
    assert cue in kelly.turn().said
    assert psutil.Process(kelly.row["pid"]).cwd() == str(inner)
    assert not crew.cards()
