"""The table of a run's phases, and what is saved between runs."""

import json
from pathlib import Path

import pytest

from inview.config.paths import Paths
from inview.workers.state.life_cycle import TRANSITIONS, Change, LifeCycle, Outcome, Phase
from inview.workers.state.saved import SavedStateFile


def test_every_change_has_a_row_and_every_end_but_a_stop_says_why():
    assert set(TRANSITIONS) == set(Change)
    for change, transition in TRANSITIONS.items():
        assert Phase.ENDED not in transition.sources
        is_unasked_end = transition.target is Phase.ENDED and change is not Change.STOPPED
        assert bool(transition.outcome and transition.words) == is_unasked_end


def test_a_run_goes_through_its_phases_in_order_and_ends_once():
    life = LifeCycle("run")
    with pytest.raises(ValueError, match="STARTED cannot happen to a run that is WAITING"):
        life.advance(Change.STARTED, 0)
    for now, change in enumerate((Change.MAY_START, Change.STARTED)):
        life.advance(change, now)
    assert (life.phase, life.since, life.outcome) == (Phase.RUNNING, 1, None)
    life.advance(Change.CRASHED, 2, "exited with status 3.")
    with pytest.raises(ValueError, match="ENDED"):
        life.advance(Change.QUIT_BY_OWNER, 3)
    assert life.outcome == Outcome("run", "failed", "It exited with status 3.")


@pytest.mark.parametrize(("words", "for_cap"), [("it reached a cap", True), ("you asked", False), (None, False)])
def test_a_pause_that_the_first_release_saved_keeps_its_meaning(tmp_path, words, for_cap):
    paths = Paths(str(tmp_path))
    Path(paths.agent("kelly")).mkdir(parents=True)
    stored = {"paused": words, "adopted": "talk", "tally": {"usage": {"tokens": 5}}}
    Path(paths.agent("kelly", "memory.json")).write_text(json.dumps(stored))
    saved = SavedStateFile(paths, "kelly").load()
    assert (saved.paused, saved.paused_for_cap) == (words, for_cap)
    assert (saved.config_resume, saved.totals.usage.tokens) == ("talk", 5)
