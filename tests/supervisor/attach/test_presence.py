"""Whether the owner counts as being at an agent's terminal."""

import contextlib
import os
import shutil
import subprocess
import sys

import pexpect
import psutil
import pytest

from inview.supervisor.attach.worker_link import WorkerLink
from inview.supervisor.client import actions
from inview.workers.terminal.presence import AWAY_AFTER, Presence
from inview.workers.terminal.protocol import FOCUS, FOCUS_IN, FOCUS_OUT, FOCUS_REPORTS, RESIZE, SIZE
from support.crew import INVIEW, fake, throughout, until
from support.owner import OwnerTerminal

MOUSE = b"\x1b[<35;1;1M"


def test_each_sign_of_the_owner_lasts_five_minutes():
    presence, now = Presence(0), 0
    for sign in (presence.on_keys, presence.on_resize, lambda now: presence.on_reports(MOUSE, now), presence.on_keys):
        assert presence.is_there(now + AWAY_AFTER - 1)
        now += AWAY_AFTER
        assert not presence.is_there(now)
        assert presence.has_lapsed(now)
        sign(now)


def test_only_a_key_or_the_focus_ends_a_loss_of_focus():
    presence = Presence(0)
    for comes_back in (presence.on_keys, lambda now: presence.on_reports(FOCUS_OUT + FOCUS_IN, now)):
        presence.on_reports(FOCUS_IN + FOCUS_OUT + MOUSE, 1)
        presence.on_resize(2)
        assert not presence.is_there(2)
        comes_back(3)
        assert presence.is_there(3)


def test_the_table_follows_the_owner(crew):
    crew.up({"kelly": fake()})
    with OwnerTerminal(crew, "attach", "kelly") as owner:
        owner.until(lambda: crew.row("kelly")["attended"])
        owner.press(FOCUS_OUT)
        crew.reaches("kelly", attended=False)
        owner.press(FOCUS_IN)
        crew.reaches("kelly", attended=True)
        owner.press(b"\x1d")
        crew.reaches("kelly", attended=False)


def test_a_restart_does_not_bring_the_owner_back(crew):
    crew.up({"kelly": fake()})
    with OwnerTerminal(crew, "attach", "kelly") as owner:
        owner.shows("fake>")
        assert owner.emulator.mode(FOCUS_REPORTS)
        owner.press(FOCUS_OUT)
        run = crew.reaches("kelly", attended=False, sight="in_sight")["run"]
        actions.restart(crew.client, "kelly")
        owner.until(lambda: crew.row("kelly")["run"] != run and len(crew.desk("kelly").journal("start")) == 2)
        crew.order("kelly", "say again")
        owner.shows("again")
        throughout(0.7, lambda: not crew.row("kelly")["attended"])
        owner.press(FOCUS_IN + b"x")
        owner.shows("fake> x")  # The engine has not asked for focus reports, and would have shown one.
        crew.reaches("kelly", attended=True)


@pytest.mark.skipif(not shutil.which("tmux"), reason="It needs tmux.")
def test_a_tmux_window_that_is_not_in_front_is_not_attended(crew, tmp_path_factory):
    crew.up({"kelly": fake()})
    tmux = ["tmux", "-f", os.devnull, "-S", str(tmp_path_factory.mktemp("tmux") / "s")]
    env = {name: value for name, value in crew.env.items() if name != "TMUX"} | {"TERM": "xterm"}
    command = [*tmux, "new-session", INVIEW, "-c", str(crew.file), "attach", "kelly"]
    client = pexpect.spawn(command[0], command[1:], env=env)
    try:
        client.expect("fake>")
        for order, attended in (("has-session", True), ("new-window", False), ("last-window", True), ("detach", False)):
            subprocess.run([*tmux, order], env=env, check=True)
            crew.reaches("kelly", attended=attended)
    finally:
        subprocess.run([*tmux, "kill-server"], env=env, check=False)
        client.close(force=True)


def test_a_tmux_that_stops_answering_does_not_bring_the_owner_back(crew, tmp_path):
    crew.up({"kelly": fake()})
    (answer := tmp_path / "answer").touch()
    (asked := tmp_path / "asked").touch()
    (tmux := tmp_path / "tmux").write_text(f"#!/bin/sh\ncat '{answer}'; echo >> '{asked}'\n")
    tmux.chmod(0o700)
    crew.env |= {"TMUX": "socket,1,0", "TMUX_PANE": "%0", "PATH": f"{tmp_path}:{crew.env['PATH']}"}
    with OwnerTerminal(crew, "attach", "kelly") as owner:
        owner.until(lambda: crew.row("kelly")["attended"])
        answer.write_text(f"{psutil.Process(owner.process.pid).terminal()} 1 0 1 0\n")
        crew.reaches("kelly", attended=False)
        answer.write_text("")
        times = len(asked.read_text())
        owner.until(lambda: len(asked.read_text()) >= times + 3)
        assert not crew.row("kelly")["attended"]


def test_a_tmux_that_this_terminal_was_only_started_from_is_asked_once(tmp_path):
    (tmux := tmp_path / "tmux").write_text(f"#!/bin/sh\necho /dev/another 0 0 0 0; echo >> '{tmp_path}/asked'\n")
    tmux.chmod(0o700)
    code = "from inview.supervisor.attach.tmux import Pane; ask = Pane().is_in_front; print(ask(), ask())"
    shown = pexpect.run(f"{sys.executable} -c '{code}'", env={"TMUX_PANE": "%0", "PATH": str(tmp_path)})
    assert (shown.strip(), (tmp_path / "asked").read_text()) == (b"None None", "\n")


@pytest.mark.parametrize(("leaving", "is_done"), [(b"", True), (FOCUS_OUT, False)], ids=["lapse", "focus"])
def test_a_finished_turn_is_done_after_all_if_the_owner_has_only_fallen_silent(crew, leaving, is_done):
    crew.up({"kelly": fake()})
    crew.reaches("kelly", sight="in_sight")
    with contextlib.closing(WorkerLink(crew.client.paths.socket("terminal", "kelly"))) as viewer:
        viewer.send(RESIZE, SIZE.pack(80, 24))
        crew.reaches("kelly", attended=True)
        crew.turn("kelly")
        until(lambda: crew.row("kelly")["turn"])
        assert not crew.row("kelly")["done"]
        viewer.send(FOCUS, leaving)
        assert crew.reaches("kelly", attended=False, activity="idle")["done"] == is_done
