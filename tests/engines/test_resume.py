"""Every real engine: the conversation outlasts restarts of every kind."""

import subprocess

import pytest

from inview.workers.mock.script import Answer
from support.crew import alive, until
from support.drivers import copilot, opencode


def test_restart_kill_and_down_all_keep_the_conversation_and_fresh_does_not(stage, crew):
    kelly = stage.cast()
    kelly.config["prompt"] = "The opening brief."
    stage.up()
    until(lambda: kelly.model.saw("The opening brief."))
    cue = kelly.begin(kelly.shell(f"echo $$ > {kelly.folder}/tool.pid; exec sleep 600"))
    tool = int(until(lambda: (file := kelly.folder / "tool.pid").exists() and file.read_text()))

    crew.cli("kill", "kelly")
    until(lambda: not alive(tool))
    until(lambda: kelly.model.saw("carry on where you left off"))
    assert cue in kelly.ask_by_mail()

    conversation = crew.inspection("kelly").conversation
    assert conversation[: stage.driver.id_shown] in crew.cli("down")
    stage.up()
    assert cue in kelly.ask_by_mail()
    assert [letter["kind"] for letter in crew.client.mail()].count("prompt") == 1

    crew.cli("restart", "kelly", "--fresh")
    said = kelly.ask_by_mail()
    assert cue not in said
    assert "The opening brief." in said

    crew.cli("down")
    kelly.config["resume"] = conversation
    stage.up()
    assert cue in kelly.ask_by_mail()
    assert not crew.cards()


def test_a_restart_works_before_the_first_turn_and_when_no_hook_ever_came(stage, crew):
    kelly = stage.cast()
    stage.up()
    crew.cli("restart", "kelly")
    crew.cli("drill", "kelly")
    cue = kelly.begin(Answer("Unseen."))
    crew.card("out_of_sight")
    crew.cli("restart", "kelly")
    assert cue in kelly.ask_by_mail()
    assert [card["kind"] for card in crew.cards()] == ["out_of_sight"]


@pytest.mark.thorough
@pytest.mark.parametrize("in_repository", [False, True], ids=["plain", "repository"])
@pytest.mark.parametrize("driver", [copilot.DRIVER, opencode.DRIVER], ids=lambda driver: driver.preset)
def test_a_conversation_that_is_stored_with_its_folder_follows_a_renamed_project(stage, crew, driver, in_repository):
    kelly = stage.cast()
    if in_repository:
        git = ["git", "-C", crew.folder, "-c", "user.name=Owner", "-c", "user.email=owner@example.com"]
        for command in (["init", "-q"], ["commit", "-q", "--allow-empty", "-m", "Begin"]):
            subprocess.run([*git, *command], check=True)
    driver.trust_repository(kelly.place, crew.folder.parent)
    stage.up()
    cue = kelly.begin(Answer("Noted."))
    until(lambda: "Noted." in kelly.screen)
    crew.cli("down")
    crew.rename()
    stage.up()
    assert cue in kelly.turn(kelly.shell("touch here")).said
    assert (crew.folder / "kelly/here").exists()
    assert cue in kelly.ask_by_mail()
    assert not crew.cards()


@pytest.mark.thorough
def test_an_adopted_conversation_is_given_the_first_prompt_once(stage, crew):
    if stage.driver.preset == "opencode":
        pytest.skip("OpenCode submits `--prompt` only on its home screen.")
    kelly = stage.cast()
    stage.up()
    cue = kelly.begin(Answer("Noted."))
    until(lambda: "Noted." in kelly.screen)
    kelly.reaches(activity="idle")
    conversation = crew.inspection("kelly").conversation
    crew.cli("restart", "kelly", "--fresh")
    crew.cli("down")
    option = [] if stage.driver.preset in ("claude", "codex") else ["-i"]
    kelly.config["args"][:0] = [*option, "The opening words."]
    kelly.config["resume"] = conversation
    stage.up()
    until(lambda: kelly.model.saw("The opening words."))
    assert cue in kelly.ask_by_mail()
    crew.cli("restart", "kelly")
    assert kelly.ask_by_mail().count("The opening words.") == 1
    assert not crew.cards()
