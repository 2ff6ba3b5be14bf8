import os
import platform
import sys

from . import chaos, scale, soak, speed

BENCHMARKS = speed.BENCHMARKS | scale.BENCHMARKS


def main(words):
    match words:
        case ["chaos", *rest]:
            seeds = [int(word) for word in rest if word != "--quick"] or [1, 2, 3, 4, 5]
            size = chaos.QUICK if "--quick" in rest else chaos.FULL
            return 0 if all([chaos.run(seed, size) for seed in seeds]) else 1  # noqa: C419 (every seed runs)
        case ["soak", *minutes]:
            return 0 if soak.run(float(minutes[0]) if minutes else 20) else 1
    if unknown := set(words) - set(BENCHMARKS):
        return f"Unknown: {', '.join(unknown)}. Choose from chaos, soak, {', '.join(BENCHMARKS)}."
    print(f"{platform.system()} {platform.machine()}, {os.cpu_count()} cores, Python {platform.python_version()}\n")
    print("| What | inview | Beside | Target | Met |\n|---|---|---|---|---|")
    for name in words or BENCHMARKS:
        for *cells, met in BENCHMARKS[name]():
            print("|", " | ".join(cells), "|", {True: "yes", False: "**no**", None: ""}[met], "|", flush=True)
    return 0


sys.exit(main(sys.argv[1:]))
