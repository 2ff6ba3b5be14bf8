"""The command line of scripts/bench. It exits with 1 if any check fails or any target is missed."""

import argparse
import os
import platform
import signal
import sys

from support.builds import MissingRevision

from . import against, chaos, recap, scale, soak, speed, table
from .drift import command as drift

BENCHMARKS = speed.BENCHMARKS | scale.BENCHMARKS | recap.BENCHMARKS


def chosen(names):
    if unknown := [name for name in names if name not in BENCHMARKS]:
        sys.exit(f"Unknown: {', '.join(unknown)}. Choose from against, chaos, drift, soak, {', '.join(BENCHMARKS)}.")
    print(f"{platform.system()} {platform.machine()}, {os.cpu_count()} cores, Python {platform.python_version()}\n")
    return {name: BENCHMARKS[name] for name in names or BENCHMARKS}


def run_chaos(words):
    parser = argparse.ArgumentParser("scripts/bench chaos")
    parser.add_argument("seeds", nargs="*", type=int, default=[1, 2, 3, 4, 5], metavar="SEED")
    parser.add_argument("--quick", action="store_true", help="a short round")
    options = parser.parse_intermixed_args(words)
    results = [chaos.run(seed, chaos.QUICK if options.quick else chaos.FULL) for seed in options.seeds]
    return all(results)


def run_soak(words):
    parser = argparse.ArgumentParser("scripts/bench soak")
    parser.add_argument("minutes", nargs="?", type=float, default=20)
    return soak.run(parser.parse_args(words).minutes)


def run_against(words):
    parser = argparse.ArgumentParser("scripts/bench against")
    parser.add_argument("revision")
    parser.add_argument("names", nargs="*", metavar="NAME")
    parser.add_argument("--minutes", type=float, default=18, help="start no repeat that would end after this time")
    options = parser.parse_intermixed_args(words)
    try:
        return against.run(options.revision, chosen(options.names), options.minutes)
    except MissingRevision as error:
        sys.exit(str(error))


def main(words):
    match words:
        case ["chaos", *rest]:
            passed = run_chaos(rest)
        case ["drift", *rest]:
            passed = drift.run(rest)
        case ["soak", *rest]:
            passed = run_soak(rest)
        case ["against", *rest]:
            passed = run_against(rest)
        case _:
            passed = table.run(chosen(words))
    return 0 if passed else 1


if __name__ == "__main__":
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # So that the scratch team is taken down.
    sys.exit(main(sys.argv[1:]))
