"""What an agent leaves running is asked to end before it is killed, unless the owner may be using it."""

import os
import shlex
import signal
import subprocess
import sys
import tempfile
from types import SimpleNamespace

import psutil
import pytest

from inview.supervisor.keeper.__main__ import PATROL
from inview.supervisor.process import ending, shared_use, tree
from inview.supervisor.process.ending import Ending
from support.crew import INVIEW, alive, fake, frozen, throughout, until

LISTENER = """
import os, socket, sys, time
server = socket.socket(socket.AF_UNIX)
server.bind(sys.argv[1] + ".socket")
server.listen()
open(sys.argv[1] + ".new", "w").write(str(os.getpid()))
os.rename(sys.argv[1] + ".new", sys.argv[1])
time.sleep(600)
"""


def listener(name):
    return shlex.join([sys.executable, "-c", "; ".join(LISTENER.strip().splitlines()), name])


def pid_in(file):
    return int(until(lambda: file.exists() and file.read_text().strip()))


def run_tool(crew, command):
    crew.order("kelly", shlex.join(["turn", f"run:{command}"]))


@pytest.fixture
def tmux(crew):
    """Runs a command on a server of this test's own."""
    with tempfile.TemporaryDirectory() as short:
        crew.env["TMUX_TMPDIR"] = short
        crew.env.pop("TMUX", None)

        def run(*words):
            return subprocess.run(["tmux", *words], env=crew.env, capture_output=True, text=True).stdout

        yield run
        run("kill-server")


@pytest.fixture
def cleared_up():
    """The test ends what inview spares."""
    processes = []
    yield lambda pid: processes.append(psutil.Process(pid)) or pid
    tree.send(processes, signal.SIGKILL)


def test_a_tmux_server_that_an_agent_started_is_never_signalled_and_down_lists_it(crew, tmux, cleared_up):
    crew.up({"kelly": fake()})
    crew.turn("kelly", "run:tmux new -d -s server sleep 600")
    editor = "(setsid sh -c 'echo $$ > job; exec sleep 600' &); echo $$ > editor; exec sleep 600"
    tmux("new", "-d", "-s", "owner", "-c", str(crew.folder), editor)
    server = int(tmux("display", "-p", "#{pid}"))
    owners = [server, pid_in(crew.folder / "editor"), cleared_up(pid_in(crew.folder / "job"))]

    def untouched():
        return all(alive(pid) and psutil.Process(pid).status() != psutil.STATUS_STOPPED for pid in owners)

    crew.cli("pause", "kelly")
    assert frozen(crew.row("kelly")["pid"])
    assert untouched()
    crew.cli("resume", "kelly")
    crew.cli("restart", "kelly")
    assert untouched()
    assert f"pid {server}, which Kelly started" in crew.cli("down")
    assert untouched()
    assert f"(pid {server})" in crew.cli("logs", "supervisor")

    tmux("new", "-d", "-s", "again", shlex.join([INVIEW, "-c", str(crew.file), "up", "--detach"]))
    until(lambda: len(crew.desk("kelly").journal("start")) == 3)
    tmux("kill-server")
    until(lambda: not alive(server))
    assert f"pid {server}," not in crew.cli("down")


@pytest.mark.parametrize("one_session", [0, 1], ids=["tools apart", "one session"])
@pytest.mark.parametrize("how", ["restart", "worker killed", "engine killed"])
def test_only_a_listener_that_had_left_the_agents_tree_is_spared(crew, cleared_up, how, one_session):
    crew.up({"kelly": fake()})
    crew.order("kelly", f"set one_session {one_session}")
    crew.turn(
        "kelly",
        f"run:setsid {listener('daemon')} & sleep {2 * PATROL}",  # The supervisor sees it while it has a parent.
        f"run:setsid sh -c {shlex.quote(listener('wrapped') + '; true')} &",
        f"run:nohup {listener('background')} &",
        "run:setsid sh -c 'echo $$ > stray; exec sleep 600' &",
    )
    run_tool(crew, f"{listener('tool')}; true")
    spared, ended = ("daemon", "wrapped", "background"), ("stray", "tool")
    pids = {name: cleared_up(pid_in(crew.folder / name)) for name in (*spared, *ended)}
    throughout(3 * PATROL, lambda: all(map(alive, pids.values())))
    if how == "restart":
        crew.cli("restart", "kelly")
    else:
        os.kill(crew.row("kelly")["worker_pid" if how == "worker killed" else "pid"], signal.SIGKILL)
    until(lambda: len(crew.desk("kelly").journal("start")) == 2)
    assert {name for name, pid in pids.items() if alive(pid)} == set(spared)
    assert f"pid {pids['daemon']}," in crew.cli("down")


def test_a_paused_listener_is_not_left_frozen_when_nothing_remembers_whose_it_was(crew, cleared_up):
    crew.up({"kelly": fake()})
    run_tool(crew, f"exec {listener('tool')}")
    tool = cleared_up(pid_in(crew.folder / "tool"))
    crew.cli("pause", "kelly")
    row = crew.row("kelly")
    crew.cli("kill", "supervisor")
    os.kill(row["worker_pid"], signal.SIGKILL)
    until(lambda: not alive(row["pid"]))
    crew.cli("down")
    assert not alive(tool)


def test_a_late_step_leaves_out_neither_the_wait_nor_sigkill(monkeypatch):
    clock = SimpleNamespace(now=0)
    monkeypatch.setattr(ending, "time", SimpleNamespace(monotonic=lambda: clock.now))
    with subprocess.Popen(["sh", "-c", "trap '' TERM; echo; exec sleep 600"], stdout=subprocess.PIPE) as stubborn:
        stubborn.stdout.readline()
        processes = tree.ProcessTracker()
        processes.enrol("run", stubborn.pid)
        steps = Ending(processes, "run", "the test")
        clock.now = 60
        assert not any([steps.step(), steps.step()])
        assert stubborn.poll() is None
        clock.now = 120
        assert not steps.step()
        assert stubborn.wait(30) == -signal.SIGKILL


@pytest.mark.parametrize("orders", [["restart"], ["kill"], ["pause", "restart"]], ids=" and ".join)
def test_a_tool_may_clean_up_before_it_is_killed(crew, orders):
    def git(*words):
        subprocess.run(["git", "-c", "user.name=A", "-c", "user.email=a@example.com", *words], cwd=repo, check=True)

    (repo := crew.folder / "kelly").mkdir()
    (repo / "file").write_text("1")
    for words in (["init", "-q"], ["add", "file"], ["commit", "-qm", "One"]):
        git(*words)
    (repo / "file").write_text("2")
    (hook := repo / ".git/hooks/pre-commit").write_text("#!/bin/sh\necho $$ > ../hook\nsleep 600\n")
    hook.chmod(0o755)
    crew.up({"kelly": fake(folder="kelly")})
    run_tool(crew, "git -c user.name=A -c user.email=a@example.com commit -am Two")
    pid_in(crew.folder / "hook")
    assert (repo / ".git/index.lock").exists()
    for order in orders:
        crew.cli(order, "kelly")
    until(lambda: len(crew.desk("kelly").journal("start")) == 2)
    assert not (repo / ".git/index.lock").exists()
    assert "'git'" in crew.cli("logs", "supervisor" if orders == ["kill"] else "kelly")


def test_what_ignores_sigterm_is_killed_and_the_log_says_both(crew):
    crew.up({"kelly": fake()})
    run_tool(crew, "trap '' TERM; echo $$ > stubborn; exec sleep 600")
    stubborn = pid_in(crew.folder / "stubborn")
    crew.cli("down")
    assert not alive(stubborn)
    log = (crew.state / "logs/kelly.log").read_text().splitlines()
    signals = [line.split("Sent ")[1].split()[0] for line in log if f"(pid {stubborn})" in line]
    assert signals[:2] == ["SIGTERM", "SIGKILL"]


def test_a_program_with_windows_is_the_owners(monkeypatch):
    class Browser:
        def __init__(self, **variables):
            self.environ = lambda: variables

        def status(self):
            return psutil.STATUS_SLEEPING

        def net_connections(self, _):
            return []

        def memory_maps(self):
            return [type("Mapped", (), {"path": "/usr/lib/libwayland-client.so.0"})]

    monkeypatch.setattr(psutil, "LINUX", True)
    assert shared_use.may_be_in_use(Browser(WAYLAND_DISPLAY="wayland-0"))
    assert not shared_use.may_be_in_use(Browser())


def test_the_error_that_psutil_raises_on_macos_for_variables_is_survived(monkeypatch):
    def refuse(_):
        raise SystemError

    monkeypatch.setattr(psutil.Process, "environ", refuse)
    with subprocess.Popen(["sh", "-c", "sleep 600 & echo $!; wait"], stdout=subprocess.PIPE) as engine:
        tool = int(engine.stdout.readline())
        processes = tree.ProcessTracker()
        processes.enrol("run", engine.pid)
        Ending(processes, "run", "the test").wait()
    assert not alive(tool)
