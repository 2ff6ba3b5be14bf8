"""Real processes: killing, hanging, stopping and adopting them."""

import contextlib
import os
import signal
import stat
from pathlib import Path

import psutil
import pytest

from inview.supervisor.bus import LEASE
from support.crew import alive, fake, plain, throughout, until


def all_pids(crew):
    status = crew.client.status()
    roots = [psutil.Process(pid) for service in status["services"] if (pid := service["pid"])]
    roots += [psutil.Process(row["worker_pid"]) for row in status["agents"] if row["worker_pid"]]
    return {process.pid for root in roots for process in (root, *root.children(recursive=True))}


def test_a_killed_worker_leaves_no_orphan_and_the_agent_comes_back_and_carries_on(crew):
    crew.up({"kelly": fake()})
    crew.order("kelly", "daemon", "turn 'run:echo $$ > tool.new; mv tool.new tool.pid; exec sleep 600'")
    until((crew.folder / "tool.pid").exists)
    row = crew.reaches("kelly", activity="working")
    conversation = crew.inspection("kelly").conversation
    doomed = [row["pid"], int((crew.folder / "tool.pid").read_text()), crew.desk("kelly").journal("daemon")[0]["pid"]]
    throughout(1.2, lambda: all(map(alive, doomed)))  # The daemon has no marker, so the census must have seen it.
    os.kill(row["worker_pid"], signal.SIGKILL)
    until(lambda: "carry on" in crew.desk("kelly").mail())
    assert not any(map(alive, doomed))
    assert crew.inspection("kelly").conversation == conversation
    assert not crew.cards()


def test_under_kill_for_the_agent_is_down_its_mail_is_held_and_the_lead_is_told(crew):
    crew.up({"michael": plain(), "kelly": plain()}, lead="michael", watchdog={"confirm": 0.5})
    crew.cli("kill", "kelly", "--for", "1h")
    assert crew.row("kelly").items() >= {"sight": "down", "pid": None, "worker_pid": None}.items()
    number = crew.send("kelly", "For later.")
    assert crew.state_of(number) == "held"
    until(lambda: "Kelly is down" in crew.desk("michael").mail())
    crew.cli("start", "kelly")
    crew.delivered(number)
    crew.cli("kill", "kelly", "--for", "1s")
    crew.reaches("kelly", sight="in_sight")


def test_an_agent_that_the_owner_quits_or_stops_stays_stopped_and_holds_mail(crew):
    crew.up({"kelly": plain(), "oscar": plain()}, mail={"forward_after": 0})
    crew.order("kelly", "say 'Last words.'")
    crew.reaches("kelly", sight="in_sight")
    crew.keyboard("kelly").press(b"/exit\r")
    crew.cli("stop", "oscar")
    crew.reaches("kelly", sight="stopped")
    numbers = [crew.send(name, "For later.") for name in ("kelly", "oscar")]
    crew.cli("kill", "supervisor")
    crew.cli("up", "--detach")
    throughout(1.5, lambda: [row["sight"] for row in crew.client.status()["agents"]] == ["stopped"] * 2)
    assert [crew.state_of(number) for number in numbers] == ["held"] * 2
    assert "Last words." in crew.cli("logs", "kelly")
    assert not [card for card in crew.cards() if card["agent"]]
    crew.cli("start", "kelly")
    crew.delivered(numbers[0])


def test_an_exit_with_status_0_that_nobody_asked_for_is_a_failure_though_the_owner_typed_the_prompt(crew):
    crew.up({"kelly": fake()})
    crew.order("kelly", "set think 600")
    crew.reaches("kelly", sight="in_sight")
    crew.keyboard("kelly").press(b"Audit it.\r")
    until(lambda: crew.desk("kelly").journal("prompt"))
    crew.desk("kelly").order("exit 0")
    until(lambda: "carry on" in crew.desk("kelly").mail())
    assert "nobody had asked it to stop" in until(lambda: crew.history("ended"))[0]
    assert "stopped" not in crew.history("sight")


def test_a_plain_command_that_finishes_gets_a_card_and_does_not_do_its_job_twice(crew):
    crew.up({"job": {"command": ["sh", "-c", "echo x >> runs; echo Done."]}, "kelly": plain()})
    crew.card("down", saying="exited with status 0, though nobody had asked it to stop. Its last words: Done.")
    crew.cli("kill", "supervisor")
    crew.cli("up", "--detach")
    throughout(1, lambda: (crew.folder / "runs").read_text() == "x\n")
    crew.cli("restart", "job")
    until(lambda: (crew.folder / "runs").read_text() == "x\nx\n")


def test_a_crash_loop_ends_with_a_card_that_quotes_the_engine(crew):
    crew.up(
        {"broken": {"command": ["sh", "-c", "echo x >> starts; [ -e mended ] && exec sleep 60; echo No key.; exit 3"]}}
    )
    crew.card("crash_loop", saying="exited with status 3. Its last words: No key.")
    assert crew.row("broken")["sight"] == "down"
    assert len((crew.folder / "starts").read_text().split()) == 5
    (crew.folder / "mended").touch()
    crew.cli("restart", "broken")
    until(lambda: not crew.client.cards())


@pytest.mark.parametrize("service", ["broker", "watchdog", "router"])
def test_a_killed_service_loses_no_mail_and_raises_no_card(crew, service):
    crew.up({"kelly": fake(), "oscar": plain()})
    engines = [row["pid"] for row in crew.client.status()["agents"]]
    numbers = []
    for round_ in range(3):
        numbers += [crew.send("kelly", f"Letter {round_}.{letter}") for letter in range(4)]
        os.kill(until(lambda: crew.client.pid(service)), signal.SIGKILL)
        numbers.append(crew.send("kelly", f"Letter {round_}.4"))
    for number in numbers:
        crew.delivered(number)
    bodies = [line for line in crew.desk("kelly").mail().splitlines() if line.startswith("Letter")]
    assert bodies == [f"Letter {round_}.{letter}" for round_ in range(3) for letter in range(5)]
    assert [row["pid"] for row in crew.client.status()["agents"]] == engines
    assert not crew.cards()


@pytest.mark.parametrize("service", ["broker", "watchdog"])
def test_a_long_outage_makes_status_stale_blames_no_agent_and_forgives_no_silence(crew, service):
    crew.up({"kelly": fake(), "oscar": fake()}, watchdog={"confirm": 1})
    crew.reaches("kelly", sight="in_sight")
    crew.cli("kill", service, "--for", "1h")
    crew.order("oscar", "hooks off", "turn")
    until(lambda: crew.client.status()["stale"])
    throughout(LEASE + 1, lambda: "in_sight" not in [row["sight"] for row in crew.client.status()["agents"]])
    assert "STALE" in crew.cli("status")
    if service == "watchdog":
        assert crew.state_of(crew.send("kelly", "Held meanwhile.")) == "held"
    crew.cli("start", service)
    crew.reaches("oscar", sight="out_of_sight")
    crew.delivered(crew.send("kelly", "Afterwards."))
    assert [card["agent"] for card in crew.cards()] == ["oscar"]
    assert not [event for event in crew.client.events({}) if event["text"] == "down"]


def test_a_hung_service_is_replaced_and_a_hung_worker_shows_as_down(crew):
    crew.up({"kelly": fake()})
    router, worker = crew.client.pid("router"), crew.client.pid("kelly")
    for pid in (router, worker):
        os.kill(pid, signal.SIGSTOP)
    crew.reaches("kelly", sight="down")
    os.kill(worker, signal.SIGCONT)
    until(lambda: not alive(router))
    crew.delivered(crew.send("kelly", "Still here."))


def test_the_team_outlives_its_supervisor_and_the_next_up_adopts_it(crew):
    crew.up({"kelly": fake()})
    assert "already running" in crew.refused("up", "--detach")
    row = crew.row("kelly")
    crew.cli("kill", "supervisor")
    crew.card("no_supervisor")
    crew.delivered(crew.send("kelly", "No supervisor."))
    assert "`inview up`" in crew.refused("restart", "kelly")
    crew.cli("up", "--detach")
    until(lambda: not crew.client.cards())
    crew.delivered(crew.send("kelly", "Adopted."))
    assert crew.row("kelly")["pid"] == row["pid"]
    os.kill(row["worker_pid"], signal.SIGKILL)
    until(lambda: len(crew.desk("kelly").journal("start")) == 2)
    assert not alive(row["pid"])


@pytest.mark.parametrize("supervised", [True, False])
def test_down_leaves_no_process_or_socket_and_up_finds_the_mail(crew, supervised):
    stubborn = {"command": ["sh", "-c", "trap '' TERM HUP; while :; do sleep 1; done"]}
    crew.up({"kelly": fake("--do", "daemon"), "oscar": fake(), "stubborn": stubborn})
    crew.cli("pause", "oscar")
    number = crew.send("oscar", "Kept.")
    pids, sockets = all_pids(crew), Path(crew.client.paths.socket("bus")).parent
    assert [stat.S_IMODE(folder.stat().st_mode) for folder in (sockets, crew.state)] == [0o700] * 2
    if not supervised:
        crew.cli("kill", "supervisor")
    crew.cli("down")
    assert not any(map(alive, pids))
    assert not sockets.exists()
    assert {row["sight"] for row in crew.json("status")["agents"]} == {"stopped"}
    crew.cli("up", "--detach")
    assert crew.row("oscar")["activity"] == "paused"
    crew.cli("resume", "oscar")
    crew.delivered(number)


@pytest.mark.parametrize("name", ["kelly", "router"])
def test_five_ends_that_nobody_asked_for_open_a_card_though_each_restart_works(crew, name):
    def kill_five_times(kill):
        for _ in range(5):
            assert not crew.cards()
            kill(pid := crew.client.pid(name))
            until(lambda pid=pid: crew.client.pid(name) not in (None, pid))
            crew.delivered(crew.send("kelly", "It works again."))

    crew.up({"kelly": fake()})
    kill_five_times(lambda _: crew.cli("kill", name))
    kill_five_times(lambda pid: os.kill(pid, signal.SIGKILL))
    assert (
        "was killed" in crew.card("keeps_restarting", saying="has ended 5 times or more without being asked to")["text"]
    )
    crew.cli("restart", name)
    until(lambda: not crew.client.cards())
    assert len(crew.cards()) == 1


def test_giving_up_opens_a_new_card_though_the_one_about_restarts_was_dismissed(crew):
    crew.up({"kelly": {"command": ["sh", "-c", "[ -e broken ] && exit 3; exec sleep 600"]}})
    pid = None
    for _ in range(5):
        pid = until(lambda pid=pid: (new := crew.row("kelly")["pid"]) != pid and new)
        os.kill(pid, signal.SIGKILL)
    crew.cli("dismiss", str(crew.card("keeps_restarting")["id"]))
    pid = until(lambda: (new := crew.row("kelly")["pid"]) != pid and new)
    (crew.folder / "broken").touch()
    with contextlib.suppress(ProcessLookupError):  # It may have seen the file already.
        os.kill(pid, signal.SIGKILL)
    crew.card("crash_loop", saying="has stopped starting it")
