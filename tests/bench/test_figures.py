"""A missed target, or a figure that is worse than another build's, fails the run."""

import itertools

import pytest

from . import __main__ as command_line
from . import against, scale
from .tools import Figure, Setup

THEIRS, OURS = Setup("theirs"), Setup("ours")


@pytest.mark.parametrize(("met", "status"), [(True, 0), (None, 0), (False, 1)])
def test_a_missed_target_sets_the_exit_status(monkeypatch, met, status):
    def benchmark(setup):
        yield Figure("First", 1, "seconds", target="2 s", met=met)
        yield Figure("Last", 1, "seconds", target="2 s", met=True)

    monkeypatch.setattr(command_line, "BENCHMARKS", {"planted": benchmark})
    assert command_line.main([]) == status


@pytest.mark.parametrize(
    ("stale", "rows", "is_settled"),
    [
        (False, [("in_sight", "idle")], True),
        (True, [("in_sight", "idle")], False),
        (False, [("down", "unknown")], False),
        (False, [("in_sight", "working")], False),
        (False, [], False),
    ],
)
def test_a_team_is_settled_only_if_all_of_it_is_watched_and_idle(stale, rows, is_settled):
    agents = [{"name": "kelly", "sight": sight, "activity": activity} for sight, activity in rows]
    assert (not scale.unsettled({"stale": stale, "agents": agents}, ["kelly"])) == is_settled


def test_a_flood_must_cause_neither_a_card_nor_a_restart():
    assert [scale.flood_figure(*trouble).met for trouble in ((0, 0), (1, 0), (0, 1))] == [True, False, False]


class Machine:
    """A benchmark that takes a minute, and gives each build's planted values in turn."""

    def __init__(self, theirs, ours, unit="seconds", drift=1.0):
        self.values = {THEIRS: itertools.cycle(theirs), OURS: itertools.cycle(ours)}
        self.unit, self.drift = unit, drift
        self.order = []

    def benchmark(self, setup):
        self.order.append(setup)
        yield Figure("Planted", next(self.values[setup]) * self.drift ** len(self.order), self.unit)

    def compare(self):
        trials = against.measure({"planted": self.benchmark}, THEIRS, OURS, 20, clock=lambda: 60 * len(self.order))
        verdict = trials[0].comparisons["Planted"].verdict
        assert against.report(trials, "REV") == (verdict == against.FINE)
        return verdict, trials[0].pairs


@pytest.mark.parametrize(
    ("theirs", "ours", "unit", "verdict", "pairs"),
    [
        ([1], [1.09], "seconds", against.FINE, 2),
        ([1], [0.5], "seconds", against.FINE, 2),
        ([1], [1.11], "seconds", against.WORSE, 3),
        ([60], [80], "bytes a second", against.FINE, 2),
        ([60], [50], "bytes a second", against.WORSE, 3),
        ([0], [0], "count", against.FINE, 2),
        ([0], [1], "count", against.WORSE, 3),
    ],
)
def test_a_steady_figure_is_judged_at_once(theirs, ours, unit, verdict, pairs):
    assert Machine(theirs, ours, unit).compare() == (verdict, pairs)


def test_a_bad_moment_is_measured_again_and_outvoted():
    assert Machine([1], [1.5] + [1] * 9).compare() == (against.FINE, 3)


def test_a_lucky_moment_does_not_hide_a_worse_figure():
    assert Machine([1], [0.9] + [1.2] * 9).compare() == (against.WORSE, 3)


def test_a_figure_that_stays_within_its_noise_is_not_waved_through():
    verdict, pairs = Machine([1], [0.7, 1.4, 1.05, 0.8, 1.3]).compare()
    assert (verdict, pairs) == (against.UNCLEAR, 10)


def test_the_builds_take_turns_to_go_first():
    machine = Machine([1], [1], drift=1.08)
    assert machine.compare() == (against.FINE, 2)
    assert machine.order == [THEIRS, OURS, OURS, THEIRS]
