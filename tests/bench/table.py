"""Measures this build beside its peers and its targets."""

from .tools import UNITS, Setup

MET = {True: "yes", False: "**no**", None: ""}


def run(benchmarks):
    """Print the table, and return whether every target is met."""
    print("| What | inview | Beside | Target | Met |\n|---|---|---|---|---|")
    missed = []
    for benchmark in benchmarks.values():
        for figure in benchmark(Setup()):
            value = UNITS[figure.unit](figure.value)
            print(f"| {figure.what} | {value} | {figure.beside} | {figure.target} | {MET[figure.met]} |", flush=True)
            if figure.met is False:
                missed.append(figure)
    for figure in missed:
        print(f"\nFAILED: missed the target of {figure.target}: {figure.what}")
    return not missed
