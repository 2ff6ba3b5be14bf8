"""What becomes of the mail and tasks of an agent that is removed from the team."""

import contextlib

import pytest

from inview.config.errors import UserError
from inview.workers.state.saved import SavedStateFile
from support.crew import fake, until


def test_mail_that_was_shown_or_forwarded_and_tasks_reach_the_new_lead(crew):
    agents = {"michael": fake(), "kelly": fake(), "pam": fake(), "builds": {"command": ["sleep", "600"]}}
    crew.up(agents, lead="michael")
    crew.reaches("kelly", sight="in_sight")
    crew.cli("task", "add", "Audit.", "--to", "kelly")
    crew.delivered(1)
    crew.order("kelly", "set think 600")
    shown = crew.send("kelly", "Shown once.")
    until(lambda: f"Handed over mail [{shown}]" in (crew.state / "logs/kelly.log").read_text())
    crew.order("michael", "turn sleep:600")
    crew.reaches("michael", activity="working")
    forwarded = crew.send("builds", "Forwarded once.")
    assert crew.state_of(forwarded) == "forwarded"

    crew.write({"pam": agents["pam"]}, lead="pam")
    said = crew.cli("reload")
    assert f"What Kelly left goes to the lead, Pam: mail {shown} and task 1." in said
    assert f"What Michael left goes to the lead, Pam: mail {forwarded}." in said
    until(lambda: all(letter["delivered_at"] for letter in crew.client.mail()))
    got = crew.desk("pam").mail()
    assert "Kelly has left the team, and work on it may have begun]\nShown once." in got
    assert "it was for Builds, and Michael, who held it, has left the team]\nForwarded once." in got
    assert "Task 1 is yours." in got
    assert [task["assignee"] for task in crew.client.tasks()] == ["pam"]


def test_up_says_what_became_of_the_mail_of_an_agent_removed_while_the_team_was_down(crew):
    crew.up({"michael": fake(), "kelly": fake("--do", "dialog")}, lead="michael")
    crew.send("kelly", "Left behind.")
    crew.cli("down")
    del crew.config["agents"]["kelly"]
    crew.save()
    assert "What Kelly left goes to the lead, Michael: mail 1." in crew.cli("up", "--detach")
    until(lambda: "Left behind." in crew.desk("michael").mail())


def test_an_agent_that_is_put_back_as_it_was_keeps_its_conversation_but_does_not_carry_on(crew):
    agents = {"oscar": fake(), "kelly": fake(prompt="Begin.")}
    crew.up(agents)
    crew.delivered(1)
    crew.order("kelly", "turn sleep:600")
    until(lambda: SavedStateFile(crew.client.paths, "kelly").load().interrupted)
    for team in ({"oscar": agents["oscar"]}, agents):
        crew.write(team)
        crew.cli("reload")
    until(lambda: len(crew.desk("kelly").journal("start")) == 2)
    crew.delivered(crew.send("kelly", "Welcome back."))
    assert len({start["session"] for start in crew.desk("kelly").journal("start")}) == 1
    assert [letter["kind"] for letter in crew.client.mail()] == ["prompt", "mail"]


def test_a_name_that_came_back_unseen_by_the_router_is_a_new_agent(crew):
    agents = {"oscar": fake(), "kelly": fake("--do", "dialog", prompt="The old prompt.")}
    crew.up(agents)
    old = crew.send("kelly", "The old mail.")
    until(lambda: len(crew.client.mail()) == 2)
    crew.cli("kill", "router", "--for", "1h")
    for team in ({"oscar": agents["oscar"]}, agents | {"kelly": fake(prompt="The new prompt.")}):
        crew.write(team)
        crew.cli("reload")
    crew.cli("start", "router")
    crew.delivered(crew.send("kelly", "The new mail."))
    assert "The new prompt." in crew.desk("kelly").mail()
    assert "The old" not in crew.desk("kelly").mail()
    crew.card("mail_held", saying="Kelly has left the team, and the team has no lead")
    crew.cli("mail", "--cancel", str(old))
    until(lambda: not crew.client.cards())


@pytest.mark.parametrize("while_down", [False, True])
def test_the_sender_is_told_and_what_was_only_for_that_agent_is_cancelled(router, while_down):
    router.add("kelly", prompt="Begin.")
    router.open("kelly")
    router.carry_on("kelly")
    numbers = [router.send("kelly", text, sender="oscar") for text in ("One.", "Two.")]
    with router.down() if while_down else contextlib.nullcontext():
        router.remove("kelly")
    assert router.read("michael") == ["One.", "Two."]
    assert router.read("oscar") == [
        "Your mail {}, {} was not delivered, as Kelly has left the team. It goes to the lead, Michael.".format(*numbers)
    ]
    assert [router.mail()[number]["state"] for number in (1, 2)] == ["cancelled", "cancelled"]


def test_with_no_lead_a_task_waits_on_a_card_until_somebody_has_it(router):
    router.task("add", text="Audit.", to="michael")
    router.read("michael")
    router.remove("michael")
    assert router.tasks()[1]["assignee"] is None
    assert [(card.kind, card.agent) for card in router.cards()] == [("mail_held", "michael")]
    router.task("assign", id=1, to="kelly")
    assert not router.cards()
    router.configure(lead="oscar")
    assert (len(router.read("kelly")), router.read("oscar")) == (1, [])


def test_a_new_lead_of_the_same_name_gets_nothing_of_the_old_ones(router):
    router.task("add", sender="michael", text="Audit.", to="kelly")
    question = router.send("kelly", "Well?", sender="michael")
    router.send("michael", "For the old one.")
    router.remove("michael")
    router.add("michael")
    router.configure(lead="michael")
    router.read("kelly")
    router.task("done", sender="kelly", id=1, text="A report for the old one.")
    with pytest.raises(UserError, match="has left the team"):
        router.send("", sender="kelly", reply_to=question)
    assert router.read("michael") == []
    assert "is not the Michael that it was for" in router.cards()[0].text
    router.configure(lead="oscar")
    assert router.read("oscar") == ["For the old one."]


def test_mail_that_the_model_answered_as_it_left_is_delivered_and_needs_no_card(router):
    number = router.send("michael")
    router.claim("michael")
    router.remove("michael")
    router.deliver("michael", [number])
    assert router.mail()[number]["state"] == "delivered"
    assert not router.cards()
