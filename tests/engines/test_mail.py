"""Every real engine: mail reaches the model whole, once, and only at a safe moment."""

import time

from inview.workers.mock.script import Answer
from support import mail_cases
from support.crew import until

LONG = "\n".join(f"Line {number} of the long brief, with é, 漢 and <b>&amp;</b>." for number in range(900))
BODIES = ["First line\n\n  second line: naïve 漢字 🙂", "!touch ran-as-a-command", "/clear", LONG]


def test_an_idle_agent_gets_each_body_whole_and_as_text(stage, crew):
    kelly = stage.cast(auto_approve=False)
    stage.up()
    mail_cases.read_any_mail_file(kelly)
    assert len(LONG.encode()) > 50_000
    for body in BODIES:
        mail_cases.while_idle(kelly, body)
    assert BODIES[0] in kelly.model.requests[-1].said
    assert "You are Kelly" in kelly.model.requests[-1].said
    assert not (kelly.folder / "ran-as-a-command").exists()
    assert not crew.cards()


def test_a_busy_agent_gets_all_its_mail_when_the_turn_ends(stage):
    kelly = stage.cast()
    stage.up()
    mail_cases.read_any_mail_file(kelly)
    mail_cases.while_busy(kelly, BODIES)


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


def test_mail_never_touches_a_draft_or_answers_a_dialog(stage):
    kelly = stage.cast(auto_approve=False)
    stage.up()
    mail_cases.behind_a_draft(kelly)
    mail_cases.behind_a_dialog(kelly)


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
