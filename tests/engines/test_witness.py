"""Real engines whose transcript says less, or more, than what the agent did."""

import shlex
import subprocess

import pytest

from inview.workers.mock.script import Answer
from support.crew import throughout, until
from support.drivers import claude, codex

on_claude = pytest.mark.parametrize("driver", [claude.DRIVER], ids=["claude"])
on_codex = pytest.mark.parametrize("driver", [codex.DRIVER], ids=["codex"])


def rename_in_records(crew, *words):
    """inview's processes read each word as the next one, as if an update of the engine wrote it so."""
    changes = "".join(f".replace({old!r}, {new!r})" for old, new in zip(words[::2], words[1::2], strict=True))
    (site := crew.folder.parent / "site").mkdir()
    (site / "sitecustomize.py").write_text(
        "import json\nloads = json.loads\n"
        f"json.loads = lambda s, **o: loads(s{changes} if isinstance(s, str) else s, **o)\n"
    )
    crew.env["PYTHONPATH"] = str(site)


@on_claude
def test_with_responses_renamed_an_open_turn_does_not_excuse_dead_hooks(stage, crew):
    kelly = stage.cast()
    rename_in_records(crew, '"type":"assistant"', '"type":"reply"')
    stage.up(watchdog={"silence": 3})
    kelly.begin(Answer(calls=kelly.shell("true").calls, after=(gate := kelly.gate())), *[kelly.shell("sleep 1")] * 40)
    crew.cli("drill", "kelly")
    gate.set()
    kelly.reaches(sight="out_of_sight", reason="went_silent", activity="working")


@on_claude
def test_with_usage_renamed_a_cap_stops_the_agent(stage, crew):
    kelly = stage.cast()
    kelly.config["caps"] = {"tokens": 100}
    rename_in_records(crew, '"usage":', '"billing":')
    stage.expect_faults()
    stage.up()
    kelly.turn()
    crew.card("cap", saying="cannot count")
    crew.card("degraded", saying="token counts")
    asked = len(kelly.model.requests)
    kelly.type("Spend some more.")
    until(lambda: "cannot count" in " ".join(kelly.screen.split()))
    assert (len(kelly.model.requests), kelly.row["sight"]) == (asked, "in_sight")


@on_claude
def test_the_owners_own_process_in_the_same_conversation_is_no_outage(stage, crew):
    kelly = stage.cast()
    stage.up()
    first = kelly.begin(kelly.shell("true"), Answer("Late.", after=(gate := kelly.gate())))
    until(lambda: len(kelly.model.requests) == 2)
    cue = kelly.cue(kelly.write(kelly.folder / "the owner's"))
    command = ["claude", *kelly.config["args"], "-p", "--continue", cue]
    env = {"PATH": crew.env["PATH"], **kelly.config["env"]}
    subprocess.run(command, cwd=kelly.folder, env=env, stdin=subprocess.DEVNULL, check=True, timeout=60)
    assert (kelly.folder / "the owner's").exists()
    assert first in kelly.model.requests[-1].said
    gate.set()
    throughout(4, lambda: not crew.cards())
    crew.delivered(crew.send("kelly", "Still here."))


@on_claude
def test_a_goal_with_no_tool_is_caught_when_hooks_are_dead(stage, crew):
    kelly = stage.cast()
    stage.up()
    kelly.turn()
    crew.cli("drill", "kelly")
    kelly.type(f"/goal {(cue := kelly.cue(Answer('Reached.')))}")
    until(lambda: kelly.model.saw(cue))
    kelly.reaches(sight="out_of_sight", reason="went_silent")
    assert crew.inspection("kelly").evidence.missed is not None


@on_codex
def test_with_no_record_understood_the_first_wake_line_shows_dead_hooks(stage, crew):
    kelly = stage.cast()
    rename_in_records(crew, '"type":"token_usage_record"', '"type":"usage"', '"type":"event_msg"', '"type":"event"')
    stage.up()
    kelly.turn()
    crew.cli("drill", "kelly")
    crew.send("kelly", "Never handed over.")
    kelly.reaches(sight="out_of_sight", reason="went_silent")
    assert len(kelly.model.requests) == 2


@on_codex
def test_mail_that_an_owners_hook_blocks_twice_reaches_the_model_once(stage, crew):
    kelly, tries = stage.cast(), shlex.quote(str(crew.folder / "tries"))
    block = """echo '{"decision": "block", "reason": "Not now."}'"""
    stage.driver.owner_hooks(kelly.place, f"echo >> {tries}; [ $(wc -l < {tries}) -gt 2 ] || {block}", "true")
    stage.up()
    crew.delivered(crew.send("kelly", "Pay the invoice."))
    assert (crew.folder / "tries").read_text() == "\n" * 3
    assert kelly.model.requests[-1].said.count("Pay the invoice.") == 1
