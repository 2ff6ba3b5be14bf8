"""Cards for real engines' permission requests, and answers through their hooks. `Driver` has the attributes used.

Turns are started by mail, so that no terminal is attached until a test attaches one.
"""

import os
import signal

import pytest

from inview.supervisor.client import actions
from inview.workers.mock.script import Answer
from support.asker import DIALOG
from support.crew import throughout, until
from support.owner import OwnerTerminal


@pytest.fixture
def answerable(driver):
    if not driver.answerable:
        pytest.skip(f"{driver.preset} cannot be answered through a hook")


def word_on(card):
    return "one" if "one.made" in card["text"] else "two" if "two.made" in card["text"] else None


def test_a_request_is_allowed_denied_and_answered_at_the_terminal(kelly, crew, driver):
    kelly.start()
    if driver.answerable:
        card = kelly.asks("allowed")
        assert kelly.actor.row["activity"] == "blocked"
        assert "Allowed" in crew.cli("answer", "kelly", "allow", "--request", card["reason"])
        until(lambda: kelly.ran("allowed"))
        (kelly.actor.folder / "allowed.made").unlink()

        card = kelly.asks("allowed")  # The same command is asked about again, so no rule was added.
        assert "Denied" in kelly.answer(card, allow=False, reason="Use the makefile.")
        until(lambda: kelly.actor.model.saw("Use the makefile."))
        assert not kelly.ran("allowed")

    # The tool goes on running, so only the screen shows that its request has been answered.
    waits = "; until [ -e go ]; do sleep 0.1; done"
    kelly.give(kelly.actor.shell(kelly.command("typed", waits)), kelly.actor.shell(kelly.command("later")))
    card = kelly.card("typed")
    assert kelly.actor.row["dialog"]["answerable"] == driver.answerable
    kelly.at_terminal(driver.approve, lambda: kelly.ran("typed"))
    until(lambda: kelly.is_closed(card))
    (kelly.actor.folder / "go").touch()
    later = kelly.card("later")
    kelly.refuses(card)
    kelly.at_terminal(driver.refuse, lambda: kelly.is_closed(later))
    kelly.finish(cards=4 if driver.answerable else 2)
    assert not kelly.ran("later")


@pytest.mark.thorough
def test_two_requests_at_once_are_answered_one_by_one(kelly, driver, answerable):
    kelly.start().give(*driver.two_at_once(kelly.command("one"), kelly.command("two")))
    first = kelly.next_card()
    allowed = (True, False) if driver.denies_all else (False, True)
    kelly.answer(first, allow=allowed[0])
    second = kelly.next_card(first)
    kelly.refuses(first)
    kelly.answer(second, allow=allowed[1])
    kelly.finish(cards=2)
    assert {word_on(first), word_on(second)} == {"one", "two"}
    assert (kelly.ran(word_on(first)), kelly.ran(word_on(second))) == allowed


@pytest.mark.thorough
def test_of_two_requests_at_once_one_is_answered_at_the_terminal(kelly, driver):
    kelly.start().give(*driver.two_at_once(kelly.command("one"), kelly.command("two")))
    first = kelly.next_card()
    kelly.at_terminal(driver.approve, lambda: kelly.is_closed(first))
    second = kelly.next_card(first)
    kelly.refuses(first)
    assert {word_on(first), word_on(second)} == {"one", "two"}
    throughout(1, lambda: not kelly.ran(word_on(second)))
    kelly.at_terminal(driver.approve, lambda: kelly.is_closed(second))
    kelly.finish(cards=2)
    assert kelly.ran("one") and kelly.ran("two")


@pytest.mark.thorough
def test_a_subagents_request_is_answered(kelly, driver, answerable):
    kelly.start().give(*driver.subagent(kelly.actor.model, kelly.command("errand")))
    while "errand.made" not in (card := kelly.next_card())["text"]:  # Some engines ask about the subagent first.
        kelly.answer(card)
    kelly.answer(card)
    until(lambda: kelly.ran("errand"))


@pytest.mark.thorough
def test_the_engines_own_dialog_is_there_when_the_owner_attaches(kelly, crew, driver):
    card = kelly.start().asks("attached")
    with OwnerTerminal(crew, "attach", "kelly", columns=120, rows=40) as terminal:
        terminal.shows(driver.prompt_shows)
        is_answerable = driver.answerable and not kelly.actor.engine.hook_hides_dialog
        until(lambda: kelly.actor.row["dialog"]["answerable"] == is_answerable)
        assert [one["id"] for one in kelly.open_cards()] == [card["id"]]
        kelly.at_terminal(driver.approve, lambda: kelly.ran("attached"))
    kelly.finish(cards=1)


@pytest.mark.thorough
def test_a_pause_approves_nothing_and_leaves_the_engines_own_dialog(kelly, crew, driver):
    card, pid = kelly.start().asks("paused"), kelly.actor.row["pid"]
    actions.pause(crew.client, "kelly")
    kelly.refuses(card)
    actions.resume(crew.client, "kelly")
    until(lambda: kelly.actor.shows(driver.prompt_shows))
    throughout(2, lambda: not (kelly.ran("paused") or kelly.is_closed(card)))
    kelly.at_terminal(driver.approve, lambda: kelly.ran("paused"))
    kelly.finish(cards=1)
    assert kelly.actor.row["pid"] == pid


@pytest.mark.thorough
@pytest.mark.parametrize("how", ["restart", "killed_worker"])
def test_a_restart_approves_nothing_and_an_old_answer_does_not_reach_the_new_run(kelly, crew, driver, how):
    card, run = kelly.start().asks("old"), kelly.actor.row["run"]
    kelly.actor.model.on("", kelly.actor.shell(kelly.command("new")))  # The next run is told to carry on.
    if how == "restart":
        actions.restart(crew.client, "kelly")
    else:
        os.kill(crew.client.pid("kelly"), signal.SIGKILL)
    until(lambda: kelly.actor.row["run"] != run and kelly.is_closed(card))
    new = kelly.card("new")
    kelly.refuses(card)
    throughout(1, lambda: not (kelly.ran("old") or kelly.ran("new")))
    if driver.answerable:
        kelly.answer(new)
        until(lambda: kelly.ran("new"))
        assert not kelly.ran("old")


@pytest.mark.thorough
def test_a_request_is_answered_after_five_minutes(kelly, crew, driver):
    card = kelly.start().asks("patient")
    throughout(305, lambda: [one["id"] for one in crew.client.cards()] == [card["id"]] and not kelly.ran("patient"))
    if driver.answerable and not driver.answers_expire:
        kelly.answer(card)
    else:
        kelly.refuses(card)
        kelly.at_terminal(driver.approve, lambda: kelly.is_closed(card))
    until(lambda: kelly.ran("patient"))
    kelly.finish(cards=1)


@pytest.mark.thorough
def test_a_file_is_quoted_with_its_content(kelly, crew, driver):
    file = kelly.actor.folder / "notes.txt"
    driver.ask_about_writes(kelly.actor.place)
    kelly.start().give(kelly.actor.write(file, "First line\nLast line\n"), Answer("Written."))
    card = crew.card(DIALOG, saying="notes.txt")
    assert "Last line" in card["text"]
    if driver.answerable:
        kelly.answer(card)
        until(file.exists)


@pytest.mark.thorough
def test_a_question_is_quoted_and_can_only_be_answered_at_the_terminal(kelly, crew, driver):
    driver.allow_questions(kelly.actor.place)
    kelly.start().give(*driver.question("Which colour suits the logo?", "Teal", "Amber"))
    card = crew.card(DIALOG, saying="Which colour suits the logo?")
    assert "Amber" in card["text"] and "inview answer" not in card["text"]
    assert "inview attach kelly" in crew.refused("answer", "kelly", "allow", "--request", card["reason"])
    kelly.actor.press_until(driver.escape, lambda: kelly.is_closed(card))
