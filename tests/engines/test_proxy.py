"""Claude Code with its hooks off, heard through the proxy: with its engine module, and as an unknown program."""

import json
import subprocess

import pytest

from inview.workers.mock.script import Answer, use
from support.crew import INVIEW, throughout, until
from support.drivers.claude import DRIVER


@pytest.fixture
def driver():
    return DRIVER


def cast(stage, auto_approve=True):
    kelly = stage.cast(auto_approve=auto_approve)
    stage.driver.hooks_off(kelly.place)
    upstream = kelly.config["env"].pop("ANTHROPIC_BASE_URL")
    kelly.config |= {"bridge": "proxy", "proxy": {"variable": "ANTHROPIC_BASE_URL", "upstream": upstream}}
    return kelly


def read_the_mail(request):
    return use(*DRIVER.read(request.said.rpartition("the inview mail in ")[2].split()[0]))


@pytest.mark.parametrize("engine", ["claude", "generic"])
def test_idle_a_slow_model_and_a_long_tool_raise_no_card(stage, crew, engine):
    kelly = cast(stage)
    kelly.config["engine"] = engine
    stage.up(watchdog={"grace": 4, "silence": 4})
    until(lambda: "❯" in kelly.screen)
    throughout(6, lambda: kelly.row["sight"] == "starting")
    flag, gate = kelly.folder / "flag", kelly.gate()
    slow = Answer(calls=(DRIVER.shell(f"until [ -e {flag} ]; do sleep 0.1; done"),), after=gate)
    kelly.begin(slow, Answer("All done."))
    number = crew.send("kelly", "Send the invoices.")
    for release in (gate.set, flag.touch):
        kelly.reaches(sight="in_sight", activity="working")
        throughout(7, lambda: "inview mail" not in kelly.screen and kelly.row["activity"] == "working")
        release()
    crew.delivered(number)
    kelly.reaches(activity="idle", done=True, last_message="Done.")
    throughout(6, lambda: kelly.row["sight"] == "in_sight")
    assert not crew.cards()
    inspection, spent = crew.inspection("kelly"), sum(tokens.total for tokens in kelly.model.spent)
    assert (inspection.evidence.tool_hooks, inspection.witness_proven) == (1, engine == "claude")
    assert spent <= kelly.row["usage"]["tokens"] <= spent + 10  # The proxy counts titles too.


def test_mail_is_offered_again_after_esc_and_after_an_error_and_can_be_read_unprompted(stage, crew):
    kelly = cast(stage, auto_approve=False)
    stage.up()
    failures = [Answer("Bad request.", status=400)] * 30
    kelly.model.on("inview mail in", Answer("Too late.", after=kelly.gate()), *failures)
    number = crew.send("kelly", "Send the invoices.")
    until(lambda: kelly.model.requests)
    kelly.reaches(activity="working")
    kelly.press(DRIVER.escape)
    until(lambda: "Bad request." in kelly.screen)
    assert crew.state_of(number) != "delivered"
    kelly.model.forget()
    kelly.model.on("inview mail in", read_the_mail)
    crew.delivered(number)
    until(lambda: kelly.model.saw("Send the invoices."))
    assert not crew.cards()


def test_unseen_work_raises_one_card_and_mail_waits_for_the_restart(stage, crew):
    kelly = cast(stage)
    stage.up()
    kelly.turn()
    kelly.reaches(sight="in_sight")
    crew.cli("drill", "kelly")
    kelly.turn(kelly.shell("echo unseen"))
    kelly.reaches(sight="out_of_sight", reason="went_silent")
    assert "--bare" not in crew.card("out_of_sight", "ANTHROPIC_BASE_URL")["text"]
    assert "echo unseen" in crew.cli("why", "kelly")
    number = crew.send("kelly", "Later.")
    assert crew.state_of(number) == "held"
    crew.cli("restart", "kelly")
    crew.delivered(number)
    assert "echo unseen" in str(kelly.model.requests[-1].body)
    kelly.reaches(sight="in_sight")
    assert len(crew.cards()) == 1


def test_a_setting_that_leads_past_the_proxy_is_caught_by_the_transcript(stage, crew):
    kelly = cast(stage)
    del kelly.config["env"]["CLAUDE_CODE_PROVIDER_MANAGED_BY_HOST"]
    kelly.config["args"] += ["--settings", json.dumps({"env": {"ANTHROPIC_BASE_URL": kelly.model.url}})]
    stage.up()
    kelly.turn()
    kelly.reaches(sight="out_of_sight", reason="never_checked_in")
    crew.card("out_of_sight", "but inview can't see what Kelly does")


def test_doctor_passes_all_but_the_refusal_and_leaves_the_owners_upstream_alone(stage, crew):
    kelly = cast(stage, auto_approve=False)
    crew.write({"kelly": kelly.config | {"folders": {"write": []}}})
    command = [INVIEW, "-c", crew.file, "doctor", "--json"]
    report = json.loads(subprocess.run(command, env=crew.env, capture_output=True, timeout=400).stdout)
    print(report)
    results = {name: check["result"] for name, check in report["engines"][0]["checks"].items()}
    assert results.pop("deny") == "not_available"
    assert set(results.values()) == {"ok"}
    assert report["agents"][0]["file_tools"] == "nothing"
    assert not kelly.model.requests
