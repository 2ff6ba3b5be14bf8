"""What the benchmarks share."""

import contextlib
import math
import os
import signal
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import NamedTuple

import psutil

from support.crew import INVIEW, Crew

PROGRAMS = Path(sys.executable).parent


class Setup(NamedTuple):
    """What a benchmark measures. Only the `inview` command differs between builds; the harness is always this one."""

    inview: str = INVIEW
    slow_peers: bool = True  # whether to run the peers that take longer than inview's own measurement


class Figure(NamedTuple):
    what: str
    value: float
    unit: str  # a key of UNITS
    beside: str = ""
    target: str = ""
    met: bool | None = None  # None: it has no target

    @property
    def higher_is_better(self):
        return self.unit == "bytes a second"


class BuildCrew(Crew):
    """A team that is run by the given `inview` command."""

    def __init__(self, folder, inview):
        super().__init__(folder)
        self.inview = inview

    def command(self, *args):
        return [self.inview, "-c", str(self.file), *args]

    def run(self, *args, **options):
        return subprocess.run(self.command(*args), env=self.env, capture_output=True, text=True, timeout=120, **options)


@contextlib.contextmanager
def scratch_crew(inview=INVIEW):
    with tempfile.TemporaryDirectory(prefix="bench-") as folder:
        os.environ |= {"XDG_STATE_HOME": f"{folder}/user-state", "INVIEW_NO_DESKTOP": "1"}
        Path(folder, "team").mkdir()
        crew = BuildCrew(Path(folder, "team"), inview)
        try:
            yield crew
        finally:
            if crew.state.exists():
                crew.run("down")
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


def end_viewer(viewer):
    """pexpect's own `close` gives up after half a second, which a busy machine can exceed."""
    viewer.kill(signal.SIGKILL)
    viewer.wait()
    viewer.close()


def percentile(values, share):
    return sorted(values)[math.ceil(len(values) * share) - 1]


def ms(seconds):
    if seconds < 0.003:
        return f"{seconds * 1000:.2f} ms"
    if seconds < 0.1:
        return f"{seconds * 1000:.1f} ms"
    return f"{seconds * 1000:,.0f} ms"


UNITS = {
    "seconds": ms,
    "bytes": lambda number: f"{number / 1e6:.1f} MB",
    "bytes a second": lambda rate: f"{rate / 1e6:.0f} MB/s",
    "cores": lambda share: f"{share:.2%} of a core",
    "count": lambda number: f"{number:g}",
}


def timed(work, *arguments):
    began = time.perf_counter()
    work(*arguments)
    return time.perf_counter() - began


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
    status = crew.json("status")
    services = [psutil.Process(service["pid"]) for service in status["services"]]
    services += [child for child in services[0].children() if child not in services]
    return services, [psutil.Process(row["worker_pid"]) for row in status["agents"]]


def names(number):
    return [f"agent{index}" for index in range(number)]
