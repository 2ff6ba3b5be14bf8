"""`inview usage`, on stored ledgers and with no team running."""

from datetime import date, timedelta

import pytest

from inview.config.paths import Paths
from inview.workers.guards.ledger import Entry, Ledger, Tokens
from inview.workers.guards.ledger_file import LedgerFile
from support.crew import fake


def days_ago(days):
    return (date.today() - timedelta(days)).isoformat()


@pytest.fixture
def spent(crew):
    crew.write({"kelly": fake()})
    crew.state.mkdir()
    ledgers = {
        "kelly": [Entry(None, None, 1, 0.1), Entry(days_ago(30), "big", 20, 0.2), Entry(days_ago(0), "big", 300, 3)],
        "removed": [Entry(days_ago(0), "\x1b[2Jodd", 4000, 0, Tokens(4000))],
    }
    for name, entries in ledgers.items():
        LedgerFile(Paths(str(crew.state)), name).save(Ledger(entries=entries))


def test_every_grouping_adds_up_to_the_teams_total(crew, spent):
    report = crew.json("usage")
    assert report["total"] == {"tokens": 4321, "cost": 3.3, "unpriced_tokens": 4000}
    assert report["today"]["tokens"] == 4300
    assert [(row["day"], row["agent"], row["tokens"]) for row in report["rows"]] == [
        (None, "kelly", 1),
        (days_ago(30), "kelly", 20),
        (days_ago(0), "kelly", 300),
        (days_ago(0), "removed", 4000),
    ]
    recent = crew.json("usage", "--by", "agent", "--since", "30d")
    assert recent["since"] == days_ago(30)
    assert {row["agent"]: row["tokens"] for row in recent["rows"]} == {"kelly": 320, "removed": 4000}


def test_the_table_sums_up_old_days_and_marks_a_cost_that_is_not_whole(crew, spent):
    assert [" ".join(line.split()) for line in crew.cli("usage").splitlines()] == [
        "DAY AGENT MODEL TOKENS COST",
        "earlier 21 $0.30",
        f"{days_ago(0)} kelly big 300 $3.00",
        f"{days_ago(0)} removed \\x1b[2Jodd 4,000 $0.00+",
        "(total) 4,300 $3.00+",
        "",
        "Today: 4,300 tokens, $3.00+.",
        "In all: 4,321 tokens, $3.30+.",
        "A + leaves out \\x1b[2Jodd. Give a price under `prices` in the config.",
    ]


def test_a_team_that_never_ran_and_a_bad_time_each_get_a_sentence(crew):
    crew.write({"kelly": fake()})
    assert crew.cli("usage") == "Nothing has been spent yet.\n"
    assert "'last night' is not a time" in crew.refused("usage", "--since", "last night")
