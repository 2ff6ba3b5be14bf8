"""`scripts/bench drift`: judges the cases, and prints the table and the failures."""

import argparse
import gc
import os
import random
import sys
import tempfile
import time
from collections import Counter, defaultdict
from dataclasses import asdict
from fnmatch import fnmatchcase

from . import oracle
from .recording import recorded_engines
from .replay import Replay
from .scenarios import SCENARIOS

IN_MEMORY = "/dev/shm"
RESULTS = (oracle.AS_BEFORE, oracle.TRUTHFUL, *oracle.FAILURES)


def parse(words):
    parser = argparse.ArgumentParser("scripts/bench drift")
    parser.add_argument(
        "patterns", nargs="*", metavar="CASE", help="ENGINE:SCENARIO:SOURCE:KIND:FIELD:CHANGE, or its start; * is any"
    )
    parser.add_argument("--sample", type=int, metavar="N", help="only this many cases, chosen by --seed")
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--no-shortcut", action="store_true", help="replay even the changes that no engine code sees")
    parser.add_argument("--verbose", action="store_true", help="show all that came of each case that is replayed")
    return parser.parse_intermixed_args(words)


def is_chosen(name, patterns):
    """A pattern may be longer or shorter than the name. Brackets are part of a field's path."""

    def fits(pattern):
        pairs = zip(name.split(":"), pattern.replace("[", "[[]").split(":"), strict=False)
        return all(fnmatchcase(part, wanted) for part, wanted in pairs)

    return not patterns or any(map(fits, patterns))


def run(words):
    """Returns whether every case passed."""
    options, began = parse(words), time.perf_counter()
    with tempfile.TemporaryDirectory(prefix="drift", dir=IN_MEMORY if os.path.isdir(IN_MEMORY) else None) as folder:
        wanted = [(e, s) for e in recorded_engines() for s in SCENARIOS if is_chosen(f"{e}:{s}", options.patterns)]
        replays = [Replay(engine, scenario, folder) for engine, scenario in wanted]
        broken = [(replay, problem) for replay in replays for problem in replay.check_unchanged()]
        for replay, problem in broken:
            print(f"FAILED: {replay.engine}:{replay.scenario} with no change: {problem}")
        if broken:
            return False
        cases = [(f"{x.engine}:{x.scenario}:{mutation}", x, mutation) for x in replays for mutation in x.mutations]
        cases = [case for case in cases if is_chosen(case[0], options.patterns)]
        if options.sample:
            cases = random.Random(options.seed).sample(cases, min(options.sample, len(cases)))
        gc.freeze()  # The collector would otherwise walk all the recordings again and again.
        counts = judge_all(cases, options)
        gc.unfreeze()
    print_table(counts)
    left_out = sum((Counter(replay.left_out) for replay in replays), Counter())
    print("\nAlterations left out: " + ", ".join(f"{number:,} for {why}" for why, number in sorted(left_out.items())))
    failed = sum(count[result] for count in counts.values() for result in oracle.FAILURES)
    print(f"{len(cases):,} cases in {time.perf_counter() - began:.0f} s, and {failed:,} failed.")
    if failed:
        print("To see one alone: scripts/bench drift --verbose 'CASE'")
    return bool(cases) and not failed


def judge_all(cases, options):
    counts = defaultdict(Counter)
    for number, (name, replay, mutation) in enumerate(cases, 1):
        if not number % 2000:
            print(f"{number:,} of {len(cases):,} ...", file=sys.stderr)
        judgement, outcome = replay.judge(mutation, not options.no_shortcut)
        counts[replay.engine].update(["cases", judgement.result, *(["replayed"] if outcome else [])])
        if judgement.result in oracle.FAILURES:
            print(f"FAILED: {name}  {judgement.result}: {judgement.why}", flush=True)
        if options.verbose and outcome:
            print(f"{name}  {judgement.result}", {what: value for what, value in asdict(outcome).items() if value})
    return counts


def print_table(counts):
    columns = ("cases", "replayed", *RESULTS)
    print(f"\n| Engine | {' | '.join(column.capitalize() for column in columns)} |\n|---{'|--:' * len(columns)}|")
    for engine, count in (*sorted(counts.items()), ("all", sum(counts.values(), Counter()))):
        print(f"| {engine} | {' | '.join(f'{count[column]:,}' for column in columns)} |")
