"""What an agent leaves running is asked to end before it is killed, unless the owner may be using it."""

import os
import shlex
import signal
import subprocess
import sys
import tempfile

import psutil
import pytest

from inview.supervisor.process import shared_use, tree
from inview.supervisor.process.ending import Ending
from support.crew import INVIEW, alive, fake, frozen, until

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
    assert f"(pid {server})" in crew.cli("logs", "kelly")

    tmux("new", "-d", "-s", "again", shlex.join([INVIEW, "-c", str(crew.file), "up", "--detach"]))
    until(lambda: len(crew.desk("kelly").journal("start")) == 3)
    tmux("kill-server")
    until(lambda: not alive(server))
    assert f"pid {server}," not in crew.cli("down")


@pytest.mark.parametrize("how", ["restart", "worker killed", "engine killed"])
def test_only_a_listener_that_had_left_the_agents_tree_is_spared(crew, cleared_up, how):
    crew.up({"kelly": fake()})
    crew.turn("kelly", f"run:setsid {listener('daemon')} &", "run:setsid sh -c 'echo $$ > stray; exec sleep 600' &")
    run_tool(crew, f"{listener('tool')}; true")
    daemon, stray, tool = (cleared_up(pid_in(crew.folder / name)) for name in ("daemon", "stray", "tool"))
    if how == "restart":
        crew.cli("restart", "kelly")
    else:
        os.kill(crew.row("kelly")["worker_pid" if how == "worker killed" else "pid"], signal.SIGKILL)
    until(lambda: len(crew.desk("kelly").journal("start")) == 2)
    assert [alive(pid) for pid in (daemon, stray, tool)] == [True, False, False]
    assert f"pid {daemon}," in crew.cli("down")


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
