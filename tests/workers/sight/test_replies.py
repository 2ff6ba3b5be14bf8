"""What a reply did is judged by its effect: refused calls, and the receipts for mail."""

import json
import os
import signal

import pytest

from inview.workers.engines.facts import Call, Event, Hook, ToolRan
from inview.workers.mail.receipts import ReceiptFinder
from inview.workers.sight.refusals import RefusalTracker
from support.crew import fake, plain, throughout, until

MAIL = "[inview mail 7 from Zoë]\nHello.\n[end of mail 7]"
REASON = 'inview refused to let you write "/é": it is a teammate\'s.'
CALL = Call("create", "create", {"path": "/é"})


def line(value):
    return json.dumps({"any": [{"name": value}]}, ensure_ascii=False).encode()


def write_step(path):
    return "Write:" + json.dumps({"file_path": str(path), "content": "overwritten"})


@pytest.fixture
def receipts():
    receipts = ReceiptFinder()
    receipts.expect((7, 8), by_tool=False)
    return receipts


@pytest.fixture
def refusals():
    notes = []
    refusals = RefusalTracker(lambda *note: notes.append(note), lambda call: call.name, has_transcript=False)
    refusals.notes = notes
    return refusals


def test_a_label_is_a_receipt_only_once_the_engine_has_parsed_the_reply(receipts):
    unparsed = "Welcome\n" + json.dumps({"additionalContext": MAIL, "systemMessage": "inview mail 7 from Zoë: Hello."})
    assert receipts.on_line(line(unparsed), is_reply_log=False) == ()
    assert receipts.on_line(line(MAIL.replace("7", "77")), is_reply_log=False) == ()
    receipts.note_screen(unparsed.splitlines())
    receipts.note_response_record()
    assert receipts.finding(7) == "ignored"
    assert receipts.on_line(line(MAIL), is_reply_log=True) == ()
    assert receipts.finding(7) == "unknown"
    assert receipts.on_line(line(MAIL), is_reply_log=False) == (7, 8)


def test_the_screen_is_a_receipt_only_when_the_transcript_tells_nothing(receipts):
    assert receipts.finding(7) == "unknown"
    receipts.note_screen(["  says: inview mail", "  7 from Zoë: Hello."])
    assert receipts.finding(7) == "taken"
    receipts.note_response_record()
    assert receipts.finding(7) == "unknown"


def test_a_transcript_that_shows_no_prompts_neither_accuses_nor_lets_the_screen_count(receipts):
    receipts.note_response_record(shows_prompts=False)
    assert receipts.finding(7) == "unknown"
    receipts.note_screen(["inview mail 7 from Zoë: Hello."])
    assert receipts.finding(7) == "unknown"


def test_a_late_record_of_an_allowed_call_is_not_taken_for_a_refused_one_with_the_same_key(refusals):
    refusals.on_allowed(CALL)
    refusals.on_refused(CALL, REASON, 0, in_time=True)
    refusals.on_record(ToolRan(0, CALL))
    assert not refusals.ignored
    refusals.on_record(ToolRan(0, CALL))
    assert refusals.notes == [("reply_ignored", refusals.ignored)]


def test_a_record_that_quotes_the_refusal_did_not_run_but_a_hook_can_still_show_that_it_did(refusals):
    refusals.on_refused(CALL, REASON, 0, in_time=True)
    refusals.on_line(line(json.dumps({"reason": REASON}, ensure_ascii=False)))
    assert not refusals.notes
    refusals.on_line(line(f"Error: {REASON}"))
    refusals.on_record(ToolRan(0, CALL))
    assert (refusals.ignored, refusals.notes) == (None, [("refusal", REASON)])
    refusals.on_hook(Hook(event=Event.AFTER_TOOL, name="", call=CALL))
    assert refusals.ignored


def test_another_call_of_the_same_tool_is_not_the_refused_one_and_a_later_obeyed_refusal_ends_the_outage(refusals):
    refusals.on_refused(CALL, REASON, 1, in_time=True)
    refusals.on_hook(Hook(event=Event.AFTER_TOOL, name="", call=Call("create", "create", {"path": "/own"})))
    assert not refusals.ignored
    refusals.on_hook(Hook(event=Event.AFTER_TOOL, name="", call=CALL))
    refusals.on_hook(Hook(event=Event.TURN_END, name=""))
    assert refusals.ignored
    refusals.on_refused(CALL, REASON, 2, in_time=True)
    refusals.on_hook(Hook(event=Event.TURN_END, name=""))
    assert not refusals.ignored


def test_with_no_sign_either_way_the_history_says_so(refusals):
    refusals.on_refused(CALL, REASON, 0, in_time=True)
    refusals.step(10)
    assert ["nothing shows whether" in text for _, text in refusals.notes] == [True]


@pytest.mark.parametrize("engine", [fake, plain], ids=["with a transcript", "under the contract"])
def test_a_refused_call_that_runs_is_an_outage_until_a_restart(crew, engine):
    crew.up({"michael": fake(folder="michael"), "kelly": engine("--do", "set deaf 1", folder="kelly")})
    crew.turn("kelly", write_step(target := crew.folder / "michael/report"))
    crew.card("out_of_sight", saying=f"inview had refused it: Write {target}")
    crew.turn("kelly", "run:true")
    assert (crew.row("kelly")["reason"], crew.state_of(crew.send("kelly", "More work."))) == ("replies_ignored", "held")
    assert (crew.history("refusal"), len(crew.history("reply_ignored"))) == ([], 1)


def test_a_write_that_gets_past_a_stalled_worker_is_reported(crew):
    crew.up({"michael": fake(folder="michael"), "kelly": fake(folder="kelly")})
    worker, target = crew.reaches("kelly", sight="in_sight")["worker_pid"], crew.folder / "michael/report"
    crew.order("kelly", f"turn 'run:until [ -e go ]; do sleep 0.1; done' sleep:0.5 '{write_step(target)}'")
    until(lambda: crew.inspection("kelly").evidence.tool_hooks)
    hooks = crew.inspection("kelly").evidence.hooks
    (crew.folder / "kelly/go").touch()
    until(lambda: crew.inspection("kelly").evidence.hooks > hooks)
    os.kill(worker, signal.SIGSTOP)
    until(target.exists)
    os.kill(worker, signal.SIGCONT)
    crew.card("out_of_sight", saying="came too late")
    assert not crew.history("refusal")


def test_mail_that_the_engine_drops_is_not_delivered_and_is_not_paid_for_twice(crew):
    crew.up({"kelly": fake("--do", "set deaf 1")})
    number = crew.send("kelly", "Never seen.")
    crew.card("out_of_sight", saying=f"mail {number}")
    throughout(1, lambda: crew.state_of(number) != "delivered" and len(crew.desk("kelly").journal("prompt")) == 1)
