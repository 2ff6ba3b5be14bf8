"""The supervisor runs doctor's checks on a new version. Any engine would do, so this uses the quickest."""

import contextlib
import os
import signal
from pathlib import Path

import psutil
import pytest

from support.crew import alive, until
from support.drivers.claude import DRIVER


@pytest.fixture(params=[DRIVER], ids=["claude"])
def driver(request):
    return request.param


@pytest.fixture
def install(stage, crew):
    """Starts two agents whose engine can be replaced. While the file `broken` exists, a new run of it fails."""
    program, temp = crew.folder.parent / "claude", crew.folder.parent / "temp"

    def install(version):
        program.with_suffix(".new").write_text(
            f'#!/bin/sh\n[ "$1" = --version ] && echo {version} && exit\n'
            f'[ -e {crew.folder}/broken ] && exit 3\nexec claude "$@"\n'
        )
        program.with_suffix(".new").chmod(0o755)
        program.with_suffix(".new").replace(program)

    install("2.1.300")
    temp.mkdir()
    crew.env["TMPDIR"] = str(temp)
    for name in ("kelly", "oscar"):
        stage.cast(name, auto_approve=False).config["command"] = [str(program)]
    stage.actors["kelly"].config["args"] += ["--disallowedTools", "Write", "Read"]  # No version is to blame for this.
    stage.up()
    until(lambda: list(crew.state.glob("versions/*.json")))
    return install


def starts(crew):
    lines = Path(crew.client.paths.log("supervisor")).read_text().splitlines()
    return [line.split()[-1] for line in lines if "Running doctor's checks" in line]


def history(crew):
    return [event["text"] for event in crew.json("events") if event["kind"] == "doctor"]


def running_trial(crew):
    """The check's process and those below it, once the trial's engine runs."""
    with contextlib.suppress(OSError, psutil.Error):
        children = psutil.Process(crew.client.pid("supervisor")).children()
        for check in (child for child in children if "inview.supervisor.doctor" in child.cmdline()):
            below = check.children(recursive=True)
            if any("--settings" in process.cmdline() for process in below):
                folder = Path(os.readlink(crew.client.paths.version_check))
                return [check, *below], [folder, *(link.resolve() for link in folder.glob("*/state/sockets"))]
    return None


def test_a_new_version_that_fails_twice_has_a_card_until_doctor_passes(install, crew):
    (crew.folder / "broken").touch()
    install("2.1.301")
    card = until(crew.client.cards, timeout=120)[0]
    assert (card["kind"], card["agent"]) == ("degraded", None)
    assert "Claude Code 2.1.301" in card["text"]
    assert "exited with status 3" in card["text"]
    assert starts(crew) == ["2.1.301", "2.1.301"]
    (crew.folder / "broken").unlink()
    crew.cli("doctor", "oscar")
    until(lambda: not crew.client.cards())


def test_a_check_leaves_nothing_behind_however_it_ends_and_a_pass_is_only_noted(install, crew):
    def gone(processes, folders):
        return not any(alive(process.pid) for process in processes) and not any(map(Path.exists, folders))

    install("2.1.301")
    processes, folders = until(lambda: running_trial(crew))
    assert processes[-1].nice() > os.nice(0)
    crew.cli("down")
    assert gone(processes, folders)

    crew.cli("up", "--detach")
    processes, folders = until(lambda: running_trial(crew))
    for pid in (crew.client.pid("supervisor"), processes[0].pid):
        os.kill(pid, signal.SIGKILL)
    until(lambda: gone(processes, folders[1:]) and not list(folders[0].iterdir()))

    crew.cli("up", "--detach")
    assert gone(processes, folders)
    until(lambda: history(crew), timeout=120)
    assert history(crew) == ["Claude Code 2.1.301 is new to this team, and passed doctor's checks."]
    assert not crew.cards("degraded")
