"""`mail --cancel` and `task rm`."""

import json
import os
import subprocess

import pytest

from inview.config.errors import UserError
from inview.supervisor.bus import messages as m
from inview.supervisor.process import locks
from inview.supervisor.router import offline
from support.crew import INVIEW, fake, until
from support.router import HOLD


def completions(crew, *words):
    line = {"COMP_WORDS": " ".join(["inview", *words, ""]), "COMP_CWORD": str(len(words) + 1)}
    env = crew.env | line | {"_INVIEW_COMPLETE": "bash_complete"}
    done = subprocess.run([INVIEW], env=env, cwd=crew.folder, capture_output=True, text=True, check=True)
    return [line.removeprefix("plain,") for line in done.stdout.split()]


def test_work_is_taken_back_from_a_team_that_runs_and_from_one_that_is_down(crew):
    crew.write({"kelly": fake()})
    assert "There is no mail 1." in crew.refused("mail", "--cancel", "1")
    crew.up({"kelly": fake()})
    crew.reaches("kelly", sight="in_sight")
    crew.cli("task", "add", "Audit.", "--to", "kelly")
    crew.delivered(1)
    late = crew.run("mail", "--cancel", "1", "--json")
    assert (late.returncode, json.loads(late.stdout)["in_time"]) == (1, False)
    crew.order("kelly", "dialog")
    crew.reaches("kelly", activity="blocked")
    first, second = (crew.send("kelly", "Mistaken.") for _ in range(2))
    assert f"Mail {first} is cancelled." in crew.cli("mail", "--cancel", str(first))
    assert completions(crew, "mail", "--cancel") == [str(second)]
    assert completions(crew, "task", "rm") == ["1"]

    crew.cli("down")
    lock = locks.take(crew.client.paths.lock("router"))
    assert offline.carry_out(crew.client.paths, m.TakeBack("mail", second), None) is None
    os.close(lock)
    assert crew.json("mail", "--cancel", str(second))["in_time"]
    assert crew.json("task", "rm", "1")["told"] == ["kelly"]
    assert not crew.client.running
    crew.cli("up", "--detach")
    until(lambda: "The owner has removed task 1: Audit.\nStop work on it." in crew.desk("kelly").mail())
    assert "Mistaken." not in crew.desk("kelly").mail()
    assert [(letter["state"], letter["delivered_at"]) for letter in crew.json("mail")[1:3]] == [("cancelled", None)] * 2
    assert crew.json("task", "list") == []
    assert (len(crew.history("mail_cancelled")), len(crew.history("task_removed"))) == (2, 1)


def test_mail_that_an_engine_was_handed_is_not_repeated_and_is_delivered_if_its_model_answers(router):
    number = router.send("kelly", sender="oscar")
    router.claim("kelly")
    taken = router.take_back("mail", number)
    assert (taken.in_time, taken.told) == (False, ("oscar",))
    assert "may have read it" in taken.text
    assert not router.claim("kelly")
    assert "though it may have been read" in router.read("oscar")[0]
    router.deliver("kelly", [number])
    assert tuple(router.mail()[number][key] for key in ("state", "why")) == ("delivered", "it was cancelled too late")


def test_a_task_that_nobody_was_handed_goes_without_a_word_and_its_id_is_not_used_again(router):
    router.task("add", text="Audit.", to="kelly")
    assert router.take_back("task", 1) == m.TakenBack(True, "Task 1 is removed. Nobody had been handed it.")
    assert router.read("kelly") == []
    with pytest.raises(UserError, match="has removed task 1"):
        router.task("done", sender="kelly", id=1)
    assert router.task("add", text="Next.") == "Task 2 is added."


@pytest.mark.parametrize("was_read", [True, False])
def test_the_forwarded_copy_of_a_task_is_taken_back_and_its_creator_is_told(router, was_read):
    router.configure(lead=None)
    router.task("add", sender="oscar", text="Audit.", to="kelly")
    router.configure(lead="michael")
    router.set("kelly", "out_of_sight")
    router.wait(HOLD)
    if was_read:
        router.read("michael")
    assert router.take_back("task", 1).told == (("michael", "oscar") if was_read else ("oscar",))
    news = "\n".join(router.read("michael"))
    assert "is yours" not in news
    assert ("Stop work on it." in news) == was_read
    assert "No report will come." in router.read("oscar")[-1]


def test_an_agent_that_took_a_task_itself_is_told(router):
    router.task("add", text="Audit.")
    router.task("assign", sender="kelly", id=1, to="kelly")
    assert router.take_back("task", 1).told == ("kelly",)


def test_cancelling_the_mail_that_hands_over_a_task_leaves_it_unassigned(router):
    router.task("add", text="Audit.", to="kelly")
    assert "Task 1 is unassigned." in router.take_back("mail", 1).text
    assert router.tasks()[1]["assignee"] is None


@pytest.mark.parametrize("action", ["assign", "done"])
def test_a_task_that_has_moved_on_never_reaches_its_first_assignee(router, action):
    router.task("add", text="Audit.", to="kelly")
    router.task(action, id=1, to="oscar")
    assert router.read("kelly") == []
