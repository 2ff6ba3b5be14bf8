"""Every real engine: mail reaches the model whole, once, and only at a safe moment."""

import re
import time
from pathlib import Path

from inview.workers.mail.delivery import WAKE_LINE
from inview.workers.mock.script import Answer
from support.crew import throughout, until

LONG = "\n".join(f"Line {number} of the long brief, with é, 漢 and <b>&amp;</b>." for number in range(900))
BODIES = ["First line\n\n  second line: naïve 漢字 🙂", "!touch ran-as-a-command", "/clear", LONG]


def read_any_mail_file(actor):
    """What a real model does with a reply that names a file."""

    def step(request):
        paths = re.findall(r"act on it: (\S+\.md)", request.said)
        unread = paths and paths[-1] not in read
        read.update(paths)
        return Answer(calls=actor.driver.read_in_parts(Path(paths[-1]))) if unread else Answer("Read.")

    read = set()
    actor.model.on("inview mail", *[step] * 20)


def arrived_whole(actor, body):
    said = actor.model.requests[-1].said
    return all(line.strip() in said for line in body.splitlines())


def test_an_idle_agent_gets_each_body_whole_and_as_text(stage, crew):
    kelly = stage.cast(auto_approve=False)
    stage.up()
    read_any_mail_file(kelly)
    assert len(LONG.encode()) > 50_000
    for body in BODIES:
        number = crew.send("kelly", body)
        crew.delivered(number)
        until(lambda body=body: arrived_whole(kelly, body))
        kelly.reaches(sight="in_sight", activity="idle")
    assert BODIES[0] in kelly.model.requests[-1].said
    assert "You are Kelly" in kelly.model.requests[-1].said
    assert not (kelly.folder / "ran-as-a-command").exists()
    assert not crew.cards()


def test_a_busy_agent_gets_all_its_mail_when_the_turn_ends(stage, crew):
    kelly = stage.cast()
    stage.up()
    read_any_mail_file(kelly)
    kelly.begin(Answer("Busy.", after=(gate := kelly.gate())))
    numbers = [crew.send("kelly", body) for body in BODIES]
    until(lambda: kelly.row["mail_wait"])
    assert [crew.state_of(number) for number in numbers] == ["queued"] * len(BODIES)
    gate.set()
    crew.delivered(numbers[-1])
    until(lambda: all(arrived_whole(kelly, body) for body in BODIES))
    assert not kelly.model.saw(WAKE_LINE)


def test_mail_is_repeated_when_esc_or_an_api_error_comes_before_the_response(stage, crew):
    kelly = stage.cast()
    stage.up()
    number = crew.send("kelly", cue := kelly.cue(Answer("Never said.", after=kelly.gate())))
    until(lambda: kelly.model.saw(cue))
    assert crew.state_of(number) == "queued"
    kelly.press(stage.driver.escape)
    crew.delivered(number)
    assert len([request for request in kelly.model.requests if cue in request.said]) >= 2
    assert cue in kelly.model.requests[-1].said

    number = crew.send("kelly", cue := kelly.cue(*stage.driver.failed_turn()))
    until(lambda: f"did not respond to mail [{number}]" in crew.cli("logs", "kelly"))
    kelly.model.forget()
    crew.delivered(number)
    assert cue in kelly.model.requests[-1].said


def test_mail_never_touches_a_draft_or_answers_a_dialog(stage, crew):
    kelly = stage.cast(auto_approve=False)
    stage.up()
    kelly.press(b"half a thought")
    until(lambda: "half a thought" in kelly.screen)
    kelly.press(b"\x01")  # Ctrl-A leaves the cursor where an empty box has it.
    number = crew.send("kelly", "Behind a draft.")
    until(lambda: "draft" in (kelly.row["mail_wait"] or ""))
    throughout(2, lambda: not kelly.model.requests and "inview mail" not in kelly.screen)
    kelly.press(b"\x05")
    kelly.press(stage.driver.erase)
    crew.delivered(number)
    assert not kelly.model.saw("half a thought")

    kelly.begin(kelly.shell(f"touch {kelly.folder}/approved"))
    kelly.reaches(activity="blocked")
    number = crew.send("kelly", "Behind a dialog.")
    throughout(4, lambda: crew.state_of(number) == "held" and not (kelly.folder / "approved").exists())
    kelly.press_until(stage.driver.approve, (kelly.folder / "approved").exists)
    crew.delivered(number)


def test_the_owners_own_hooks_keep_working_and_mail_arrives_once(stage, crew):
    kelly = stage.cast()
    marks = kelly.folder.parent
    block_once = f"""[ -e {marks}/stopped ] || echo '{{"decision": "block", "reason": "Owner says go on."}}'"""
    stage.driver.owner_hooks(kelly.place, f"touch {marks}/prompted", f"{block_once}; touch {marks}/stopped")
    stage.up()
    kelly.begin(Answer("Busy.", after=(gate := kelly.gate())))
    number = crew.send("kelly", "Only once.")
    until(lambda: kelly.row["mail_wait"])
    gate.set()
    crew.delivered(number)
    kelly.turn()
    assert (marks / "prompted").exists()
    assert kelly.model.saw("Owner says go on.")
    assert crew.cli("logs", "kelly").count("Handed over mail") == 1
    assert not crew.cards()


def test_a_usage_limit_holds_mail_under_one_card_until_it_is_over(stage, crew):
    kelly = stage.cast()
    stage.up()
    kelly.begin(*stage.driver.usage_limit(time.time() + stage.driver.shortest_limit))
    kelly.reaches(activity="limited")
    kelly.model.forget()
    crew.card("limited", saying="usage limit")
    number = crew.send("kelly", "After the limit.")
    assert crew.state_of(number) == "held"
    until(lambda: crew.state_of(number) == "delivered", timeout=90)
    until(lambda: kelly.model.saw("where you left off"))
    until(lambda: not crew.client.cards())
    assert len(crew.cards()) == 1
