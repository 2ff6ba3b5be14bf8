"""What the benchmarks share."""

import contextlib
import math
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import psutil

from inview.supervisor.client import team_control
from support.crew import Crew

PROGRAMS = Path(sys.executable).parent


@contextlib.contextmanager
def scratch_crew():
    with tempfile.TemporaryDirectory(prefix="bench-") as folder:
        os.environ |= {"XDG_STATE_HOME": f"{folder}/user-state", "INVIEW_NO_DESKTOP": "1"}
        Path(folder, "team").mkdir()
        crew = Crew(Path(folder, "team"))
        try:
            yield crew
        finally:
            if crew.state.exists():
                team_control.down(crew.client)
            crew.client.close()


@contextlib.contextmanager
def running(*command, **options):
    """A peer, which is ended with all that it started."""
    with subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL, **options) as process:
        try:
            yield process
        finally:
            root = psutil.Process(process.pid)
            for member in (root, *root.children(recursive=True)):
                with contextlib.suppress(psutil.Error):
                    member.kill()


def percentile(values, share):
    return sorted(values)[math.ceil(len(values) * share) - 1]


def ms(seconds):
    return f"{seconds * 1000:,.{2 if seconds < 0.003 else 1 if seconds < 0.1 else 0}f} ms"


def medians(commands, rounds, stdin=b""):
    """Each command's median time. They take turns, so that a change in the machine's load falls on all alike."""
    times = [[] for _ in commands]
    for _ in range(rounds):
        for command, taken in zip(commands, times, strict=True):
            began = time.perf_counter()
            subprocess.run(command, input=stdin, stdout=subprocess.PIPE, check=True)
            taken.append(time.perf_counter() - began)
    return [percentile(taken, 0.5) for taken in times]


def own_processes(crew):
    """inview's services, with the fork server, and its workers."""
    status = crew.client.status()
    services = [psutil.Process(service["pid"]) for service in status["services"]]
    services += [child for child in services[0].children() if child not in services]
    return services, [psutil.Process(row["worker_pid"]) for row in status["agents"]]


def names(number):
    return [f"agent{index}" for index in range(number)]
