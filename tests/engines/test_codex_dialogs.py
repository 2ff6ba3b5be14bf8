"""Codex's kinds of dialog, and that a held hook changes nothing that Codex would have done without inview."""

import json
import os
import re
import signal
import sys

import pytest

from inview.supervisor.client import actions
from inview.workers.engines.common.programs import is_older
from inview.workers.mock.script import Answer, use
from support import owners_server
from support.asker import DIALOG
from support.crew import throughout, until
from support.drivers.codex import DRIVER, ESCALATED, add_settings, script

pytestmark = pytest.mark.thorough


@pytest.fixture
def driver():
    return DRIVER


def escalated(command, **more):
    return use("exec_command", {"cmd": command, **ESCALATED, **more})


def finishes_unasked(kelly, *steps):
    before = len(kelly.crew.cards())
    kelly.give(*steps, Answer(last := f"Finished after {len(kelly.actor.model.requests)} requests."))
    until(lambda: kelly.actor.shows(last) or len(kelly.crew.cards()) > before)
    assert len(kelly.crew.cards()) == before


def test_the_model_is_not_asked_again_while_a_script_waits_for_an_answer(kelly, version):
    def wait(request):
        return use("wait", {"cell_id": re.findall(r"cell ID (\w+)", request.said)[-1], "yield_time_ms": 500})

    call = json.dumps({"cmd": kelly.command("slow"), **ESCALATED})
    kelly.start().give(
        use(*script(f'// @exec: {{"yield_time_ms": 1500}}\nawait tools.exec_command({call})')), *[wait] * 9
    )
    card, requests = kelly.card("slow"), kelly.actor.model.requests
    if version == kelly.actor.engine.oldest_version:  # It cannot be made to wait, so its own dialog takes over.
        until(lambda: kelly.actor.shows(DRIVER.prompt_shows) and len(requests) > 1)
        asked = len(requests)
        throughout(3, lambda: len(requests) == asked and not kelly.is_closed(card))
        kelly.at_terminal(DRIVER.approve, lambda: kelly.ran("slow"))
    else:
        throughout(3, lambda: len(requests) == 1)
        kelly.answer(card)
        until(lambda: kelly.ran("slow"))
    kelly.finish(cards=1)


def test_of_two_requests_the_one_that_is_left_at_the_terminal_has_the_card(kelly, crew):
    kelly.start().give(*DRIVER.two_at_once(kelly.command("one"), kelly.command("two")))
    first = kelly.next_card()
    until(lambda: kelly.actor.row["dialog"]["others"])
    kelly.at_terminal(DRIVER.approve, lambda: kelly.ran("one") or kelly.ran("two"))
    left = "two" if kelly.ran("one") else "one"
    card = kelly.card(left)
    assert [one["id"] for one in kelly.open_cards()] == [card["id"]]
    kelly.refuses(first)
    throughout(1, lambda: not kelly.ran(left))
    kelly.at_terminal(DRIVER.approve, lambda: kelly.ran(left))
    until(lambda: not crew.client.cards())


def test_a_commands_folder_and_an_mcp_tools_arguments_are_quoted(kelly, crew, version):
    marks, folder = kelly.actor.folder / "knocks", kelly.actor.folder / "below"
    folder.mkdir()
    arguments = json.dumps([owners_server.__file__, str(marks)])
    add_settings(
        kelly.actor.place, f"[mcp_servers.owners]\ncommand = {json.dumps(sys.executable)}\nargs = {arguments}\n"
    )
    kelly.start().give(escalated("touch deep.made", workdir="below"), *DRIVER.team_tool("knock", {"door": 7}, "owners"))
    card = kelly.card("deep")
    is_old = version and is_older(version, "0.177.4")
    assert ("does not name" if is_old else f"folder: {folder}\n") in card["text"]
    assert "no sandbox" in card["text"] and "reason: May I run this?" in card["text"]
    kelly.answer(card)
    card = crew.card(DIALOG, saying="knock")
    assert "door: 7" in card["text"]
    kelly.answer(card)
    kelly.finish(cards=2)
    assert marks.exists() and (folder / "deep.made").exists()


def test_a_patch_after_a_cd_is_not_said_to_go_to_the_agents_folder(kelly, crew):
    DRIVER.ask_about_writes(kelly.actor.place)
    (folder := kelly.actor.folder / "below").mkdir()
    patch = "*** Begin Patch\n*** Add File: moved.made\n+x\n*** End Patch"
    kelly.start().give(escalated(f"cd below && apply_patch <<'EOF'\n{patch}\nEOF"))
    card = kelly.card("moved")
    assert kelly.whole(card) == patch
    kelly.refuses(card)
    kelly.at_terminal(DRIVER.approve, (folder / "moved.made").exists)
    kelly.finish(cards=1)


@pytest.mark.parametrize("how", ["esc", "pause", "killed_worker"])
def test_a_held_model_request_is_let_go(kelly, crew, how):
    call = json.dumps({"cmd": kelly.command("slow"), **ESCALATED})
    kelly.start().give(use(*script(f'// @exec: {{"yield_time_ms": 500}}\nawait tools.exec_command({call})')))
    kelly.card("slow")
    rollout = next((kelly.actor.place.home / ".codex/sessions").rglob("*.jsonl"))
    until(lambda: "Script running with cell" in rollout.read_text())
    if how == "esc":
        kelly.actor.press_until(DRIVER.escape, lambda: kelly.actor.row["activity"] == "idle")
        kelly.actor.turn()
    elif how == "pause":
        pid = kelly.actor.row["pid"]
        actions.pause(crew.client, "kelly")
        actions.resume(crew.client, "kelly")
        until(lambda: kelly.actor.shows(DRIVER.prompt_shows))
        assert kelly.actor.row["pid"] == pid
    else:
        os.kill(crew.client.pid("kelly"), signal.SIGKILL)
    until(lambda: kelly.actor.model.saw("Script running with cell"))
    assert not kelly.ran("slow")


def test_a_request_for_the_automatic_reviewer_is_neither_held_nor_shown(kelly):
    kelly.actor.config["args"] += ["--approve-for-me"]
    finishes_unasked(kelly.start(), escalated(kelly.command("reviewed")))
    assert kelly.actor.model.saw("Automatic approval review failed")  # The mock gives it no verdict.


def test_a_request_that_a_rule_settles_is_neither_held_nor_shown(kelly):
    card = kelly.start().asks("ruled")
    kelly.at_terminal(b"p", lambda: kelly.ran("ruled"))
    until(lambda: kelly.is_closed(card))
    (kelly.actor.folder / "ruled.made").unlink()
    finishes_unasked(kelly, escalated(kelly.command("ruled")))
    assert kelly.ran("ruled")


@pytest.mark.parametrize(("key", "is_remembered"), [(b"a", True), (b"y", False)], ids=["always", "once"])
def test_dont_ask_again_for_a_file_holds(kelly, crew, key, is_remembered):
    DRIVER.ask_about_writes(kelly.actor.place)
    file = kelly.actor.folder / "notes.txt"
    kelly.start().give(kelly.actor.write(file, "First"))
    card = crew.card(DIALOG, saying="+First")
    kelly.at_terminal(key, file.exists)
    until(lambda: kelly.is_closed(card))
    if is_remembered:
        finishes_unasked(kelly, kelly.actor.write(file, "Second"))
    else:
        kelly.give(kelly.actor.write(file, "Second"))
        kelly.answer(crew.card(DIALOG, saying="+Second"))
    until(lambda: file.read_text() == "Second\n")


def test_the_owners_own_permission_hook_goes_on_deciding(kelly):
    allow = {"hookSpecificOutput": {"hookEventName": "PermissionRequest", "decision": {"behavior": "allow"}}}
    command = f"if grep -q known.made; then sleep 1; echo '{json.dumps(allow)}'; fi"
    group = {"matcher": "Bash", "hooks": [{"type": "command", "command": command}]}
    (kelly.actor.place.home / ".codex/hooks.json").write_text(json.dumps({"hooks": {"PermissionRequest": [group]}}))
    kelly.actor.config["args"] += ["--dangerously-bypass-hook-trust"]
    finishes_unasked(kelly.start(), escalated(kelly.command("known")))
    assert kelly.ran("known")
    card = kelly.asks("other")
    kelly.refuses(card)
    kelly.at_terminal(DRIVER.approve, lambda: kelly.ran("other"))


def test_a_plan_is_quoted_whole(kelly, crew):
    kelly.start().actor.type("/plan")
    until(lambda: "Plan mode" in kelly.actor.screen)
    steps = "".join(f"{number}. Take step {number}.\n" for number in range(1, 61))
    kelly.actor.begin(Answer(f"<proposed_plan>\n{steps}</proposed_plan>"))
    card = crew.card(DIALOG, saying="a plan to approve")
    assert kelly.whole(card) == steps.strip()
    kelly.actor.press_until(DRIVER.escape, lambda: kelly.is_closed(card))


def test_the_trust_and_sign_in_dialogs_are_quoted(stage, crew):
    kelly, oscar = stage.cast(auto_approve=False), stage.cast("oscar", auto_approve=False)
    DRIVER.untrusted(kelly.place)
    settings = oscar.place.home / ".codex/config.toml"
    settings.write_text(settings.read_text().replace('env_key = "MOCK_MODEL_KEY"', "requires_openai_auth = true"))
    stage.up(wait=False)
    assert "Trust this folder?" in crew.card(DIALOG, saying="Kelly is waiting at a trust dialog")["text"]
    assert "API key" in crew.card(DIALOG, saying="Oscar is waiting at a sign-in dialog")["text"]
