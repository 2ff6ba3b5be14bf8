"""Each rule of the chaos harness fails on a planted fault, and passes what inview is allowed to do."""

import pytest

from .chaos_rules import Arrival, Card, Facts, Letter, Opening, Outage, problems


def outage(agent, began):
    return Outage(agent, began, began + 6, complete=True, shown_at=began + 3.2, offered_mail="held", refused_task=True)


@pytest.fixture
def facts():
    """A sound round. Kelly has two outages, Oscar is killed once, and Toby meets no fault."""
    letters = {1: Letter("kelly", "One."), 2: Letter("toby", "Two."), 3: Letter("toby", "Three.")}
    return Facts(
        agents=["lead", "kelly", "oscar", "toby"],
        lead="lead",
        sent=list(letters.values()),
        accepted=letters,
        arrivals=[Arrival(1, "kelly", "One.", 110), Arrival(2, "toby", "Two.", 50), Arrival(3, "toby", "Three.", 51)],
        strikes={"oscar": [100]},
        fatal_strikes={"oscar": [100]},
        outages=[outage("kelly", 100), outage("kelly", 200)],
        openings=[Opening(1, "out_of_sight", "kelly", 103.1), Opening(1, "out_of_sight", "kelly", 203.1)],
        cards=[Card("out_of_sight", "kelly", 103.1, 206.1)],
        work={"kelly": [100.1, 110], "toby": [50, 51]},
        runs={"lead": ["a"], "kelly": ["b"], "oscar": ["c", "c"], "toby": ["d"]},
        processes_before_down=13,
    )


def only_problem(facts):
    (problem,) = problems(facts)
    return problem


def test_a_sound_round_passes(facts):
    assert not list(problems(facts))


def test_one_card_does_not_cover_five_outages(facts):
    facts.outages = [outage("kelly", began) for began in (100, 120, 140, 160, 180)]
    del facts.openings[1]
    assert [problem[:9] for problem in problems(facts)] == ["Outage 2 ", "Outage 3 ", "Outage 4 ", "Outage 5 "]


def test_a_later_opening_does_not_cover_an_earlier_outage(facts):
    facts.outages[0].watched = False
    del facts.openings[0]
    assert "Outage 1 of kelly" in only_problem(facts)


def test_a_card_may_follow_its_outage_only_if_nobody_was_watching(facts):
    facts.openings[0] = Opening(1, "out_of_sight", "kelly", 115)
    assert "Outage 1 of kelly" in next(problems(facts))
    facts.outages[0].watched = False
    assert not list(problems(facts))


def test_an_outage_that_a_restart_cut_short_needs_no_card(facts):
    facts.outages.append(Outage("kelly", 300, 301))
    assert not list(problems(facts))


@pytest.mark.parametrize("agent", ["lead", "kelly", "oscar", "toby"])
@pytest.mark.parametrize("at", [50, 101, 104, 150])
def test_an_out_of_sight_card_that_no_outage_explains_is_a_false_alarm_for_any_agent(facts, agent, at):
    facts.openings.append(Opening(9, "out_of_sight", agent, at))
    assert "False alarm: card 9" in only_problem(facts)


@pytest.mark.parametrize(
    ("kind", "agent", "strikes", "is_false"),
    [
        ("down", "toby", {"broker": [100]}, True),
        ("down", "toby", {"toby": [100]}, False),
        ("down", "toby", {"toby": [119]}, True),
        ("mail_held", "toby", {}, True),
        ("mail_held", "kelly", {}, False),
        ("no_supervisor", None, {"router": [100]}, True),
        ("no_supervisor", None, {"supervisor": [100]}, False),
        ("keeps_restarting", "toby", {"toby": [1, 2, 3, 4, 130]}, True),
        ("keeps_restarting", "toby", {"toby": [1, 2, 3, 4, 5]}, False),
        ("keeps_restarting", None, {"router": [1, 2, 3, 4], "broker": [5]}, True),
        ("keeps_restarting", None, {"router": [1, 2, 3, 4, 5]}, False),
        ("waiting_at_dialog", "oscar", {}, True),
    ],
)
def test_any_other_card_needs_a_fault_that_explains_it(facts, kind, agent, strikes, is_false):
    facts.strikes |= strikes
    facts.fatal_strikes |= strikes
    facts.openings.append(Opening(9, kind, agent, 120))
    assert bool(list(problems(facts))) == is_false


@pytest.mark.parametrize("closed_at", [106, None])
def test_an_episode_has_one_card(facts, closed_at):
    facts.cards = [Card("out_of_sight", "kelly", 103.1, closed_at), Card("out_of_sight", "kelly", 203.1, 206.1)]
    assert "two cards in one episode" in only_problem(facts)


def test_an_agent_that_is_out_of_sight_is_not_woken(facts):
    facts.work["kelly"].append(204)
    assert "woken or given mail" in only_problem(facts)


def test_mail_for_an_agent_that_is_out_of_sight_is_held(facts):
    facts.outages[1].offered_mail = "queued"
    assert "was queued, not held" in only_problem(facts)


def test_an_agent_that_is_out_of_sight_takes_no_task(facts):
    facts.outages[1].took_task = True
    assert "assigned a task" in only_problem(facts)


@pytest.mark.parametrize(
    ("arrivals", "said"),
    [
        ([], "reached no engine"),
        ([Arrival(3, "toby", "Changed.", 51)], "as 'Changed.'"),
        ([Arrival(3, "oscar", "Three.", 51)], "reached oscar"),
        ([Arrival(3, "toby", "Three.", 51), Arrival(3, "lead", "Three.", 52)], "reached lead and toby"),
        ([Arrival(3, "lead", "Three.", 51)], "had met no fault"),
        ([Arrival(3, "toby", "Three.", 51), Arrival(3, "toby", "Three.", 52)], "repeated to toby"),
    ],
)
def test_mail_reaches_the_right_engine_once(facts, arrivals, said):
    facts.arrivals[2:] = arrivals
    assert said in only_problem(facts)


def test_mail_may_be_forwarded_or_repeated_across_a_fault(facts):
    facts.arrivals[0] = Arrival(1, "lead", "One.", 105)
    facts.arrivals.append(Arrival(2, "toby", "Two.", 60))
    facts.strikes["toby"] = [55]
    assert not list(problems(facts))


def test_mail_keeps_its_order(facts):
    facts.arrivals.reverse()
    assert "out of order" in only_problem(facts)


@pytest.mark.parametrize(
    ("change", "said"),
    [
        ({"runs": {"toby": ["d", "d"]}}, "restarted 1 times, but sent 0 fatal signals"),
        ({"runs": {"oscar": ["c", "c", "c"]}}, "restarted 2 times, but sent 1 fatal signals"),
        ({"runs": {"oscar": ["c", "new"]}}, "lost its conversation"),
        ({"unsettled": ["toby is down"]}, "never became calm"),
        ({"left_after_down": ["pid 7"]}, "Left after down"),
        ({"processes_before_down": 0}, "did not find the running team"),
        ({"sent": [Letter("toby", "Two.")] * 4}, "an id of their own"),
        ({"strikes": {}, "runs": {}}, "No signal"),
    ],
)
def test_other_planted_faults(facts, change, said):
    vars(facts).update(change)
    assert said in only_problem(facts)


def test_a_round_with_no_outage_proves_nothing(facts):
    facts.outages = facts.openings = []
    assert list(problems(facts)) == ["No agent had two outages.", "No agent was offered work while out of sight."]


def test_a_brief_freeze_does_not_excuse_a_restart(facts):
    facts.fatal_strikes = {}
    assert "oscar was restarted 1 times" in only_problem(facts)
