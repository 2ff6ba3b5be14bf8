"""Real processes: what inview cannot rely on is shown, with one card for each engine and version."""

import contextlib
import os
import signal
import time

from support.crew import fake, plain, throughout, until


def test_agents_whose_usage_cannot_be_read_share_one_card_and_only_the_one_with_a_cap_is_stopped(crew):
    unread = ("--do", "rename response")
    crew.up({"kelly": fake(*unread, caps={"tokens": 10**6}), "oscar": fake(*unread)})
    for name in ("kelly", "oscar"):
        crew.turn(name, "run:true")
    lost = ["response_records", "usage_records"]
    crew.reaches("kelly", sight="in_sight", degraded=lost, activity="limited")
    crew.reaches("oscar", sight="in_sight", degraded=lost, activity="idle")
    crew.card("cap", saying="cannot count")
    card = crew.card("degraded", saying="Kelly, Oscar")
    assert "degraded: response_records, usage_records" in crew.cli("status")
    assert "no token counts" in " ".join(crew.cli("why", "oscar").split())

    for name in ("kelly", "oscar"):
        crew.cli("restart", name)
        crew.reaches(name, sight="in_sight", degraded=[])
    throughout(1, lambda: crew.card("degraded")["id"] == card["id"])
    crew.order("oscar", "rename")
    crew.turn("oscar")
    until(lambda: not crew.client.cards())
    assert len(crew.cards("degraded")) == 1


def test_a_dead_stop_hook_is_named_by_why_at_once_and_by_a_card_after_two_turns(crew):
    crew.up({"kelly": fake("--do", "hooks off Stop")})
    crew.turn("kelly")
    until(lambda: "(Stop) hook did not come" in " ".join(crew.cli("why", "kelly").split()))
    assert not crew.cards()
    crew.turn("kelly")
    crew.reaches("kelly", sight="in_sight", degraded=["end_of_turn_hook"])


def test_an_agent_that_the_teams_cap_cannot_count_is_shown(crew):
    crew.up({"kelly": plain(), "oscar": fake()}, caps={"tokens": 10**6})
    crew.card("degraded", saying="cap leaves it out")
    assert [crew.row(name)["degraded"] for name in ("kelly", "oscar")] == [["usage_records"], []]


def test_work_is_seen_and_counted_after_the_clock_is_set_back(crew):
    (site := crew.folder.parent / "site").mkdir()
    (site / "sitecustomize.py").write_text(
        "import os, time\nreal = time.time\n"
        f"time.time = lambda: real() - 3600 * os.path.exists({str(site / 'back')!r})\n"
    )
    crew.env["PYTHONPATH"] = str(site)
    crew.up({"kelly": fake()})
    crew.turn("kelly", "run:true")
    (site / "back").touch()
    crew.delivered(crew.send("kelly", "From the past."))
    crew.order("kelly", "hooks off")
    crew.turn("kelly", "run:true")
    crew.reaches("kelly", sight="out_of_sight", reason="went_silent", degraded=[])
    assert crew.row("kelly")["usage"]["tokens"] == 5000


def test_a_table_from_the_future_is_believed_only_while_it_is_renewed(crew, monkeypatch):
    crew.up({"kelly": fake()})
    watchdog, real = crew.client.pid("watchdog"), time.time
    monkeypatch.setattr(time, "time", lambda: real() - 3600)
    assert not crew.client.status()["stale"]
    os.kill(watchdog, signal.SIGSTOP)
    try:
        assert until(lambda: crew.client.status()["stale"], timeout=5)
    finally:
        with contextlib.suppress(ProcessLookupError):  # The supervisor may have replaced it.
            os.kill(watchdog, signal.SIGCONT)
