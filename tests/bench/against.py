"""Measures this build against the build at a git revision, and fails if any figure is more than 10% worse.

A benchmark is run in pairs, once on each build, and the builds take turns to go first, so that drift falls on both.
Each pair gives each figure a ratio. Pairs are added for as long as the ratios leave a figure in doubt.
"""

import math
import statistics
import sys
import tempfile
import time
from collections import defaultdict
from dataclasses import dataclass, field
from pathlib import Path

from support.builds import ScratchVenv, export_revision, export_work_tree

from .tools import UNITS, Figure, Setup

LIMIT = 1.10
FEWEST_PAIRS = 2
# These are slow, and their figures are taken over many agents, so one pair will do if it is well inside the limit.
ONE_PAIR_MAY_DO = ("card", "idle")
NOISE_OF_ONE_PAIR = 0.05  # assumed, as it cannot be measured
PAIRS_TO_CONFIRM = 3  # before the measuring of a figure that looks worse may stop
FINE, WORSE, UNCLEAR = "fine", "**worse**", "**too noisy to tell**"


@dataclass
class Comparison:
    """One figure on both builds. The lists are in step, with an entry for each pair."""

    theirs: list[Figure] = field(default_factory=list)
    ours: list[Figure] = field(default_factory=list)

    @property
    def ratios(self):
        return [cost_ratio(theirs, ours) for theirs, ours in zip(self.theirs, self.ours, strict=True)]

    @property
    def ratio(self):
        return statistics.median(self.ratios)

    @property
    def noise(self):
        """About two standard errors of the median ratio, from the median deviation so that one outlier is no bar."""
        ratios = self.ratios
        if math.inf in ratios:
            return 0 if self.ratio == math.inf else math.inf
        if len(ratios) == 1:
            return NOISE_OF_ONE_PAIR
        deviation = statistics.median(abs(ratio - self.ratio) for ratio in ratios)
        return 3.7 * deviation / math.sqrt(len(ratios))

    @property
    def verdict(self):
        if self.ratio > LIMIT:
            return WORSE
        every_pair_is_within = len(self.ratios) > 1 and max(self.ratios) <= LIMIT
        return FINE if every_pair_is_within or self.ratio + self.noise <= LIMIT else UNCLEAR

    @property
    def in_doubt(self):
        if self.verdict == WORSE:
            return len(self.ratios) < PAIRS_TO_CONFIRM or self.ratio - self.noise <= LIMIT
        return self.verdict == UNCLEAR


def cost_ratio(theirs, ours):
    """Above 1 is worse, whichever way the figure runs."""
    cost, base = (theirs.value, ours.value) if ours.higher_is_better else (ours.value, theirs.value)
    if base <= 0:
        return 1 if cost <= 0 else math.inf
    return cost / base


class Trial:
    """One benchmark on both builds."""

    def __init__(self, name, benchmark):
        self.name, self.benchmark = name, benchmark
        self.comparisons = defaultdict(Comparison)
        self.pairs = 0
        self.seconds = 0.0  # that a pair takes

    def run_pair(self, theirs, ours, clock):
        began = clock()
        for setup in (theirs, ours) if self.pairs % 2 == 0 else (ours, theirs):
            for figure in self.benchmark(setup):
                comparison = self.comparisons[figure.what]
                (comparison.ours if setup is ours else comparison.theirs).append(figure)
        self.pairs += 1
        self.seconds = clock() - began
        doubts = sum(comparison.in_doubt for comparison in self.comparisons.values())
        print(f"{self.name}: pair {self.pairs} took {self.seconds:.0f} s; {doubts} in doubt", file=sys.stderr)

    @property
    def wants_more(self):
        if self.pairs < FEWEST_PAIRS and self.name not in ONE_PAIR_MAY_DO:
            return True
        return any(comparison.in_doubt for comparison in self.comparisons.values())


def measure(benchmarks, theirs, ours, minutes, clock=time.monotonic):
    """Every benchmark gets one pair, however long that takes. More are run only if they fit in the time."""
    deadline = clock() + minutes * 60
    trials = [Trial(name, benchmark) for name, benchmark in benchmarks.items()]
    for trial in trials:
        trial.run_pair(theirs, ours, clock)
    while wanting := [trial for trial in trials if trial.wants_more and clock() + trial.seconds <= deadline]:
        min(wanting, key=lambda trial: (trial.pairs, trial.seconds)).run_pair(theirs, ours, clock)
    return trials


def report(trials, revision):
    """Print the table, and return whether every figure is fine."""
    print(f"| What | {revision} | This build | Ratio (over 1 is worse) | Pairs | Verdict |\n|---|---|---|---|---|---|")
    failed = []
    for trial in trials:
        for what, comparison in trial.comparisons.items():
            show = UNITS[comparison.ours[0].unit]
            theirs = show(statistics.median(figure.value for figure in comparison.theirs))
            ours = show(statistics.median(figure.value for figure in comparison.ours))
            ratio = f"{comparison.ratio:.2f} ± {comparison.noise:.2f}"
            print(f"| {what} | {theirs} | {ours} | {ratio} | {trial.pairs} | {comparison.verdict} |")
        if any(comparison.verdict != FINE for comparison in trial.comparisons.values()):
            failed.append(trial.name)
    if failed:
        print("\nFAILED: a figure is more than 10% worse, or may be. To give those benchmarks all the time:")
        print(f"scripts/bench against {revision} {' '.join(failed)}")
    return not failed


def install(folder):
    venv = ScratchVenv(folder / "venv")
    venv.install(folder / "source")
    return Setup(venv.inview, slow_peers=False)


def run(revision, benchmarks, minutes):
    with tempfile.TemporaryDirectory(prefix="builds-") as folder:
        # Both are installed in the same way, over the same libraries, so that only inview differs.
        theirs, ours = Path(folder, "old"), Path(folder, "new")
        export_revision(revision, theirs / "source")
        export_work_tree(ours / "source")
        trials = measure(benchmarks, install(theirs), install(ours), minutes)
    return report(trials, revision)
