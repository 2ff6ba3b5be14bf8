"""`inview recap` on a large transcript in each engine's format. It keeps no index, so each run is like the first."""

import json
import subprocess
import sys
import time

from support.transcripts import FORMATS, store_state

from .tools import UNITS, Figure, percentile, scratch_crew

MEGABYTES, DAYS, ROUNDS = 200, 7, 3
SHAPES = {"small records": 150, "huge records": 8_000_000}  # the size of a command's output
COMMANDS_A_TURN = 4
# A child's peak memory starts at its parent's, so the command is started from a small one.
MEASURE = """
import os, sys, time
began = time.perf_counter()
usage = os.wait4(os.posix_spawn(sys.argv[1], sys.argv[1:], os.environ), 0)[2]
peak = usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024)
print(time.perf_counter() - began, usage.ru_utime + usage.ru_stime, peak, file=sys.stderr)
"""


def take_turn(transcript, number, output):
    transcript.prompt(f"Make test {number} pass.")
    transcript.write(f"{transcript.cwd}/src/module_{number % 500}.py", "def work():\n    return 1\n" * 4)
    for index in range(COMMANDS_A_TURN):
        transcript.command(f"pytest -q tests/test_{number}.py -k case_{index}", output, code=index % 4 // 3)
    transcript.answer(f"Test {number} passes now. " * 5)


def fill(kind, folder, output_size, megabytes):
    """The turns are spread over a week. Returns the transcript, and how many commands it has."""
    line = 'tests/test_work.py::test_case[a] PASSED "as expected"                                    [ 50%]\n'
    output = (line * (output_size // len(line) + 1))[:output_size]
    with kind(folder / "sample", 0, folder) as sample:
        take_turn(sample, 1000, output)
    sample.path.unlink()
    turns = -(-megabytes * 1_000_000 // sample.size)
    with kind(folder, time.time() - DAYS * 86400, folder, DAYS * 86400 / (sample.at * turns)) as transcript:
        for number in range(turns):
            take_turn(transcript, number, output)
    return transcript, turns * COMMANDS_A_TURN


def measure(crew, *options):
    """The median time and processor time, the peak memory, and what it printed."""
    command = [sys.executable, "-I", "-S", "-c", MEASURE, *crew.command("recap", "kelly", *options)]
    runs = [subprocess.run(command, env=crew.env, capture_output=True, check=True) for _ in range(ROUNDS)]
    times, busy, peaks = zip(*(map(float, run.stderr.split()) for run in runs), strict=True)
    return percentile(times, 0.5), percentile(busy, 0.5), max(peaks), runs[-1].stdout


def recap_figures(setup, engine, shape, megabytes):
    with scratch_crew(setup.inview) as crew:
        transcript, commands = fill(FORMATS[engine], crew.folder.parent / "home", SHAPES[shape], megabytes)
        store_state(crew, engine, transcript)
        whole = ("--since", f"{DAYS + 1}d")
        for span, options in (("last day", ()), ("whole week", whole), ("whole week as JSON", (*whole, "--json"))):
            seconds, busy, peak, printed = measure(crew, *options)
            what = f"`recap`, {engine}, {transcript.size / 1e6:.0f} MB of {shape}, {span}"
            beside = f"{UNITS['seconds'](busy)} of processor time, {UNITS['bytes'](peak)} of memory"
            yield Figure(what, seconds, "seconds", beside, "1 s", seconds <= 1)
        found = json.loads(printed)
        assert (len(found["commands"]), found["gaps"]) == (commands, []), "the recap is wrong, so its time is no use"


def recap(setup):
    for engine in FORMATS:
        for shape in SHAPES:
            yield from recap_figures(setup, engine, shape, MEGABYTES)


BENCHMARKS = {"recap": recap}
