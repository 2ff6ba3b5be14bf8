"""Codex under the owner's own settings: nothing is widened or turned back on, and their keys are followed."""

import json
import re
import time

import pytest

from inview.workers.engines.codex import ENGINE
from inview.workers.mock.script import use
from support.crew import throughout, until
from support.drivers.codex import DRIVER, add_settings, forget_trust, make_repository


@pytest.fixture
def driver():
    return DRIVER


def permissions_of_last_turn(actor):
    rollout = max((actor.place.home / ".codex/sessions").rglob("*.jsonl"))
    lines = map(json.loads, rollout.read_text().splitlines())
    *_, turn = (line["payload"] for line in lines if line["type"] == "turn_context")
    return turn["sandbox_policy"]["type"], turn["approval_policy"]


@pytest.mark.parametrize(
    "case", ["untrusted", *(pytest.param(case, marks=pytest.mark.thorough) for case in ("bare", "repository"))]
)
def test_the_sandbox_is_the_one_that_codex_would_choose(stage, crew, case):
    with_limits, without = (stage.cast(name, auto_approve=False) for name in ("kelly", "oscar"))
    without.config["sandbox"] = False
    for actor in (with_limits, without):
        if case == "repository":
            make_repository(actor.folder)
        else:
            forget_trust(actor.place)
        if case == "bare":
            actor.config["args"].clear()
    stage.up()
    for actor in (with_limits, without):
        actor.turn(use("exec_command", {"cmd": "touch written"}))
        assert (actor.folder / "written").exists() is (case != "untrusted")
    assert permissions_of_last_turn(with_limits) == permissions_of_last_turn(without)
    if case == "bare":
        with_limits.config["sandbox"] = False
        crew.cli("down")
        stage.up()
        with_limits.turn()
        assert permissions_of_last_turn(with_limits) == permissions_of_last_turn(without)


@pytest.mark.thorough
def test_a_change_of_permissions_is_seen_and_a_restart_does_not_widen_it(stage, crew, version):
    if version == ENGINE.oldest_version:
        pytest.skip("Its menu has no Read Only.")
    kelly = stage.cast(auto_approve=False)
    kelly.config["args"] += ["-c", "sandbox_workspace_write.network_access=true"]
    stage.up()
    kelly.turn()
    assert kelly.row["sandboxed"]
    kelly.type("/permissions")
    kelly.reaches(activity="blocked")
    kelly.press(re.search(r"(\d)\. Read Only", kelly.screen)[1].encode())
    kelly.reaches(sandboxed=False)
    assert crew.history("sandbox")
    assert ":read-only" in crew.cli("down")
    stage.up()
    kelly.turn()
    assert permissions_of_last_turn(kelly)[0] == "read-only"


@pytest.mark.parametrize("enable_hooks", [False, pytest.param(True, marks=pytest.mark.thorough)])
def test_hooks_that_the_owner_turned_off_stay_off_and_inviews_run(stage, crew, enable_hooks):
    kelly, ran = stage.cast(), crew.folder / "ran"
    DRIVER.owner_hooks(kelly.place, f"touch {ran}", f"touch {ran}")
    settings = kelly.place.home / ".codex/config.toml"
    settings.write_text(settings.read_text().replace("[features]\n", "[features]\nhooks = false\n"))
    if not enable_hooks:  # The project's hook is not trusted, so a review would open if it were turned on.
        (kelly.folder / ".codex").mkdir()
        (kelly.folder / ".codex/hooks.json").write_text((kelly.place.home / ".codex/hooks.json").read_text())
    kelly.config["enable_hooks"] = enable_hooks
    stage.up()
    crew.delivered(crew.send("kelly", "Are you there?"))
    kelly.reaches(sight="in_sight", activity="idle")
    assert ran.exists() is enable_hooks
    assert not crew.cards()


@pytest.mark.thorough
def test_hooks_stay_off_in_a_project_that_turns_them_off_and_is_trusted_after_the_launch(stage, crew):
    kelly, ran = stage.cast(), crew.folder / "ran"
    DRIVER.untrusted(kelly.place)
    DRIVER.owner_hooks(kelly.place, f"touch {ran}", f"touch {ran}")
    (kelly.folder / ".codex").mkdir()
    (kelly.folder / ".codex/config.toml").write_text("features.hooks = false\n")
    stage.up(wait=False)
    kelly.reaches(activity="blocked")
    kelly.press_until(DRIVER.trust, lambda: kelly.row["activity"] == "idle")
    crew.delivered(crew.send("kelly", "Are you there?"))
    kelly.reaches(sight="in_sight", activity="idle")
    assert not ran.exists()


def test_no_update_is_offered_and_no_tool_sends_work_to_another_conversation(stage, crew):
    kelly = stage.cast()
    settings = kelly.place.home / ".codex/config.toml"
    settings.write_text(settings.read_text().replace("check_for_update_on_startup = false\n", ""))
    release = {"latest_version": "99.0.0", "last_checked_at": time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime())}
    settings.with_name("version.json").write_text(json.dumps(release))
    stage.up()
    assert "99.0.0" not in kelly.screen
    tools = kelly.turn(use("exec", "text(ALL_TOOLS.map(tool => tool.name).join(' '))")).said.rpartition("Output:")[2]
    assert "send_mail" in tools
    assert not re.search("send_message_to_thread|create_thread|fork_thread", tools)


@pytest.mark.parametrize(
    "submit", ['"ctrl-j"', *(pytest.param(key, marks=pytest.mark.thorough) for key in ('"ctrl-x enter"', '"f5"', "[]"))]
)
def test_mail_arrives_when_enter_makes_a_new_line(stage, crew, submit):
    kelly = stage.cast()
    add_settings(kelly.place, f"[tui.keymap]\ncomposer.submit = {submit}\neditor.insert_newline = 'enter'\n")
    stage.up()
    crew.delivered(crew.send("kelly", "Are you there?"))
    assert not crew.cards()


def test_nothing_is_typed_into_a_side_chat(stage, crew):
    kelly = stage.cast()
    stage.up()
    crew.keyboard("kelly").resize(80, 24)  # Any wider, and the side chat opens beside the conversation.
    kelly.turn()
    conversation = crew.inspection("kelly").conversation
    kelly.type("/side")
    until(lambda: "Ask a follow-up" in kelly.screen)
    kelly.type(aside := kelly.cue())
    until(lambda: kelly.model.saw(aside))
    number = crew.send("kelly", "Not for the side chat.")
    until(lambda: "recognise" in (kelly.row["mail_wait"] or ""))
    throughout(1, lambda: not kelly.shows("inview mail"))
    assert crew.inspection("kelly").conversation == conversation
    kelly.press(b"\x1f\x1b[O")  # back to the conversation, and then the owner's window loses the focus
    crew.delivered(number)
    assert aside not in kelly.model.requests[-1].said
