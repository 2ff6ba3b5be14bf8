"""Every real engine: what it is working on, its last message, and mail that cannot wait for the end of the turn."""

import json
import subprocess

import pytest

from inview.supervisor.client import actions, turns
from inview.workers.mock.script import Answer
from support.crew import INVIEW, throughout, until

LONG = "\n\n".join(f"Point {number}: é, 漢 and <b>&amp;</b>." for number in range(120))


def test_urgent_mail_arrives_in_the_turn_and_each_answer_is_kept(stage, crew):
    kelly = stage.cast()
    stage.up()
    assert not kelly.row["done"]
    waits = stage.driver.shell(f"until [ -e {kelly.folder}/go ]; do sleep 0.1; done")
    heard = []
    cue = kelly.begin(
        Answer("First I look.", calls=(waits,)), lambda request: heard.append(request.said) or Answer(LONG)
    )
    kelly.reaches(job=cue, done=False)
    kelly.model.on("And then?", Answer("Only this."))
    urgent = actions.send(crew.client, "kelly", "Mind the cat.", urgent=True).id
    command = [INVIEW, "-c", crew.file, "send", "kelly", "--wait", "And then?"]
    with subprocess.Popen(command, env=crew.env, stdout=subprocess.PIPE, text=True) as asking:
        until(lambda: kelly.row["mail"]["queued"] == 2)
        (kelly.folder / "go").touch()
        assert asking.communicate(timeout=60)[0] == "Only this.\n"
    assert "Mind the cat." in heard[0]
    assert "And then?" not in heard[0]
    crew.delivered(urgent)
    assert crew.cli("logs", "kelly").count("Handed over mail") == 2
    first = json.loads((crew.state / "agents/kelly/turns.json").read_text())["ended"][0]
    assert (crew.state / f"agents/kelly/answers/{first['id']}.txt").read_text() == LONG
    assert not kelly.row["done"]
    assert not crew.cards()


@pytest.mark.thorough
def test_urgent_mail_beside_a_long_tool_and_after_one_that_fails(stage, crew):
    """The engine may record a result only once every call of that response has ended."""
    kelly = stage.cast()
    stage.up()
    heard, shell = [], stage.driver.shell
    first, second = kelly.gate(), kelly.gate()
    kelly.begin(
        Answer(calls=(shell("true"), shell("sleep 5")), after=first),
        lambda request: heard.append(request.said) or Answer(calls=(shell("exit 3"),), after=second),
        lambda request: heard.append(request.said) or Answer(calls=(shell("echo more"),)),
        lambda request: heard.append(request.said) or Answer("All done."),
    )
    one = actions.send(crew.client, "kelly", "Mind the cat.", urgent=True).id
    until(lambda: kelly.row["mail_wait"])
    first.set()
    until(lambda: heard)
    two = actions.send(crew.client, "kelly", "Mind the dog.", urgent=True).id
    until(lambda: kelly.row["mail_wait"])
    second.set()
    kelly.reaches(done=True, last_message="All done.")
    assert "Mind the cat." in heard[0]
    assert "Mind the dog." in heard[1]
    crew.delivered(one)
    crew.delivered(two)
    assert crew.cli("logs", "kelly").count("Handed over mail") == 2
    assert not crew.cards()


@pytest.mark.thorough
def test_only_a_turn_that_the_model_finishes_is_done_even_with_no_hooks(stage, crew):
    kelly = stage.cast()
    stage.up()
    kelly.begin(Answer("Never said.", after=kelly.gate()))
    kelly.press(stage.driver.escape)
    assert crew.json("wait", "kelly", "--timeout", "40")["last_message"] is None
    assert not kelly.row["done"]
    kelly.press(stage.driver.erase)

    go = kelly.folder / "go"
    errand = stage.driver.subagent(kelly.model, f"touch {go}.waits; until [ -e {go} ]; do sleep 0.1; done")
    cue = kelly.begin(*errand)
    until(go.with_suffix(".waits").exists)
    number = actions.send(crew.client, "kelly", "Not for a subagent.", urgent=True).id
    throughout(4, lambda: not kelly.row["done"])
    go.touch()
    crew.delivered(number)
    kelly.reaches(done=True, last_message="Done.")
    assert crew.inspection("kelly").finished.for_owner
    assert turns.last_message(crew.client, "kelly") == "Done."
    with_mail = [request for request in kelly.model.requests if "Not for a subagent." in request.said]
    assert with_mail
    assert all(cue in request.said for request in with_mail)

    crew.cli("drill", "kelly")
    kelly.begin(Answer("First I look.", calls=(stage.driver.shell("true"),)), Answer("No hook has told of this."))
    kelly.reaches(done=True, last_message="No hook has told of this.")
    assert crew.inspection("kelly").finished.for_owner


@pytest.mark.thorough
def test_a_turn_that_fails_is_not_done(stage, crew):
    kelly = stage.cast()
    stage.up()
    kelly.begin(kelly.shell("true"), *stage.driver.failed_turn())
    row = until(lambda: (row := kelly.row)["activity"] in ("idle", "limited") and kelly.model.requests[1:] and row)
    if row["activity"] == "idle":  # An engine that tries again by itself has enough errors to count as limited.
        assert crew.json("wait", "kelly", "--timeout", "60")["outcome"] == "failed"
    assert (kelly.row["done"], kelly.row["last_message"]) == (False, None)


@pytest.mark.thorough
def test_mail_to_the_owner_closes_a_turn_unless_work_follows_it(stage, crew):
    kelly, tool = stage.cast(), stage.driver.team_tool
    stage.up()
    on_it, mended = (tool("send_mail", {"to": "owner", "text": text}) for text in ("On it.", "Mended."))
    kelly.begin(*on_it, kelly.shell("true"), *mended, *tool("list_team", {}), Answer("That is all."))
    kelly.reaches(done=True, last_message="That is all.")
    texts = {mail["id"]: mail["text"] for mail in crew.client.inbox()}
    assert len(texts) == 2
    assert [texts[number] for number in crew.inspection("kelly").finished.replies] == ["Mended."]
