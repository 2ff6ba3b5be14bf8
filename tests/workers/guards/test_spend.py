"""Counting each response once, into a ledger that outlasts workers, agents and changes of the clock."""

import json
import time
from datetime import datetime
from pathlib import Path
from types import SimpleNamespace

import pytest

from inview.config.errors import UserError
from inview.config.paths import Paths
from inview.config.team import Agent, Caps, Price, Team
from inview.supervisor.bus.messages import Usage
from inview.supervisor.storage.spend import spend
from inview.workers.engines.facts import Spent
from inview.workers.guards import bookkeeper
from inview.workers.guards import spend as meter
from inview.workers.guards.ledger_file import LedgerFile
from inview.workers.guards.settled_ids import SettledIds
from inview.workers.guards.spend import SpendMeter

HOUR = 3600
PRICES = {"m": Price(input=1e6, output=2e6, cache_read=0)}


class Clock:
    def __init__(self):
        self.wall, self.steady = datetime(2027, 1, 15, 12).timestamp(), 1000.0

    def advance(self, seconds):
        self.wall += seconds
        self.steady += seconds


@pytest.fixture
def clock(monkeypatch):
    clock = Clock()
    for module in (bookkeeper, meter):
        monkeypatch.setattr(module, "time", SimpleNamespace(time=lambda: clock.wall, monotonic=lambda: clock.steady))
    return clock


@pytest.fixture
def paths(tmp_path):
    return Paths(str(tmp_path))


class Run:
    """One worker's meter. A run that is dropped without `save` is a worker that was killed."""

    def __init__(self, paths, conversation="talk", name="kelly", prices=PRICES, **team_caps):
        self.agent, self.conversation = Agent(name=name, command=("x",), cwd="/"), conversation
        self.team = Team(config="", state_dir=paths.state, agents={}, caps=Caps(**team_caps), prices=prices)
        self.meter = SpendMeter(paths, name, conversation, self.team)
        self.meter.on_launched()
        self.meter.read_others(self.team, 0, may_spend=False)

    def read(self, *records):
        for record in records:
            self.meter.on_spent(record, self.conversation, self.team, self.agent)
        return self

    def save(self):
        assert self.meter.save(self.conversation)
        return self

    @property
    def tokens(self):
        return self.meter.usage.tokens

    @property
    def cap(self):
        return self.meter.cap(self.team, self.agent)


def response(at, key, model="m"):
    return Spent(at, str(key), model, 1, 1, 1, 1)


def test_each_response_is_counted_once_however_often_it_is_read(paths, clock):
    records = [response(clock.wall - 10 + number, number) for number in range(500)]
    run = Run(paths)
    clock.advance(500)
    run.read(*records).save().read(*records, Spent(clock.wall, "499", "m", 1, 5, 1, 1)).save()
    assert run.meter.usage == Usage(490 * 4 + 4, 490 * 4 + 8)
    # A fork may give its copies of the records a new time, or blank their counts.
    copies = [response(clock.wall, number) for number in range(499)]
    assert Run(paths, "fork").read(*copies, Spent(clock.wall, "499", "m", 0, 0)).meter.usage == run.meter.usage


def test_responses_with_no_id_are_told_apart(paths, clock):
    records = [response(clock.wall + number, "") for number in range(3)]
    run = Run(paths)
    clock.advance(3)
    assert run.read(*records, *records).tokens == 12


@pytest.mark.parametrize("dies_in", [LedgerFile, SettledIds])
def test_a_worker_that_dies_as_it_saves_loses_nothing_and_repeats_nothing(paths, clock, monkeypatch, dies_in):
    records = [response(clock.wall, number) for number in range(500)]
    run = Run(paths).read(*records[:150]).save().read(*records[150:])

    def die(*_):
        raise SystemExit

    with monkeypatch.context() as patch, pytest.raises(SystemExit):
        patch.setattr(dies_in, "save", die)
        run.save()
    clock.advance(HOUR)
    Run(paths).read(*records).save()
    assert Run(paths).read(*records).tokens == 2000


def test_a_ledger_that_cannot_be_written_is_kept_until_it_can(paths, clock):
    (blocker := Path(paths.spend, "kelly.json.new")).mkdir(parents=True)
    run = Run(paths).read(response(clock.wall, 1))
    assert not run.meter.save("talk")
    blocker.rmdir()
    run.save()
    assert Run(paths).tokens == 4


def test_spend_is_read_by_local_day_agent_and_model(paths, clock, monkeypatch, request):
    request.addfinalizer(time.tzset)
    with monkeypatch.context() as patch:
        patch.setenv("TZ", "EAST-10")
        time.tzset()
        clock.wall = datetime(2027, 1, 15, 23, 59).timestamp()
        kelly, oscar = Run(paths), Run(paths, name="oscar")
        kelly.read(response(clock.wall, 1), response(clock.wall, 2, "unknown"))
        clock.advance(120)
        kelly.read(Spent(clock.wall, "1", "m", 1, 2, 1, 1), response(clock.wall, 3)).save()
        oscar.read(response(clock.wall, 4), response(clock.wall, 5)).save()
    assert [tuple(record.values()) for record in spend(paths)] == [
        ("2027-01-15", "kelly", "m", 5, 6, 0),
        ("2027-01-15", "kelly", "unknown", 4, 0, 4),
        ("2027-01-16", "kelly", "m", 4, 4, 0),
        ("2027-01-16", "oscar", "m", 8, 8, 0),
    ]


def test_a_late_price_is_charged_once(paths, clock):
    record = response(clock.wall, 1)
    assert Run(paths, prices={}).read(record).save().meter.usage == Usage(4, 0, ("m",))
    assert Run(paths).read(record, Spent(clock.wall, "1", "m", 1, 2, 1, 1)).meter.usage == Usage(5, 6)


# The clock, and conversations from outside


def test_a_conversation_brings_no_usage_with_it_even_to_an_agent_that_is_older(paths, clock):
    Run(paths).read(response(clock.wall, "own")).save()
    clock.advance(24 * HOUR)
    run = Run(paths, "resumed at launch").read(response(clock.wall - 1, "outside"), response(clock.wall, "new"))
    assert run.tokens == 8
    clock.advance(24 * HOUR)
    run.conversation = "resumed by hand"
    assert run.read(response(clock.wall - HOUR, "a teammate's"), response(clock.wall - 2, "noticed late")).tokens == 12


def test_counting_goes_on_when_the_clock_is_set_back(paths, clock):
    began = clock.wall
    history, own = response(began - HOUR + 10, "outside"), [response(began, number) for number in range(300)]
    run = Run(paths).read(history, *own).save()
    clock.advance(20)
    clock.wall -= HOUR
    run.read(response(clock.wall - 1, "after"), response(began + 19, "read late"), history, *own)
    assert run.read(response(began - 60, "outside, and never read before")).tokens == 302 * 4


def test_what_a_killed_worker_left_unread_counts_although_the_clock_was_set_back(paths, clock):
    run = Run(paths).save()
    clock.wall -= HOUR
    run.save()
    unread = response(clock.wall + 1, "unread")
    clock.advance(30)
    assert Run(paths).read(unread).tokens == 4


def test_a_clock_that_was_set_back_between_runs_neither_stops_the_count_nor_lets_history_in(paths, clock):
    Run(paths).save()
    history = response(clock.wall - 60, "outside")
    clock.wall -= HOUR
    assert Run(paths).read(history, response(clock.wall, 1)).tokens == 4
    assert Run(paths, name="oscar").read(history, response(clock.wall, 2)).tokens == 4


def test_an_engine_whose_clock_is_ahead_is_counted(paths, clock):
    assert Run(paths, None).read(response(clock.wall + HOUR, 1)).tokens == 4


# The team's total


def test_the_teams_cap_counts_every_ledger_at_todays_prices(paths, clock):
    Run(paths, name="removed", prices={}).read(response(clock.wall, 1)).save()
    oscar, kelly = Run(paths, name="oscar"), Run(paths, cost=12).read(response(clock.wall, 2))
    oscar.read(response(clock.wall, 3)).save()
    kelly.meter.read_others(kelly.team, 10, may_spend=False)
    assert not kelly.cap  # An idle worker reads nothing.
    kelly.meter.read_others(kelly.team, 10, may_spend=True)
    assert "The team has reached its cap of $12.00" in kelly.cap.text


@pytest.mark.parametrize(("stored", "said"), [(b'{"usage": ', "cannot be read"), (b'{"version": 2}', "newer inview")])
def test_a_ledger_that_cannot_be_read_is_left_alone_and_stops_what_has_a_cap(paths, clock, stored, said):
    Path(paths.spend).mkdir()
    (file := Path(paths.spend, "kelly.json")).write_bytes(stored)
    kelly, oscar = Run(paths, tokens=100).read(response(clock.wall, 1)), Run(paths, name="oscar", tokens=100)
    assert not kelly.meter.save("talk")
    assert file.read_bytes() == stored
    assert said in kelly.cap.text
    assert said in oscar.cap.text
    assert not Run(paths).cap
    with pytest.raises(UserError, match=said):
        spend(paths)
    file.unlink()
    oscar.meter.read_others(oscar.team, 10, may_spend=False)
    assert not oscar.cap


def test_a_cap_stops_an_agent_while_any_source_of_usage_cannot_be_read(paths, clock):
    run = Run(paths, tokens=100)
    run.meter.on_counting("The proxy is lost.", "proxy")
    run.meter.on_counting(None)
    assert "The proxy is lost." in run.cap.text
    run.meter.on_counting(None, "proxy")
    assert not run.cap


# The first release's totals


def test_the_first_releases_totals_become_a_ledger(paths, clock):
    tally = {
        "usage": {"tokens": 9_000, "cost": 2.5, "unpriced": ["us.amazon.nova-pro-v1:0"]},
        "since": clock.wall - 100,
        "recent": {"counted": [clock.wall - 50, 4, 0.5]},
        "unpriced": {"us.amazon.nova-pro-v1:0": [1000, 0, 0, 0]},
    }
    (memory := Path(paths.agent("kelly", "memory.json"))).parent.mkdir(parents=True)
    memory.write_text(json.dumps({"conversation": "talk", "tally": tally}))
    records = [(None, "kelly", None, 8000, 2.5, 0), (None, "kelly", "us.amazon.nova-pro-v1:0", 1000, 0, 1000)]
    # An old worker may still be running, so its totals are read where they are.
    assert [tuple(record.values()) for record in spend(paths)] == records
    assert Run(paths, name="oscar", tokens=9000).cap

    LedgerFile(paths, "kelly").migrate()
    run = Run(paths).read(
        *(response(clock.wall - ago, key) for ago, key in ((200, "old"), (50, "counted"), (9, "new")))
    )
    assert run.save().meter.usage == Usage(9004, pytest.approx(2.5 + 0.0008 + 4))
    assert LedgerFile(paths, "kelly").migrate().usage == run.meter.usage
    memory.unlink()
    assert sum(record["tokens"] for record in spend(paths)) == 9004


def test_a_daily_cap_outlasts_a_restart_and_lifts_at_local_midnight(paths, clock):
    Run(paths, name="oscar").read(response(clock.wall, 1)).save()
    Run(paths).read(response(clock.wall, 2)).save()
    run = Run(paths, tokens_per_day=8)
    assert "The team has reached its daily cap of 8 tokens" in run.cap.text
    clock.advance(12 * HOUR - 1)
    assert run.cap
    clock.advance(1)
    assert not run.cap
    assert not run.read(response(clock.wall, 3)).cap
    assert run.read(response(clock.wall, 4)).cap


def test_a_cap_that_midnight_does_not_lift_is_named_before_one_that_it_does(paths, clock):
    run = Run(paths, tokens=4, tokens_per_day=4).read(response(clock.wall, 1))
    assert "midnight" not in run.cap.text


def test_only_todays_unpriced_model_stops_an_agent_with_a_daily_cost_cap(paths, clock):
    run = Run(paths, cost_per_day=100).read(response(clock.wall, 1, model="unheard-of"))
    assert "whose price inview does not know" in run.cap.text
    clock.advance(24 * HOUR)
    assert not run.cap


def test_an_idle_agent_learns_that_others_have_reached_the_daily_cap_but_takes_no_old_spend_for_todays(paths, clock):
    oscar, idle = Run(paths, name="oscar"), Run(paths, tokens_per_day=8)

    def oscar_spends(key):
        oscar.read(response(clock.wall, key)).save()
        idle.meter.on_team_spend(oscar.meter.usage, idle.team)
        idle.meter.read_others(idle.team, clock.steady, may_spend=False)
        return idle.cap

    assert not oscar_spends(1)
    clock.advance(24 * HOUR)
    assert not oscar_spends(2)
    assert oscar_spends(3)
