"""Each conversation gets the prompt that is in the config, once."""

import pytest

from inview.supervisor.bus import messages as m
from support.crew import fake, until


def test_a_prompt_that_is_corrected_before_delivery_is_the_only_one_that_arrives(crew):
    def stored(text):
        return until(lambda: [letter["id"] for letter in crew.client.mail() if letter["text"] == text])[-1]

    crew.up({"kelly": fake("--do", "dialog", prompt="First draft.")})
    stored("First draft.")
    crew.cli("down")
    crew.up({"kelly": fake("--do", "dialog", prompt="Second draft.")})
    stored("Second draft.")
    crew.config["agents"]["kelly"]["prompt"] = "The right one."
    crew.save()
    assert "with no restart" in crew.cli("reload")
    crew.reaches("kelly", activity="blocked")
    crew.order("kelly", "dismiss")
    crew.delivered(crew.send("kelly", "After it."))
    assert crew.desk("kelly").mail().count("The right one.") == 1
    assert "draft" not in crew.desk("kelly").mail()


def test_a_prompt_that_is_removed_is_not_given_and_one_that_comes_later_is(router):
    router.add("kelly", prompt="Old.")
    router.open("kelly")
    router.add("kelly")
    assert router.read("kelly") == []
    router.add("kelly", prompt="New.")
    assert router.read("kelly") == ["New."]


def test_a_conversation_that_has_had_a_prompt_gets_no_second(router):
    router.add("kelly", prompt="Old.")
    router.open("kelly", key="run")
    (letter,) = router.claim("kelly")
    router.add("kelly", prompt="New.")
    assert not router.claim("kelly", skip=[letter.id])
    router.deliver("kelly", [letter.id])
    router.restart()
    router.open("kelly", key="run")
    assert router.read("kelly") == []
    router.open("kelly")
    assert router.read("kelly") == ["New."]


def test_a_prompt_whose_turn_was_dropped_is_replaced_under_a_new_id(router):
    router.add("kelly", prompt="Old.")
    router.open("kelly")
    (old,) = router.claim("kelly")
    router.add("kelly", prompt="New.")
    (new,) = router.claim("kelly")
    assert (new.text, new.id > old.id) == ("New.", True)


def test_a_late_report_from_the_last_conversation_does_not_rob_a_new_one(router):
    router.add("kelly", prompt="Begin.")
    router.open("kelly")
    (letter,) = router.claim("kelly")
    router.carry_on("kelly")
    router.open("kelly")
    router.deliver("kelly", [letter.id])
    assert router.read("kelly") == ["Begin."]


def test_a_prompt_that_the_owner_cancelled_stays_away_from_that_conversation(router):
    router.add("kelly", prompt="Begin.")
    router.open("kelly")
    assert router.take_back("mail", 1).in_time
    router.restart()
    assert router.read("kelly") == []


def test_an_older_worker_that_sends_its_own_prompt_gets_the_configs(router):
    router.add("kelly", prompt="New.")
    assert isinstance(router.dispatcher.accept("kelly", m.Send("run:1", "kelly", "Old.", kind="prompt")), m.Accepted)
    assert router.read("kelly") == ["New."]


@pytest.mark.parametrize(
    ("fate", "then"), [("waiting", ["Begin."]), ("dropped", ["Begin."]), ("answered_late", []), ("delivered", [])]
)
def test_an_agent_that_is_put_back_as_it_was_has_its_prompt_once(router, fate, then):
    router.add("kelly", prompt="Begin.")
    router.open("kelly")
    if fate != "waiting":
        router.claim("kelly")
    if fate == "delivered":
        router.deliver("kelly", [1])
    router.remove("kelly")
    if fate == "answered_late":
        router.deliver("kelly", [1])
    router.add("kelly", prompt="Begin.")
    assert router.read("kelly") == then
