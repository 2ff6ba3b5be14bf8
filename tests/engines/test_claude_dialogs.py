"""Claude Code's own ways with dialogs: queued requests, subagents, plans, and the owner's own permission hook."""

import json
import re

import pytest

from inview.workers.engines.common.asking import standard_answer
from inview.workers.mock.script import Answer, use
from support.asker import DIALOG
from support.crew import throughout, until
from support.drivers.claude import DRIVER, edit_json

pytestmark = pytest.mark.thorough
WAITS = "; until [ -e go ]; do sleep 0.1; done"


@pytest.fixture
def driver():
    return DRIVER


def errand(kelly, word, command):
    kelly.actor.model.on(f"Errand {word}.", kelly.actor.shell(command), Answer("The errand is done."))
    return "Agent", {"description": "Errand", "prompt": f"Errand {word}.", "subagent_type": "general-purpose"}


def test_of_three_queued_requests_each_card_is_the_one_on_screen(kelly, tmp_path):
    files = [tmp_path / f"{word}.txt" for word in ("ash", "birch", "cedar")]
    for file in files:
        file.write_text(f"Inside {file.stem}.")
    kelly.start().give(Answer(calls=tuple(DRIVER.read(file) for file in files)))
    cards, read = [], []
    for way in ("terminal", "deny", "allow"):
        cards.append(card := kelly.next_card(*cards))
        (file,) = (file for file in files if file.name in card["text"])
        assert kelly.actor.shows(f"{file.name}) Do you want to proceed?")
        if way == "terminal":
            kelly.at_terminal(DRIVER.approve, lambda: kelly.is_closed(cards[-1]))
        else:
            kelly.refuses(cards[-2])
            kelly.answer(card, allow=way == "allow")
        read.append(f"Inside {file.stem}.")
    kelly.finish(cards=3)
    assert [kelly.actor.model.saw(text) for text in read] == [True, False, True]


@pytest.mark.parametrize("place", ["background", "foreground"])
def test_two_subagents_that_ask_the_same_get_a_card_and_an_answer_each(kelly, place):
    if place == "foreground":
        kelly.actor.config["env"]["CLAUDE_CODE_DISABLE_BACKGROUND_TASKS"] = "1"
    command = f"echo ran >> twin.made{WAITS}"
    kelly.start().give(Answer(calls=(errand(kelly, "one", command), errand(kelly, "two", command))))
    until(lambda: (dialog := kelly.actor.row["dialog"]) and dialog["others"] == 1)
    first = kelly.next_card()
    kelly.answer(first)
    second = kelly.next_card(first)
    kelly.refuses(first)
    kelly.answer(second, allow=False, reason="Once is enough.")
    until(lambda: kelly.actor.model.saw("Once is enough."))
    (kelly.actor.folder / "go").touch()
    kelly.finish(cards=2)
    assert (kelly.actor.folder / "twin.made").read_text() == "ran\n"


def test_a_background_subagents_dialog_is_there_for_the_owner(kelly):
    kelly.start().give(Answer(calls=(errand(kelly, "one", kelly.command("errand")),)))
    kelly.card("errand")
    assert not kelly.actor.shows(DRIVER.prompt_shows)
    kelly.actor.press(DRIVER.approve)  # The owner has not seen the dialog that this key brings up.
    until(lambda: kelly.actor.shows(DRIVER.prompt_shows))
    throughout(1, lambda: not kelly.ran("errand"))
    kelly.at_terminal(DRIVER.approve, lambda: kelly.ran("errand"))
    kelly.finish(cards=1)


def test_what_the_owners_own_hook_allows_gets_no_card(kelly):
    hook = {"type": "command", "command": f"echo '{json.dumps(standard_answer(True, ''))}'"}
    edit_json(kelly.actor.place.home / ".claude/settings.json", {"hooks": {"PermissionRequest": [{"hooks": [hook]}]}})
    subagent = errand(kelly, "one", kelly.command("errand", "; sleep 2"))
    kelly.start().give(kelly.actor.shell(kelly.command("main", "; sleep 2")), Answer(calls=(subagent,)))
    until(lambda: kelly.ran("main") and kelly.actor.model.saw("The errand is done."))
    kelly.finish(cards=0)


def test_a_plan_is_quoted_and_is_approved_only_at_the_terminal(kelly, crew):
    def write_plan(request):
        return kelly.actor.write(re.search(r"/\S+/plans/[\w-]+\.md", request.said)[0], "Paint the shed first.")

    kelly.start().give(use("EnterPlanMode", {}), write_plan, use("ExitPlanMode", {}))
    card = crew.card(DIALOG, saying="approve a plan")
    assert "Paint the shed first." in card["text"]
    kelly.refuses(card)
    kelly.at_terminal(DRIVER.escape, lambda: kelly.is_closed(card))


def test_a_menu_that_the_owner_opens_gets_no_card(kelly):
    kelly.start().actor.type("/login")
    kelly.actor.reaches(activity="blocked")
    throughout(2, lambda: not kelly.crew.cards())
