"""What a running team has spent stays spent."""

import json
import shutil

from inview.supervisor.storage.spend import spend
from support.crew import fake, until


def tokens_by_agent(crew):
    totals = {}
    for record in spend(crew.client.paths):
        totals[record["agent"]] = totals.get(record["agent"], 0) + record["tokens"]
    return totals


def restarted(crew, name, starts):
    until(lambda: len(crew.desk(name).journal("start")) == starts)


def test_a_removed_agents_spend_counts_toward_the_teams_cap_with_the_watchdog_and_the_broker_dead(crew):
    crew.up({"kelly": fake(), "oscar": fake(), "toby": fake()}, caps={"tokens": 4000})
    crew.turn("toby", "run:true")
    until(lambda: tokens_by_agent(crew) == {"toby": 2000})
    del crew.config["agents"]["toby"]
    crew.save()
    crew.cli("reload")
    for service in ("watchdog", "broker"):
        crew.cli("kill", service, "--for", "1h")
    crew.turn("oscar")
    until(lambda: tokens_by_agent(crew) == {"toby": 2000, "oscar": 1000})
    crew.order("kelly", "turn sleep:1 run:true")  # Others' ledgers are read twice a second.
    until(lambda: any(crew.desk("kelly").journal(kind) for kind in ("refused", "end")))
    assert not crew.desk("kelly").journal("tool")


def test_spend_outlasts_a_killed_worker_a_fresh_start_and_down(crew):
    crew.up({"kelly": fake()})

    def is_whole():
        transcripts = (crew.state / "agents/kelly/engine").glob("*.jsonl")
        spent = 1000 * sum(file.read_text().count('"response"') for file in transcripts)
        return crew.row("kelly")["usage"]["tokens"] == tokens_by_agent(crew).get("kelly") == spent

    crew.order("kelly", "turn " + " ".join(f"run:true#{number}" for number in range(200)))
    until(lambda: len(crew.desk("kelly").journal("tool")) >= 5)
    crew.cli("kill", "kelly")
    restarted(crew, "kelly", 2)
    crew.turn("kelly")
    until(is_whole)
    crew.cli("restart", "kelly", "--fresh")
    restarted(crew, "kelly", 3)
    crew.cli("down")
    crew.cli("up", "--detach")
    restarted(crew, "kelly", 4)
    crew.turn("kelly")
    until(is_whole)


def test_the_old_totals_of_an_agent_that_has_left_the_config_are_migrated_at_up(crew):
    crew.up({"kelly": fake(), "toby": fake()})
    crew.cli("down")
    shutil.rmtree(crew.state / "spend")
    (crew.state / "agents/toby/memory.json").write_text(json.dumps({"tally": {"usage": {"tokens": 7000}}}))
    del crew.config["agents"]["toby"]
    crew.config["caps"] = {"tokens": 7000}
    crew.save()
    crew.cli("up", "--detach")
    crew.card("cap", saying="The team has reached its cap")
    shutil.rmtree(crew.state / "agents/toby")
    assert tokens_by_agent(crew) == {"toby": 7000}


def test_an_agents_daily_cap_holds_its_mail_and_usage_shows_the_same_spend(crew):
    crew.up({"kelly": fake(caps={"tokens_per_day": 100})})
    crew.turn("kelly")
    crew.card("cap", saying="Kelly has reached the daily cap of 100 tokens")
    assert crew.state_of(crew.send("kelly", "Tomorrow.")) == "held"
    until(lambda: crew.json("usage")["total"]["tokens"] == crew.row("kelly")["usage"]["tokens"] > 0)


def test_responses_past_a_cap_that_has_lifted_do_not_pause_the_agent_at_the_next(crew):
    def reload_with(tokens):
        crew.config["caps"] = {"tokens_per_day": tokens}
        crew.save()
        crew.cli("reload")

    crew.up({"kelly": fake()}, caps={"tokens_per_day": 100})
    crew.order("kelly", "turn run:true run:false")
    crew.reaches("kelly", activity="paused")
    reload_with(10**6)
    crew.reaches("kelly", activity="idle")
    until(lambda: tokens_by_agent(crew) == {"kelly": 3000})
    reload_with(100)
    crew.reaches("kelly", activity="limited")
