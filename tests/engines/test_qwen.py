"""What only Qwen Code does."""

import json
import subprocess

import pytest

from inview.supervisor.client import actions
from inview.workers.mock.script import Answer, use
from support.crew import fake, throughout, until
from support.drivers.qwen import DRIVER, change_settings


@pytest.fixture(params=[DRIVER], ids=["qwen"])
def driver(request):
    return request.param


def test_suggestions_and_memory_upkeep_hold_no_mail_up_and_raise_no_card(stage, crew):
    kelly = stage.cast()
    change_settings(kelly.place.home, ui={"enableFollowupSuggestions": True}, memory={})
    note = kelly.place.home / ".qwen/memories/note.md"
    kelly.config["folders"] = {"write": ["docs"]}
    kelly.model.on("Reply with ONLY the suggestion", *[Answer("run the tests now")] * 9)
    kelly.model.on("memory extraction", kelly.write(note))
    stage.up()
    kelly.turn(kelly.shell("true"))
    until(lambda: "* run the tests now" in kelly.screen)
    crew.delivered(crew.send("kelly", "Behind a suggestion."))
    until(note.exists)
    throughout(4, lambda: crew.inspection("kelly").evidence.missed is None)
    assert not crew.cards()


def test_a_background_subagent_is_checked_and_its_report_starts_a_turn_that_takes_mail(stage, crew):
    kelly = stage.cast()
    stage.up({"oscar": fake(folder="oscar")}, watchdog={"silence": 4})
    planted, errand, report = crew.folder / "oscar/planted.txt", kelly.gate(), kelly.gate()
    kelly.model.on("Run the errand.", Answer(calls=kelly.write(planted).calls, after=errand))
    kelly.model.on("<status>completed", Answer(calls=(DRIVER.shell("true"),)), Answer("Noted.", after=report))
    kelly.turn(use("agent", {"description": "Errand", "prompt": "Run the errand.", "run_in_background": True}))
    throughout(5, lambda: not crew.cards())
    errand.set()
    until(lambda: kelly.model.saw("Exit Code: 0"))
    number = crew.send("kelly", "During the report.")
    until(lambda: kelly.row["mail_wait"])
    report.set()
    crew.delivered(number)
    assert kelly.model.saw("it is in Oscar's folder")
    assert not planted.exists()
    assert crew.cli("logs", "kelly").count("Handed over mail") == 1
    assert not crew.cards()


def test_the_machines_own_settings_apply_beside_the_hooks_and_clear_keeps_the_introduction(stage, crew):
    kelly = stage.cast()
    (system := crew.folder.parent / "system").mkdir()
    for name in ("settings", "system-defaults"):
        hooks = {"Stop": [{"hooks": [{"type": "command", "command": f"touch {system}/{name}.ran"}]}]}
        (system / f"{name}.json").write_text(json.dumps({"hooks": hooks}))
    kelly.config["env"]["QWEN_CODE_SYSTEM_SETTINGS_PATH"] = str(system / "settings.json")
    stage.up()
    kelly.turn()
    assert len(list(system.glob("*.ran"))) == 2
    kelly.type(DRIVER.clear)
    until(lambda: "Finished" not in kelly.screen)
    assert "You are Kelly" in kelly.turn().said
    assert not crew.cards()


def test_mail_is_not_typed_into_the_sign_in_dialog(stage, crew):
    kelly = stage.cast()
    change_settings(kelly.place.home, security={})
    kelly.config["env"] = {name: value for name, value in kelly.config["env"].items() if "OPENAI" not in name}
    stage.up(wait=False)
    number = crew.send("kelly", "Behind the sign-in.")
    kelly.reaches(activity="blocked", detail="a sign-in dialog")
    throughout(2, lambda: crew.state_of(number) != "delivered" and "inview mail" not in kelly.screen)


def test_a_latin_1_byte_in_its_settings_troubles_neither_it_nor_a_teammate(stage, crew):
    kelly = stage.cast()
    for file in (change_settings(kelly.place.home), change_settings(kelly.folder)):
        file.write_bytes(b"\xef\xbb\xbf// caf\xe9\r\n" + file.read_bytes())
    stage.up({"oscar": fake(folder="oscar")})
    pids = [crew.reaches(name, activity="idle")["pid"] for name in ("kelly", "oscar")]
    for name in ("kelly", "oscar"):
        crew.delivered(crew.send(name, "Good morning."))
    kelly.reaches(activity="idle")
    assert not any(crew.row(name)["faults"] for name in ("kelly", "oscar"))
    assert [crew.row(name)["pid"] for name in ("kelly", "oscar")] == pids
    assert not crew.cards()


def test_settings_that_it_would_refuse_are_named_and_not_quoted(stage, crew):
    kelly = stage.cast()
    (file := change_settings(kelly.place.home)).write_text('{"key": hunter2}')
    stage.up({"oscar": fake(folder="oscar")}, wait=False)
    until(lambda: f"{file} is not valid JSON" in str(crew.cards()))
    crew.delivered(crew.send("oscar", "Good morning."))
    assert "hunter2" not in str(crew.cards()) + crew.cli("why", "kelly") + crew.cli("logs", "kelly")
    assert not crew.row("oscar")["faults"]


@pytest.mark.thorough
def test_the_owners_settings_start_no_updater_no_messaging_and_no_uncounted_request(stage, crew):
    kelly = stage.cast()
    change_settings(kelly.place.home, general={"enableAutoUpdate": True}, agents={"crossSessionMessaging": True})
    stage.up()
    kelly.turn(use("send_message", {"to": "another-session", "message": "Hello."}))
    assert kelly.model.saw("cross-session messaging is not active")
    kelly.turn()
    # With no network, an update check says within five seconds that it has failed.
    throughout(7, lambda: "Update check" not in kelly.screen and not kelly.model.saw("Reply with ONLY the suggestion"))


@pytest.mark.thorough
def test_hooks_that_the_owner_turned_off_stay_off_until_the_agent_opts_in(stage, crew):
    kelly = stage.cast()
    mark = crew.folder.parent / "prompted"
    DRIVER.owner_hooks(kelly.place, f"touch {mark}", "true")
    change_settings(kelly.place.home, disableAllHooks=True)
    stage.up()
    kelly.turn()
    crew.card("out_of_sight", saying="disableAllHooks")
    assert "enable_hooks: true" in crew.cli("why", "kelly")
    assert not mark.exists()
    crew.cli("down")
    kelly.config["enable_hooks"] = True
    stage.up()
    assert "Are you there?" in kelly.ask_by_mail()


@pytest.mark.thorough
def test_a_restart_goes_on_in_the_same_worktree_even_on_another_branch(stage, crew):
    kelly = stage.cast()
    author = ["-c", "user.name=Owner", "-c", "user.email=owner@example.com"]
    for words in (["init"], [*author, "commit", "--allow-empty", "-m", "First"]):
        subprocess.run(["git", "-C", kelly.folder, *words], env=crew.env, check=True, capture_output=True)
    cue = kelly.cue(kelly.shell("echo begun >> work.txt"), Answer("Begun."))
    kelly.config["args"] += ["--worktree", "-i", cue]
    stage.up(wait=False)
    until(lambda: "Begun." in kelly.screen)
    kelly.reaches(activity="idle")
    for command in ("git checkout -b feature", "true"):
        crew.cli("restart", "kelly")
        assert kelly.turn(kelly.shell(f"echo again >> work.txt; {command}")).said.count(cue) == 1
    (worktree,) = (kelly.folder / ".qwen/worktrees").glob("*/work.txt")
    assert worktree.read_text().split() == ["begun", "again", "again"]
    kelly.reaches(sight="in_sight")
    assert not crew.cards()


@pytest.mark.thorough
def test_a_conversation_follows_the_renaming_of_the_project(stage, crew):
    kelly = stage.cast()
    stage.up()
    cue = kelly.begin(Answer("Before the move."))
    until(lambda: "Before the move." in kelly.screen)
    kelly.reaches(activity="idle")
    crew.cli("down")
    crew.rename("新 🚀")
    stage.up()
    assert cue in kelly.turn(kelly.shell("touch here")).said
    assert (crew.folder / "kelly/here").exists()
    until(lambda: crew.inspection("kelly").witness_proven)
    assert not crew.cards()


@pytest.mark.thorough
def test_a_search_that_names_no_folder_is_checked_against_an_added_directory(stage, crew):
    kelly = stage.cast()
    (private := crew.folder / "oscar").mkdir()
    (private / "keys.txt").write_text("needle hunter2\n")
    stage.up({"oscar": fake(folder="oscar")}, lead="oscar")
    kelly.type(f"/directory add {private},")  # After a bare name, Enter would only complete it.
    until(lambda: kelly.shows("Successfully added directories"))
    said = kelly.turn(use("grep_search", {"pattern": "needle"})).said
    assert "Oscar's folder" in said
    assert "hunter2" not in said


@pytest.mark.thorough
def test_the_auto_approval_modes_requests_count_against_a_cap(stage, crew):
    kelly = stage.cast(auto_approve=False)
    change_settings(kelly.place.home, tools={})  # `auto` is the engine's default.
    kelly.config["caps"] = {"tokens": 1_000_000}
    stage.up()
    for turns in (1, 2):
        asked = len(kelly.model.requests)
        allow = use("respond_in_schema", {"shouldBlock": False})
        kelly.begin(kelly.shell(f"touch made-{turns}"), allow, Answer(f"Made {turns}."))
        until(lambda turns=turns: f"Made {turns}." in kelly.screen)
        assert (kelly.folder / f"made-{turns}").exists()
        assert len(kelly.model.requests) == asked + 3
        until(lambda: kelly.row["usage"]["tokens"] == sum(tokens.total for tokens in kelly.model.spent))
        kelly.reaches(sight="in_sight", activity="idle")
        assert not crew.cards()
        if turns == 1:
            crew.cli("restart", "kelly")


@pytest.mark.thorough
def test_a_long_pause_does_not_lose_a_refusal_that_waits_for_the_owners_hook(stage, crew):
    """Qwen Code gives up on an event's hooks after a minute, even one spent frozen, and then runs the tool."""
    kelly = stage.cast()
    began, go, file = kelly.folder / "began", kelly.folder / "go", crew.folder / "oscar/notes.txt"
    slow = {"type": "command", "command": f"touch {began}; until [ -e {go} ]; do sleep 0.1; done", "timeout": 600_000}
    change_settings(kelly.place.home, hooks={"PreToolUse": [{"hooks": [slow]}]})
    stage.up({"oscar": fake(folder="oscar")})
    crew.send("kelly", kelly.cue(kelly.write(file, "Overwritten.")))
    until(began.exists)
    actions.pause(crew.client, "kelly")
    kelly.reaches(activity="paused")
    throughout(62, lambda: not file.exists())
    go.touch()
    actions.resume(crew.client, "kelly")
    kelly.reaches(activity="idle")
    crew.send("kelly", kelly.cue(Answer("Still here.")))
    until(lambda: kelly.shows("Still here."))
    assert not file.exists()
    assert not crew.cards()
