"""A team is the same team after a rename and from any shell, and a copy is another."""

import json
import os
import shutil
import subprocess

import pytest

from support.crew import Crew, alive, fake, throughout, until

STATE_DIRS = pytest.mark.parametrize("state_dir", [None, "state"], ids=["default state", "state in the project"])


def start(crew, state_dir, **config):
    crew.up({"kelly": fake(folder="kelly"), "oscar": fake(folder="oscar")}, state_dir=state_dir, **config)
    crew.follow(crew.file)
    crew.cli("stop", "oscar")
    crew.turn("kelly")
    until(lambda: crew.row("kelly")["usage"]["tokens"])
    crew.cli("task", "add", "Ship it.")
    return crew.send("oscar", "Precious.")


def conversations(crew):
    return [entry["session"] for entry in crew.desk("kelly").journal("start")]


@STATE_DIRS
def test_mail_tasks_spend_and_conversations_follow_a_project_that_is_renamed_while_down(crew, state_dir):
    number = start(crew, state_dir)
    crew.cli("down")
    crew.rename("renamed")
    assert "This is the team that last ran in" in crew.cli("up", "--detach")
    crew.delivered(number)
    assert [task["text"] for task in crew.client.tasks()] == ["Ship it."]
    assert crew.row("kelly")["usage"]["tokens"] == 1000
    first, second = until(lambda: len(conversations(crew)) == 2 and conversations(crew))
    assert first == second


@STATE_DIRS
def test_a_running_team_follows_its_project_and_so_do_its_folder_limits(crew, state_dir):
    number, old_folder = start(crew, state_dir), crew.folder
    engine = crew.row("kelly")["pid"]
    crew.rename("renamed")
    assert "already running" in crew.refused("up", "--detach")
    first, second = until(lambda: len(conversations(crew)) == 2 and conversations(crew))
    assert first == second
    assert not alive(engine)
    crew.turn("kelly", "Write:" + json.dumps({"file_path": str(crew.folder / "oscar/stray")}))
    assert crew.desk("kelly").journal("refused")
    crew.reaches("oscar", sight="stopped")
    crew.cli("start", "oscar")
    crew.delivered(number)
    assert not [card for card in crew.cards() if card["kind"] != "mail_held"]
    assert not old_folder.exists()


def test_a_config_that_is_renamed_under_a_running_team_still_leads_to_it(crew):
    number = start(crew, None)
    crew.follow(crew.file.rename(crew.folder / "team.yaml"))
    assert "already running" in crew.refused("up", "--detach")
    crew.cli("reload")
    crew.cli("start", "oscar")
    crew.delivered(number)


@STATE_DIRS
def test_a_copy_of_a_running_project_is_another_team_and_never_touches_the_first(crew, state_dir):
    number = start(crew, state_dir)
    engine = crew.row("kelly")["pid"]
    subprocess.run(["cp", "-a", crew.folder, elsewhere := crew.folder.with_name("copy")], check=True)
    copy = Crew(elsewhere)
    try:
        assert "not running" in copy.cli("down")
        copy.up({"kelly": fake("--desk", str(elsewhere / "desk"), folder="kelly")}, state_dir=state_dir)
        copy.follow(copy.file)
        assert not copy.client.mail()
        assert copy.inspection("kelly").conversation != crew.inspection("kelly").conversation
    finally:
        copy.close()
    throughout(1, lambda: crew.row("kelly")["pid"] == engine and alive(engine))
    crew.cli("start", "oscar")
    crew.delivered(number)


def test_a_shell_with_another_state_home_finds_the_running_team_and_git_sees_nothing_new(crew, tmp_path):
    subprocess.run(["git", "init", "-q", crew.folder], check=True)
    start(crew, None)
    crew.env["XDG_STATE_HOME"] = str(tmp_path / "other")
    assert "already running" in crew.refused("up", "--detach")
    assert crew.json("mail")[0]["text"] == "Precious."
    listed = subprocess.run(["git", "status", "--porcelain"], cwd=crew.folder, capture_output=True, text=True)
    assert listed.stdout == "?? inview.yaml\n"
    shutil.rmtree(crew.folder / ".inview-team")
    crew.env["XDG_STATE_HOME"] = os.environ["XDG_STATE_HOME"]
    crew.cli("down")
    assert (crew.folder / ".inview-team").exists()


def test_a_copy_that_names_the_same_state_folder_is_refused(crew, tmp_path):
    start(crew, str(tmp_path / "state"))
    crew.cli("down")
    copy = Crew(shutil.copytree(crew.folder, crew.folder.with_name("copy")))
    assert f"holds the team of {crew.folder}" in copy.refused("up", "--detach")


def test_a_move_does_not_run_a_finished_command_again(crew):
    crew.up({"job": {"command": ["sh", "-c", "echo x >> runs"]}, "kelly": fake()}, state_dir=None)
    crew.follow(crew.file)
    until(lambda: "status 0" in (crew.row("job")["detail"] or ""))
    crew.rename("renamed")
    until(lambda: len(conversations(crew)) == 2)
    assert (crew.folder / "runs").read_text() == "x\n"


@pytest.mark.parametrize(("prompt", "is_new"), [("Audit.", False), ("Design.", True)])
def test_a_removed_name_is_a_new_agent_unless_it_comes_back_as_it_was(crew, prompt, is_new):
    crew.up({"kelly": fake(prompt="Audit."), "oscar": fake()})
    until(lambda: "Audit." in crew.desk("kelly").mail())
    crew.reaches("kelly", activity="idle")
    entry = crew.config["agents"].pop("kelly")
    crew.save()
    crew.cli("reload")
    crew.config["agents"]["kelly"] = entry | {"prompt": prompt}
    crew.save()
    crew.cli("reload")
    first, second = until(lambda: len(conversations(crew)) == 2 and conversations(crew))
    assert (first != second) == is_new
    crew.delivered(crew.send("kelly", "Last."))
    assert crew.desk("kelly").mail().count(prompt) == 1
