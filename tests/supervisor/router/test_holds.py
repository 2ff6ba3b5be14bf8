"""How long mail is held before it goes to the lead."""

import time

import pytest

from inview.supervisor.router.mail_cards import CARD_AFTER
from support.router import HOLD


def holders(router, *numbers):
    return [router.mail()[number]["holder"] for number in numbers]


def test_a_hold_runs_from_the_later_of_acceptance_and_the_start_of_the_outage(router):
    backlog = router.send("kelly")
    router.wait(10 * HOLD)
    router.set("kelly", "out_of_sight")
    router.wait(HOLD - 1)
    late = router.send("kelly")
    assert holders(router, backlog, late) == ["kelly", "kelly"]
    router.wait(1)
    assert holders(router, backlog, late) == ["michael", "kelly"]
    router.wait(HOLD - 1)
    assert holders(router, late) == ["michael"]


@pytest.mark.parametrize(
    ("between", "holder"),
    [("in_sight", "kelly"), ("stopped", "kelly"), ("starting", "michael"), ("restarting", "michael")],
)
def test_short_outages_do_not_add_up_but_a_restart_that_mends_nothing_ends_none(router, between, holder):
    number = router.send("kelly")
    for _ in range(3):
        router.set("kelly", "out_of_sight")
        router.wait(HOLD - 1)
        router.set("kelly", between)
    assert holders(router, number) == [holder]


@pytest.mark.parametrize("jump", [-3600, 3600], ids=["set_back", "set_forward_or_asleep"])
def test_the_wall_clock_has_no_say(router, monkeypatch, jump):
    router.set("kelly", "out_of_sight")
    number, real_time = router.send("kelly"), time.time
    monkeypatch.setattr(time, "time", lambda: real_time() + jump)
    router.wait(HOLD - 1)
    assert holders(router, number) == ["kelly"]
    router.wait(1)
    assert holders(router, number) == ["michael"]


def test_time_with_the_team_or_the_watchdog_down_is_no_hold(router):
    router.set("kelly", "out_of_sight")
    number = router.send("kelly")
    with router.down():
        router.wait(10 * HOLD)
    router.wait(HOLD - 1)
    router.wait(10 * HOLD, lapsed=True)
    router.wait(0)
    assert holders(router, number) == ["kelly"]
    router.wait(1)
    assert holders(router, number) == ["michael"]


def test_a_forwarded_task_is_the_leads_and_a_sender_hears_where_its_mail_went(router):
    router.task("add", text="Audit.", to="kelly")
    number = router.send("kelly", sender="oscar")
    router.set("kelly", "crash_loop")
    router.wait(HOLD)
    assert router.tasks()[1]["assignee"] == "michael"
    assert router.read("oscar") == [f"Your mail {number} went to the lead, Michael, as Kelly is down."]


def test_forwarded_mail_moves_on_to_a_new_lead_when_the_old_one_is_away(router):
    router.add("builds", can_receive_inbox=False)
    number = router.send("builds")
    router.configure(lead="oscar")
    router.set("michael", "out_of_sight")
    router.wait(HOLD)
    (letter,) = [letter for letter in router.claim("oscar") if letter.id == number]
    assert letter.forwarded == "it was for Builds, and Michael, who held it, is out of sight"


@pytest.mark.parametrize(("state", "command"), [("stopped", "start"), ("paused", "resume")])
def test_mail_that_waits_for_the_owners_command_gets_a_card_in_the_end(router, state, command):
    router.set("kelly", state)
    router.carry_on("kelly")
    router.wait(CARD_AFTER)
    router.send("kelly", sender="oscar")
    router.wait(CARD_AFTER - 1)
    assert not router.cards()
    router.wait(1)
    (card,) = router.cards()
    assert f"`inview {command} kelly`" in card.text
