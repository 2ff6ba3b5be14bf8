"""Requests and answers through a whole team, with a fake engine whose hook hides its dialog and one whose does not."""

import contextlib
import json
import shlex

import pytest

from inview.config.errors import UserError
from inview.supervisor.bus import messages as m
from inview.supervisor.bus.link import Link
from inview.supervisor.bus.requests import ask_and_wait
from inview.supervisor.client import actions, answers
from support.crew import fake, plain, throughout, until

DIALOG = "waiting_at_dialog"


class Asker:
    def __init__(self, crew, hides):
        self.crew, self.hides = crew, hides
        crew.up({"kelly": fake("--do", f"set hides_dialog {int(hides)}", folder="kelly")})
        self.desk = crew.desk("kelly")

    def asks(self, *commands):
        self.crew.order("kelly", shlex.join(["turn", f"ask:{json.dumps(commands)}"]))
        # The hooks of several race, and with no dialog on screen the first to arrive has the card.
        return self.crew.card(DIALOG, saying="" if self.hides and len(commands) > 1 else commands[0][:30])

    def answer(self, card, allow=True, reason=""):
        return answers.answer(self.crew.client, "kelly", card["reason"], allow, reason)

    def ran(self):
        return [entry["input"]["command"] for entry in self.desk.journal("tool")]

    def shows_dialog(self):
        return "[Enter approves]" in self.crew.inspection("kelly").screen

    def approve_at_terminal(self):
        """Keys are dropped until a dialog that was hidden has been there to see."""
        keyboard, before = self.crew.keyboard("kelly"), len(self.desk.journal("dialog_key"))
        until(lambda: keyboard.press(b" ") or len(self.desk.journal("dialog_key")) > before)
        keyboard.press(b"\r")


def in_order_of(first_card):
    return sorted(("echo one", "echo two"), key=lambda command: command not in first_card["text"])


@pytest.mark.parametrize("hides", [False, True], ids=["shown", "hidden"])
def test_each_answer_settles_its_own_request_and_no_later_one(crew, hides):
    kelly = Asker(crew, hides)
    first = kelly.asks("echo one", "echo two")
    allowed, denied = in_order_of(first)
    assert kelly.shows_dialog() != kelly.hides
    until(lambda: crew.reaches("kelly", activity="blocked")["dialog"]["others"] == 1)
    assert f"`inview answer kelly allow --request {first['reason']}`" in first["text"]
    assert "Allowed Kelly's request" in kelly.answer(first)
    second = crew.card(DIALOG, saying=denied)
    assert second["id"] != first["id"]
    with pytest.raises(UserError, match="no longer waiting"):
        kelly.answer(first)
    assert "Denied" in kelly.answer(second, allow=False, reason="Use make.")
    assert not crew.client.cards()
    until(lambda: kelly.desk.journal("end"))
    assert kelly.ran() == [allowed]
    assert "Use make." in kelly.desk.journal("refused")[0]["reason"]
    assert len(crew.history("answered")) == len(crew.cards()) == 2
    assert not kelly.desk.journal("dialog_key")


def test_a_request_answered_at_the_terminal_gives_way_to_its_twin(crew):
    kelly = Asker(crew, hides=False)
    first = kelly.asks("sleep 30", "sleep 30")
    kelly.approve_at_terminal()
    second = until(lambda: next((card for card in crew.client.cards() if card["id"] != first["id"]), None))
    assert "sleep 30" in second["text"]
    with pytest.raises(UserError, match="no longer waiting"):
        kelly.answer(first)
    crew.order("kelly", "esc")
    until(lambda: not crew.client.cards())
    assert len(crew.cards()) == 2


def test_an_answer_that_the_engine_ignores_is_reported_and_the_card_falls_back_to_attach(crew):
    kelly = Asker(crew, hides=True)
    crew.order("kelly", "set deaf 1")
    card = kelly.asks("echo one")
    with pytest.raises(UserError, match="did not act on it"):
        kelly.answer(card)
    assert crew.card(DIALOG, saying="To answer it: `inview attach kelly`")["id"] == card["id"]
    assert kelly.shows_dialog()
    assert not kelly.ran()


def test_a_pause_approves_nothing_and_leaves_the_engines_own_dialog(crew):
    kelly = Asker(crew, hides=True)
    card = kelly.asks("echo one")
    pid = crew.row("kelly")["pid"]
    actions.pause(crew.client, "kelly")
    with pytest.raises(UserError, match="only at Kelly's terminal"):
        kelly.answer(card)
    actions.resume(crew.client, "kelly")
    until(kelly.shows_dialog)
    throughout(1, lambda: not kelly.ran())
    kelly.approve_at_terminal()
    until(kelly.ran)
    assert crew.row("kelly")["pid"] == pid
    assert len(crew.cards()) == 1


def test_a_request_outlasts_the_shims_alarm_and_a_watchdog_and_dies_with_its_worker(crew):
    kelly = Asker(crew, hides=True)
    first = kelly.asks("echo one", "echo two")
    allowed, left = in_order_of(first)
    number = crew.send("kelly", "Mail behind a request.")
    actions.dismiss(crew.client, first["id"])
    actions.restart(crew.client, "watchdog")
    throughout(4.5, lambda: not kelly.shows_dialog())
    assert (len(crew.cards()), crew.state_of(number)) == (1, "held")
    kelly.answer(first)
    second = crew.card(DIALOG, saying=left)
    with pytest.raises(UserError, match="Enter would answer"):
        actions.wake(crew.client, "kelly")
    actions.kill(crew.client, "kelly")
    crew.delivered(number)
    with pytest.raises(UserError, match="no longer waiting"):
        kelly.answer(second)
    assert (kelly.ran(), crew.client.cards()) == ([allowed], [])


def test_any_program_that_says_it_waits_can_be_answered(crew):
    crew.up({"kelly": plain("--do", "set hides_dialog 1")})
    crew.order("kelly", "turn ask:true")
    card = crew.card(DIALOG, saying="│ true\nTo answer it")
    assert crew.row("kelly")["activity"] == "blocked"
    answers.answer(crew.client, "kelly", card["reason"], allow=True)
    crew.reaches("kelly", activity="idle")
    assert len(crew.desk("kelly").journal("tool")) == len(crew.cards()) == 1


def test_only_the_owner_can_allow_and_not_past_a_cap(crew):
    kelly = Asker(crew, hides=False)
    card = kelly.asks("echo one")
    link = Link.connect(crew.client.paths.socket("bus"), "oscar")
    with contextlib.closing(link), pytest.raises(UserError, match="Only the owner"):
        ask_and_wait(link, "kelly", m.Answer(card["reason"], True))
    crew.config["agents"]["kelly"]["caps"] = {"tokens": 1}
    crew.save()
    crew.cli("reload")
    crew.card("cap")
    with pytest.raises(UserError, match=r"cannot be allowed.*cap"):
        kelly.answer(card)
    kelly.answer(card, allow=False)
    assert not kelly.ran()
