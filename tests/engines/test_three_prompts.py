"""One team of Claude Code, Codex and Gemini CLI: their three prompts in `top`, and what reaches a webhook."""

import time

import pytest

from inview.supervisor.dashboard.card_queue import SETTLE
from inview.workers.mock.script import Answer
from support.asker import DIALOG
from support.crew import throughout, until
from support.drivers import claude, codex, gemini
from support.owner import OwnerTerminal

DRIVERS = {"ann": claude.DRIVER, "bob": codex.DRIVER, "cy": gemini.DRIVER}
LONGER_THAN_ANY_DELAY = 13  # A dialog is notified after 10 s, and a message waits 2 s for more news.


@pytest.fixture
def driver():
    return claude.DRIVER


@pytest.fixture
def actors(stage):
    return [stage.cast(name, auto_approve=False, driver=driver) for name, driver in DRIVERS.items()]


def give(actor, *steps):
    actor.crew.send(actor.name, actor.cue(*steps))


def command(actor):
    return f"touch {actor.name}.made"


def ran(actor):
    return (actor.folder / f"{actor.name}.made").exists()


def test_three_requests_show_in_top_and_take_one_key_each(stage, crew, actors):
    ann, bob, cy = actors
    stage.up()
    with OwnerTerminal(crew, "top", columns=80, rows=24) as top:

        def shows(actor):
            return any(command(actor) in line for line in top.emulator.text().splitlines() if line.startswith("┃   │ "))

        top.shows("ready")  # Codex has had no prompt.
        for actor in (cy, ann, bob):  # The one that cannot be answered from here comes first, and holds nothing up.
            give(actor, actor.shell(command(actor)), Answer("Finished."))
            top.until(lambda actor=actor: shows(actor))
        assert all(map(shows, actors))
        for actor in (ann, bob):
            read_at = time.monotonic() + SETTLE  # A key is refused until the owner has had time to read.
            top.until(lambda read_at=read_at: time.monotonic() > read_at)
            top.press(b"y")
            top.until(lambda actor=actor: ran(actor) and not shows(actor))
        assert not ran(cy)
        top.press(b"1")
        top.until(lambda: cy.row["attended"] and "Needs you" not in top.emulator.text())
        top.shows(cy.driver.prompt_shows)
        cy.press_until(cy.driver.approve, lambda: ran(cy))
        top.until(lambda: not crew.client.cards())
    assert [card["kind"] for card in crew.cards()] == [DIALOG] * 3


@pytest.mark.thorough
def test_a_webhook_hears_of_a_finished_task_and_a_question_but_not_of_a_prompt_answered_at_once(
    stage, crew, actors, webhook
):
    hook = webhook()

    def times_told(text):
        return sum(text in message["message"] for message in hook.messages)

    for actor in actors:
        actor.driver.allow_questions(actor.place)
    stage.up(notify=[hook.url])
    for actor in actors:  # These go one at a time, as news that comes together shares a message.
        crew.cli("task", "add", "--to", actor.name, actor.cue(Answer(words := f"{actor.name} has finished.")))
        until(lambda words=words: times_told(words))
    assert hook.titles == [f"Done in team: {actor.name.title()}" for actor in actors]

    for actor in actors:
        give(actor, *actor.driver.question(words := f"Which colour suits {actor.name}?", "Teal", "Amber"))
        until(lambda words=words: times_told(words))
    assert hook.titles[3:] == [f"Needs you in team: {actor.name.title()} (waiting at dialog)" for actor in actors]

    for actor in actors:
        with OwnerTerminal(crew, "attach", actor.name, columns=120, rows=40) as terminal:
            terminal.shows("Amber")
            actor.press_until(actor.driver.escape, lambda actor=actor: not actor.row["dialog"])
            give(actor, actor.shell(command(actor)), Answer("It is made."))
            terminal.shows(actor.driver.prompt_shows)
            actor.press_until(actor.driver.approve, lambda actor=actor: ran(actor))
            terminal.until(lambda actor=actor: actor.row["last_message"] == "It is made.")
    throughout(LONGER_THAN_ANY_DELAY, lambda: len(hook.messages) == 6)
