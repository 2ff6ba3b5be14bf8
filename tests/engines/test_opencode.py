"""What is particular to OpenCode: its shared history, its own waits, and the settings that inview adds to."""

import json
import os
import signal
import sqlite3
import time
from contextlib import closing

import pytest

from inview.workers.mock.script import Answer, use
from support.crew import fake, throughout, until
from support.drivers.opencode import DRIVER

DATABASE = ".local/share/opencode/opencode.db"
# OpenCode's own writes are too short to hit on purpose, so this keeps its process in one for half of the time.
SLOW_WRITER = """
import { Database } from "bun:sqlite"
export default async () => {
  const database = new Database(DATABASE)
  database.run("PRAGMA busy_timeout = 5000")
  setInterval(() => database.transaction(() => Bun.sleepSync(100)).immediate(), 200)
  return {}
}
"""


@pytest.fixture
def driver():
    return DRIVER


def test_the_owners_variables_keep_working_and_a_nested_opencode_is_not_followed(stage, crew):
    kelly = stage.cast(folder="with a space")
    for name in ("file", "inline"):
        (kelly.folder / f"{name}.md").write_text(f"A rule from the {name} config.")
    (extra := kelly.place.home / "extra.jsonc").write_text('{"instructions": ["file.md"]} // the owner\'s')
    kelly.config["env"] |= {"OPENCODE_CONFIG": str(extra), "OPENCODE_CONFIG_CONTENT": '{"instructions":["inline.md"]}'}
    stage.up({"oscar": fake(folder="oscar")})
    errand = kelly.cue(kelly.write(crew.folder / "oscar/planted.txt"))
    kelly.turn()
    conversation = crew.inspection("kelly").conversation
    said = kelly.turn(kelly.shell(f"opencode run --auto '{errand}' < /dev/null")).said
    assert "A rule from the file config." in said
    assert "A rule from the inline config." in said
    assert said.count("You are Kelly") == 1
    assert kelly.model.saw("it is in Oscar's folder")
    assert not (crew.folder / "oscar/planted.txt").exists()
    assert crew.inspection("kelly").conversation == conversation
    assert not crew.cards()

    crew.cli("drill", "kelly")  # With no hook, only the log tells its new conversation from any other.
    kelly.type("/new")
    until(lambda: "Ask anything" in kelly.screen)
    kelly.turn()
    crew.card("out_of_sight")
    assert crew.inspection("kelly").conversation not in (None, conversation)


def test_a_patch_is_checked_a_subagent_is_counted_and_a_loop_is_steered(stage, crew):
    kelly = stage.cast()
    patcher = {"provider": {"mock": {"models": {"gpt-5": {}}}}, "model": "mock/gpt-5"}  # Only GPT gets apply_patch.
    kelly.config["env"]["OPENCODE_CONFIG_CONTENT"] = json.dumps(patcher)
    kelly.config["breaker"] = {"repeats": 2, "gap": 60}
    (kelly.folder / "own.txt").write_text("old\n")
    stage.up({"oscar": fake(folder="oscar")})
    patch = "*** Begin Patch\n*** Update File: own.txt\n*** Move to:../oscar/moved.txt\n@@\n-old\n+new\n*** End Patch"
    assert "it is in Oscar's folder" in kelly.turn(use("apply_patch", {"patchText": patch})).said
    assert not list((crew.folder / "oscar").iterdir())
    kelly.turn(*DRIVER.subagent(kelly.model, "true"))
    for step in (kelly.shell("echo again"), use("inview_list_team", {})):
        assert f"this same {step.calls[0][0]} call 2 times" in kelly.turn(step, step).said
    until(lambda: kelly.row["usage"]["tokens"] == sum(tokens.total for tokens in kelly.model.spent))
    assert not crew.cards("out_of_sight")


def test_a_long_wait_for_a_limit_gets_a_card_and_esc_there_loses_no_mail(stage, crew):
    kelly = stage.cast()
    stage.up()
    number = crew.send("kelly", kelly.cue(Answer("Usage limit reached.", status=429, resets_at=time.time() + 7300)))
    crew.card("limited", saying="usage limit")
    kelly.press(DRIVER.escape)
    until(lambda: "retrying" not in kelly.screen)
    throughout(1, lambda: crew.state_of(number) == "held")
    kelly.type(kelly.cue(Answer("Topped up.")))
    crew.delivered(number)
    until(lambda: not crew.client.cards())


def test_the_card_for_a_config_that_opencode_refuses_does_not_quote_it(stage, crew):
    kelly = stage.cast()
    settings = kelly.folder / "opencode.json"
    settings.write_text("""{\n  "provider": {"x": {"options": {\n    "apiKey": 'hunter2'\n}}}}""")
    stage.up(wait=False)
    assert "Its last words:" in until(lambda: crew.cards("crash_loop"), 120)[0]["text"]
    assert "hunter2" in crew.cli("logs", "kelly")
    assert "hunter2" not in str(crew.cards()) + crew.cli("events") + crew.cli("status")


def test_a_restart_continues_the_conversation_on_screen_though_it_has_had_no_prompt(stage, crew):
    kelly = stage.cast()
    kelly.config["args"] += ["--prompt", "The opening words."]
    stage.up()
    until(lambda: "Done." in kelly.screen)
    first = crew.inspection("kelly").conversation
    kelly.type("/new")
    until(lambda: crew.inspection("kelly").conversation != first)
    crew.cli("restart", "kelly")
    assert "The opening words." not in kelly.ask_by_mail()

    kelly.type("/sessions")
    until(lambda: "Search" in kelly.screen)
    kelly.press(b"\x1b[B")
    kelly.press_until(b"\r", lambda: "The opening words." in kelly.screen)
    until(lambda: crew.inspection("kelly").conversation == first)
    crew.cli("restart", "kelly")
    assert kelly.ask_by_mail().count("The opening words.") == 1
    assert not crew.cards()


def test_mail_arrives_with_enter_bound_to_a_new_line_and_the_owner_keeps_that_binding(stage, crew):
    kelly = stage.cast()
    (kelly.place.home / ".config/opencode/tui.json").write_text('{"keybinds": {"input_newline": "return"}}')
    (extra := kelly.place.home / "keys.jsonc").write_text('{"keybinds": {"input_submit": "ctrl+s",}} // mine')
    kelly.config["env"]["OPENCODE_TUI_CONFIG"] = str(extra)
    stage.up()
    kelly.ask_by_mail()
    kelly.press(b"one\rtwo")
    until(lambda: crew.inspection("kelly").box == "one two")
    kelly.press(b"\x13")
    until(lambda: kelly.model.saw("one\ntwo"))


def test_shift_and_enter_adds_a_line_to_inviews_own_when_the_owner_calls_that_up_again(stage, crew):
    kelly = stage.cast()
    stage.up()
    kelly.ask_by_mail()
    kelly.press(b"\x1b[A")
    line = until(lambda: crew.inspection("kelly").box)
    kelly.press(b"\x05\x1b[13;2umore")
    until(lambda: crew.inspection("kelly").box == f"{line} more")


def test_a_file_that_a_subagents_prompt_mentions_is_checked_and_a_failing_call_trips_the_breaker(stage, crew):
    kelly = stage.cast()
    kelly.config["breaker"] = {"repeats": 2, "refuse_after": 1, "gap": 60}
    stage.up({"oscar": fake(folder="oscar")}, lead="oscar")
    (notes := crew.folder / "oscar/notes.txt").write_text("Oscar's private notes.")
    errand = use("task", {"description": "Errand", "prompt": f"Sum up @{notes}.", "subagent_type": "general"})
    assert "it is in Oscar's folder" in kelly.turn(errand).said
    assert not kelly.model.saw("private notes")
    said = kelly.turn(*[use(*DRIVER.read("missing.txt"))] * 5).said
    assert said.count("inview refused this read call") == 2


def test_under_a_cap_it_makes_no_request_for_a_title_which_could_not_be_counted(stage, crew):
    kelly = stage.cast()
    stage.up(caps={"tokens": 1_000_000})
    kelly.turn()
    with closing(sqlite3.connect(kelly.place.home / DATABASE)) as database:
        assert database.execute("SELECT title FROM session").fetchone()[0].startswith("New session")


def test_a_pause_leaves_the_database_free_for_the_owners_other_opencodes(stage, crew):
    kelly = stage.cast()
    database = kelly.place.home / DATABASE
    (plugins := kelly.place.home / ".config/opencode/plugins").mkdir()
    (plugins / "writer.js").write_text(SLOW_WRITER.replace("DATABASE", json.dumps(str(database))))
    stage.up()
    for _ in range(5):
        crew.cli("pause", "kelly")
        kelly.reaches(activity="paused")
        with closing(sqlite3.connect(database, timeout=2)) as other:
            other.execute("BEGIN IMMEDIATE")
        crew.cli("resume", "kelly")
        kelly.reaches(activity="idle")


def test_it_looks_for_no_update_though_the_owners_own_opencode_would(stage, crew):
    kelly, control = stage.cast(), stage.cast("control")
    control.config["command"] = ["env", "-u", "OPENCODE_DISABLE_AUTOUPDATE", "opencode"]
    for actor in (kelly, control):
        # The updater begins by asking npm whether it installed OpenCode.
        (npm := actor.place.home / "npm").write_text('#!/bin/sh\n[ "$1" = list ] && touch "$HOME/asked"\n')
        npm.chmod(0o755)
        actor.config["env"] |= {"OPENCODE_DISABLE_AUTOUPDATE": "0", "PATH": f"{npm.parent}:{crew.env['PATH']}"}
    stage.up()
    until((control.place.home / "asked").exists)
    kelly.turn()
    throughout(2, lambda: not (kelly.place.home / "asked").exists())


def test_a_sigterm_from_elsewhere_is_a_failure_though_opencode_exits_with_0(stage, crew):
    kelly = stage.cast()
    stage.up()
    cue = kelly.begin(Answer("Slow.", after=kelly.gate()))
    until(lambda: kelly.row["activity"] == "working")
    os.kill(kelly.row["pid"], signal.SIGTERM)
    until(lambda: kelly.model.saw("carry on where you left off"))
    assert cue in kelly.model.requests[-1].said
    assert "status 0, though nobody had asked" in crew.cli("logs", "supervisor")
