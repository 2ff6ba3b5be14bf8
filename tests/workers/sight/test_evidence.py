"""The pure rules, over spans of time that no test could wait for."""

import pytest

from inview.config.team import Agent, BreakerRules, Price
from inview.supervisor.keeper.restart_policy import Backoff
from inview.supervisor.storage.card_store import EPISODE_GAP, CardContent, CardStore
from inview.supervisor.watchdog.verdicts import weigh
from inview.workers.engines.facts import ApiError, Call, Event, Hook, Prompted, Responded, ScreenState, Spent, ToolRan
from inview.workers.guards import repeats, spend
from inview.workers.sight.api_errors import ApiErrorTracker
from inview.workers.sight.evidence import EvidenceTracker
from inview.workers.state.saved import UsageTotals


class Timeline:
    """A ledger at the default timers."""

    def __init__(self, **agent):
        self.ledger = EvidenceTracker(Agent(name="kelly", command=("x",), cwd="/", bridge="hooks", **agent))
        self.now, self.look = 1.0, ScreenState()

    def hook(self, event, call=None, **fields):
        self.now += 0.01
        call = call and Call(call, "Bash")
        self.ledger.on_hook(Hook(event=event, name="", call=call, **fields), self.now, self.now)

    def record(self, kind, value):
        self.now += 0.01
        self.ledger.witness_readable = True
        self.ledger.witness(kind(self.now, Call(value, "Bash") if kind is ToolRan else value), self.now)

    def after(self, seconds, drawing=True):
        for _ in range(seconds):
            self.now += 1
            if drawing:
                self.ledger.output(self.now)
            self.ledger.on_screen(self.look, self.now, 1)
        verdict = weigh(self.ledger.evidence(self.now), self.ledger.agent.watch)
        self.certain = verdict.certain
        return verdict.reason or verdict.sight


def test_grace_counts_from_the_first_output_and_again_after_a_dialog():
    run = Timeline()
    assert run.after(3600, drawing=False) == "starting"
    assert run.after(59) == "starting"
    run.look = ScreenState("blocked")
    assert run.after(3600) == "starting"
    run.look = ScreenState("idle")
    assert (run.after(59), run.after(1)) == ("starting", "never_checked_in")


def test_a_first_prompt_engine_may_idle_for_hours_and_its_grace_counts_from_the_prompt():
    run = Timeline(checks_in="first_prompt")
    assert run.after(8 * 3600) == "starting"
    run.record(Prompted, "turn")
    assert (run.after(59), run.after(1)) == ("starting", "never_checked_in")


def test_silence_counts_seconds_with_output_and_only_unbroken_quiet_resets_it():
    run = Timeline()
    run.hook(Event.START)
    assert [run.after(170), run.after(180, drawing=False), run.after(170)] == ["in_sight"] * 3
    assert (run.after(179, drawing=False), run.after(11)) == ("in_sight", "went_silent")
    assert run.after(3600, drawing=False) == "went_silent"
    run.hook(Event.OTHER)
    assert run.after(1) == "in_sight"


def test_an_open_tool_excuses_fifteen_minutes_and_a_proven_transcript_any_time():
    run = Timeline()
    run.hook(Event.BEFORE_TOOL, "a")
    assert (run.after(15 * 60 + 170), run.after(15)) == ("in_sight", "went_silent")
    run.hook(Event.PROMPT, turn="turn")
    run.record(Prompted, "turn")
    assert run.after(5 * 3600) == "in_sight"
    run.ledger.witness_readable = False
    assert run.after(181) == "went_silent"


def test_a_transcript_that_has_matched_nothing_excuses_nothing():
    run = Timeline()
    run.hook(Event.PROMPT, turn="one")
    run.record(Prompted, "another")
    assert run.after(181) == "went_silent"


def test_one_miss_raises_the_card_and_only_a_second_makes_it_certain():
    run = Timeline()
    run.hook(Event.START)
    run.record(Responded, "unseen")
    assert (run.after(2), run.after(2), run.certain) == ("in_sight", "went_silent", False)
    run.record(ToolRan, "a")
    assert (run.after(2), run.certain) == ("went_silent", False)
    assert (run.after(2), run.certain) == ("went_silent", True)


def test_a_hook_that_comes_just_after_its_record_is_no_miss():
    run = Timeline()
    run.hook(Event.START)
    run.record(Responded, "turn")
    run.after(2)
    run.hook(Event.TURN_END, turn="turn")
    assert run.after(10) == "in_sight"


def test_a_missed_tool_is_forgiven_once_by_another_hook_but_not_twice():
    run = Timeline()
    for expected in ("in_sight", "tools_unchecked"):
        run.hook(Event.PROMPT)
        run.record(ToolRan, expected)
        assert run.after(10) != "in_sight"
        run.hook(Event.TURN_END)
        assert run.after(1) == expected
    run.hook(Event.BEFORE_TOOL, "a")
    assert run.after(1) == "in_sight"


def test_a_card_is_one_per_episode_across_restarts(tmp_path):
    def reconcile(is_wanted, now, has_spoken=True):
        cards = CardStore(str(tmp_path / "sight.db"))
        wanted = {("out_of_sight", "kelly"): CardContent("kelly", "Gone.", "watchdog")} if is_wanted else {}
        cards.reconcile(wanted, lambda _: has_spoken, now)
        cards.save()
        return [card.id for card in cards.all_open()]

    assert [reconcile(True, 0), reconcile(False, 1, has_spoken=False), reconcile(False, 2)] == [[1], [1], []]
    assert [reconcile(True, EPISODE_GAP), reconcile(False, 1000), reconcile(True, 1000 + EPISODE_GAP)] == [[1], [], [2]]


@pytest.mark.parametrize(
    ("commands", "results", "gap", "trips"),
    [
        (["ls"], ["same"], 1, True),
        (["ls"], ["same"], 6, False),
        (["ls"], ["one", "two"], 1, False),
        (["sleep 1; curl localhost"], ["same"], 1, False),
        (["ls", "sleep 1"], ["same"], 1, False),
        (["cat sleep.txt"], ["same"], 1, True),
        (["x" * 5000 + "a", "x" * 5000 + "b"], ["same"], 1, False),
    ],
    ids=["loop", "slow", "changing", "waits_within", "waits_between", "not_a_wait", "same_prefix"],
)
def test_what_trips_the_breaker(commands, results, gap, trips):
    guard, steered = repeats.RepeatBreaker(), []
    for number in range(20):
        call = Call(str(number), "Bash", {"command": commands[number % len(commands)]})
        steered.append(bool(guard.after(call, results[number % len(results)], BreakerRules(), number * gap)))
    assert steered == [False] * 7 + [trips] * 13


def test_a_run_of_api_errors_backs_off_until_the_model_responds():
    setbacks, waits, now = ApiErrorTracker(), [], 0
    for _ in range(2):
        setbacks.error(ApiError(now, "500"))
        setbacks.failed_turn()
    assert not setbacks.limited
    for _ in range(7):
        setbacks.error(ApiError(began := now, "500"))
        assert setbacks.limited
        while not setbacks.due(working=False, wall=now):
            now += 1
        waits.append(now - began)
        assert not setbacks.limited
    assert waits == [30, 60, 120, 240, 480, 900, 900]
    setbacks.recovered()
    assert setbacks.describe("It") is None


def test_each_response_is_counted_once_however_often_it_is_read():
    tally, prices = UsageTotals(since=10), {"m": Price(input=1e6, output=2e6, cache_read=0)}
    records = [Spent(number, str(number), "m", 1, 1, 1, 1) for number in range(500)]
    for record in records + records:
        spend.count(tally, record, prices)
    spend.count(tally, Spent(499, "499", "m", 1, 5, 1, 1), prices)
    assert (tally.usage.tokens, tally.usage.cost) == (490 * 4 + 4, 490 * 4 + 8)


def test_failures_back_off_and_end_but_kills_from_outside_do_not():
    backoff = Backoff()
    assert [backoff.after(5, killed=True) for _ in range(50)] == [0] * 50
    assert [backoff.after(1, killed=False) for _ in range(4)] == [0, 0.25, 0.5, 1]
    assert not backoff.hopeless
    backoff.after(1, killed=False)
    assert backoff.hopeless
