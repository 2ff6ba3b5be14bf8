"""Files that vanish under a running team are made again, and `down` ends the team without them."""

import contextlib
import json
import os
import shutil
from pathlib import Path

import psutil
import pytest

from inview.config import interpreter
from inview.supervisor.bus.requests import NoAnswer
from inview.supervisor.client import strays
from inview.supervisor.keeper.children import python
from support.crew import Keyboard, alive, fake, until


def team_pids(crew):
    supervisor = psutil.Process(crew.client.pid("supervisor"))
    return [process.pid for process in (supervisor, *supervisor.children(recursive=True))]


def delete_state(crew):
    """The team goes on writing meanwhile."""
    until(lambda: shutil.rmtree(crew.state, ignore_errors=True) or not crew.state.exists())


def refuses_a_stray_write(crew):
    crew.turn("kelly", "Write:" + json.dumps({"file_path": str(crew.folder / "oscar/stray")}))
    return not (crew.folder / "oscar/stray").exists()


def test_swept_sockets_and_small_files_are_made_again_with_no_restart(crew, tmp_path_factory):
    crew.env["TMPDIR"] = str(temporary := tmp_path_factory.mktemp("t"))
    crew.up({"kelly": fake(folder="kelly"), "oscar": fake(folder="oscar")})
    row, paths = crew.reaches("kelly", sight="in_sight"), crew.client.paths
    sockets = Path(os.readlink(paths.sockets_link))
    files = [*sockets.iterdir(), *map(Path, (paths.shim, paths.team, paths.agent("kelly", f"ticket-{row['run']}")))]
    for file in files:
        file.unlink()
    shutil.rmtree(temporary if sockets.parent == temporary else sockets)
    until(lambda: all(file.exists() for file in files))
    assert refuses_a_stray_write(crew)
    crew.delivered(crew.json("send", "kelly", "Hello.")["id"])
    Keyboard(paths.socket("terminal", "kelly")).socket.close()
    assert crew.row("kelly")["pid"] == row["pid"]
    crew.cli("restart", "kelly")
    assert crew.history("repaired")
    assert not crew.cards()


def test_sockets_move_and_all_restarts_if_their_old_place_has_been_taken(crew):
    crew.up({"kelly": fake()})
    sockets = Path(os.readlink(crew.client.paths.sockets_link))
    supervisor = psutil.Process(crew.client.pid("supervisor"))
    supervisor.suspend()
    shutil.rmtree(sockets)
    sockets.mkdir(0o755)
    supervisor.resume()
    try:
        until(lambda: len(crew.desk("kelly").journal("start")) == 2)
        crew.delivered(crew.send("kelly", "Hello."))
    finally:
        shutil.rmtree(sockets)


def test_a_deleted_state_folder_is_made_again_with_its_mail_spend_and_conversations(crew):
    crew.up({"kelly": fake(folder="kelly"), "oscar": fake(folder="oscar")})
    crew.turn("kelly")
    until(lambda: crew.row("kelly")["usage"]["tokens"])
    crew.cli("stop", "oscar")
    number, engine = crew.send("oscar", "Precious."), crew.row("kelly")["pid"]
    delete_state(crew)
    with contextlib.suppress(NoAnswer):  # It may time out, but must not take the team for one that is down.
        assert crew.send("oscar", "Meanwhile.") > number
    crew.card("storage", saying="was deleted while the team ran")
    first, second = until(lambda: len(starts := crew.desk("kelly").journal("start")) == 2 and starts)
    assert first["session"] == second["session"]
    assert not alive(engine)
    assert crew.reaches("kelly", sight="in_sight")["usage"]["tokens"] == 1000
    assert refuses_a_stray_write(crew)
    assert crew.row("oscar")["sight"] == "stopped"
    crew.cli("start", "oscar")
    crew.delivered(number)
    assert "stopped" in crew.history("sight")


@pytest.mark.parametrize("command", ["down", "up"])
@pytest.mark.parametrize("supervised", [True, False])
def test_a_command_straight_after_the_deletion_leaves_one_team_or_none_and_keeps_the_mail(crew, supervised, command):
    crew.up({"kelly": fake()})
    crew.cli("pause", "kelly")
    number, pids, engine = crew.send("kelly", "Precious."), team_pids(crew), crew.row("kelly")["pid"]
    if not supervised:
        crew.cli("kill", "supervisor")
    delete_state(crew)
    if command == "down":
        assert "The team is down." in crew.cli("down")
        assert not any(map(alive, pids))
    if supervised and command == "up":
        assert "already running" in crew.refused("up", "--detach")
    else:
        crew.cli("up", "--detach")
    until(lambda: not alive(engine))
    until(lambda: crew.row("kelly")["activity"] == "paused" and not crew.run("resume", "kelly").returncode)
    crew.delivered(number)


@pytest.mark.parametrize(("how", "state_dir"), [("removed", None), ("trashed", None), ("emptied", "state")])
def test_a_team_whose_project_is_deleted_tells_the_owner_and_ends_and_makes_nothing_again(crew, how, state_dir):
    crew.up({"kelly": fake()}, state_dir=state_dir)
    crew.follow(crew.file)
    pids = team_pids(crew)
    if how == "trashed":
        (trash := crew.folder.with_name("Trash") / "files").mkdir(parents=True)
        crew.folder.rename(trash / "team")
    elif how == "removed":
        shutil.rmtree(crew.folder)
    else:
        crew.file.unlink()
        delete_state(crew)
    if not state_dir:
        crew.card("service_down", saying="has been deleted")
    until(lambda: not any(map(alive, pids)))
    assert not list(crew.folder.glob("*"))
    assert len(crew.desk("kelly").journal("start")) == 1


def test_agents_start_again_in_a_project_that_has_been_replaced(crew):
    crew.up({"kelly": fake()}, state_dir=None)
    crew.follow(crew.file)
    number = crew.send("kelly", "Before.")
    crew.delivered(number)
    shutil.rmtree(crew.folder)
    crew.folder.mkdir()
    crew.save()
    until(lambda: len(crew.desk("kelly").journal("start")) == 2)
    assert psutil.Process(crew.desk("kelly").journal("start")[1]["pid"]).cwd() == str(crew.folder)
    assert crew.json("mail")[0]["id"] == number


def test_the_processes_of_any_kind_of_install_are_recognised(monkeypatch):
    for folders in ([], ["/home/owner/.local/lib"]):
        monkeypatch.setattr(interpreter, "_other_package_folders", lambda folders=folders: folders)
        words = python("inview.workers", "/state")
        assert strays._runs_module(words, {("inview.workers", "/state")})
        assert not strays._runs_module(words, {("inview.workers", "/other")})
