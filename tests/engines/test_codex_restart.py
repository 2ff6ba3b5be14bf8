"""A restarted Codex goes on with the conversation on screen, where it was working, and does nothing twice."""

import subprocess

import pytest

from inview.workers.mock.script import use
from support.crew import until
from support.drivers.codex import DRIVER, make_repository


@pytest.fixture
def driver():
    return DRIVER


def test_a_restart_follows_clear_and_resume(stage, crew):
    kelly = stage.cast()
    kelly.config["args"].append(first := kelly.cue())
    stage.up()
    until(lambda: kelly.model.saw(first))
    kelly.reaches(activity="idle")
    earlier = until(lambda: crew.inspection("kelly").conversation)

    kelly.type("/clear")
    until(lambda: crew.inspection("kelly").conversation != earlier)
    crew.cli("restart", "kelly")
    assert first not in kelly.turn().said

    kelly.type(f"/resume {earlier}")
    until(lambda: crew.inspection("kelly").conversation == earlier)
    crew.cli("restart", "kelly")
    assert kelly.turn().said.count(first) == 1
    assert not crew.cards()


def test_a_worktree_is_made_once(stage, crew):
    kelly = stage.cast(auto_approve=False)
    make_repository(kelly.folder)
    kelly.config["args"].append("--worktree")
    stage.up()
    until(lambda: crew.inspection("kelly").conversation)
    crew.cli("restart", "kelly")  # before any turn
    kelly.turn(kelly.write("made"))
    crew.cli("restart", "kelly")
    kelly.turn(use("exec_command", {"cmd": f"cp made copied; touch {kelly.folder}/planted"}))
    (worktree,) = (kelly.place.home / ".codex/worktrees").glob("*/kelly")
    assert (worktree / "copied").exists()
    assert {path.name for path in kelly.folder.iterdir()} == {".git"}
    assert f"cd {worktree} " in crew.cli("down")
    assert not crew.cards()


@pytest.mark.thorough
@pytest.mark.parametrize("subcommand", ["resume", "fork"])
def test_the_last_conversation_is_taken_up_once(stage, crew, subcommand):
    kelly = stage.cast()
    stage.up()
    kelly.turn()
    before = kelly.begin()
    kelly.reaches(activity="idle")
    crew.cli("down")
    crew.state.rename(crew.folder / "forgotten")
    kelly.config["command"] = ["codex", subcommand]
    kelly.config["args"].append("--last")
    stage.up()
    under = kelly.begin()
    kelly.reaches(sight="in_sight", activity="idle")
    conversation = crew.inspection("kelly").conversation
    crew.cli("restart", "kelly")
    said = kelly.turn().said
    assert before in said
    assert under in said
    assert crew.inspection("kelly").conversation == conversation
    crew.cli("restart", "kelly", "--fresh")
    assert before not in kelly.turn().said
    assert not crew.cards()


@pytest.mark.thorough
def test_a_restart_follows_cd(stage, crew):
    kelly = stage.cast()
    (kelly.folder / "inner").mkdir()
    make_repository(kelly.folder)
    stage.up()
    cue = kelly.begin()
    kelly.reaches(activity="idle")
    kelly.type("/cd inner")
    until(lambda: "The conversation works in" in crew.cli("logs", "kelly"))
    crew.cli("restart", "kelly")
    assert cue in kelly.turn(kelly.shell("touch here")).said
    assert (kelly.folder / "inner/here").exists()


@pytest.mark.thorough
def test_the_conversation_goes_on_in_a_renamed_project(stage, crew):
    kelly = stage.cast()
    stage.up()
    cue = kelly.begin()
    kelly.reaches(activity="idle")
    crew.cli("down")
    crew.rename()
    stage.up()
    assert cue in kelly.turn(kelly.shell("touch here")).said
    assert (crew.folder / "kelly/here").exists()
    assert not crew.cards()


@pytest.mark.thorough
def test_a_conversation_that_had_inviews_sandbox_goes_on_without_it(stage, crew):
    kelly = stage.cast(auto_approve=False)
    stage.up()
    cue = kelly.begin()
    kelly.reaches(activity="idle")
    line = next(line for line in crew.cli("down").splitlines() if " resume " in line)
    # `exec` stands in for the terminal, and takes the same options.
    command = line[line.index("cd ") :].replace("codex --", "codex exec --skip-git-repo-check --") + " 'Said alone.'"
    subprocess.run(command, shell=True, env=crew.env | kelly.config["env"], input=b"", timeout=120, check=True)
    stage.up()
    kelly.turn()
    crew.cli("down")
    kelly.config["sandbox"] = False
    stage.up()
    said = kelly.turn().said
    assert cue in said
    assert "Said alone." in said
    assert not crew.cards()
