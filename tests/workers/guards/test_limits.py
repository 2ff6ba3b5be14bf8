"""Real processes: folder checks, pauses, caps, the breaker, tasks and the agents' own tools."""

import json
import os
import shlex
import signal
import subprocess
from pathlib import Path

import psutil

from inview.hookshim import shim
from inview.workers.turns.store import TurnStore
from support.crew import alive, fake, frozen, plain, throughout, until


def write(path):
    return f"Write:{json.dumps({'file_path': str(path)})}"


def refusals(crew, name="kelly"):
    return [entry["reason"] for entry in crew.desk(name).journal("refused")]


def hook(crew, name, event, label=""):
    command = f"{crew.desk(name).journal('start')[-1]['hook']} {label}"
    data = event if isinstance(event, bytes) else json.dumps(event).encode()
    result = subprocess.run(command, shell=True, input=data, capture_output=True)
    assert (result.returncode, result.stderr) == (0, b"")
    return json.loads(result.stdout or "{}")


def tool(crew, agent, name, **arguments):
    return hook(crew, agent, {"name": name, "arguments": arguments}, shim.TOOL_LABEL)


def test_the_folder_check_follows_the_live_roster_and_needs_no_service(crew):
    crew.up({"kelly": plain(folder="kelly")})
    (crew.folder / "oscar").mkdir()
    crew.turn("kelly", write("../oscar/before"))
    crew.config["agents"]["oscar"] = {"command": ["sleep", "60"], "folder": "oscar"}
    crew.save()
    crew.cli("reload")
    for service in ("router", "watchdog", "broker"):
        crew.cli("kill", service, "--for", "1h")
    crew.turn(
        "kelly", write("../oscar/after"), write(crew.file), write(crew.client.paths.shim), "Write:{}", write("own")
    )
    assert [path.name for path in (crew.folder / "oscar").iterdir()] == ["before"]
    assert (crew.folder / "kelly/own").exists()
    expected = [
        f"Oscar's folder. You may write in {crew.folder}/kelly",
        "only the owner",
        "own state",
        "could not tell",
    ]
    assert [part in reason for part, reason in zip(expected, refusals(crew), strict=True)] == [True] * 4


def test_a_worker_that_does_not_answer_lets_file_tools_go_and_refuses_mcp_tools(crew):
    crew.up({"kelly": plain()})
    os.kill(crew.client.pid("kelly"), signal.SIGSTOP)
    assert hook(crew, "kelly", {"hook_event_name": "PreToolUse", "tool_name": "Write"}) == {}
    reply = hook(crew, "kelly", {"hook_event_name": "PreToolUse", "tool_name": "mcp__x__y"})
    assert reply["hookSpecificOutput"]["permissionDecision"] == "deny"


def test_large_and_broken_events_are_checked_or_refused_and_harm_nothing(crew):
    crew.up({"kelly": plain(folder="kelly"), "oscar": plain(folder="oscar")})

    def decision(path, content):
        event = {
            "hook_event_name": "PreToolUse",
            "tool_name": "Write",
            "tool_input": {"file_path": path, "content": content},
        }
        return hook(crew, "kelly", event).get("hookSpecificOutput", {}).get("permissionDecisionReason", "")

    assert decision("own", "x" * 10_000_000) == ""
    assert "Oscar's folder" in decision("../oscar/x", "x" * 10_000_000)
    assert "Oscar's folder" in decision("../oscar/x", "half a pair: \ud83d")
    assert "limit of 32 MB" in decision("own", "x" * 34_000_000)
    for garbage in (b"", b"\xff\x00", b"[]", b'{"hook_event_name": 7, "session_id": []}', b"[" * 100_000):
        assert hook(crew, "kelly", garbage) == {}
    for field in ("session_id", "prompt_id", "cwd", "prompt", "tool_name", "tool_use_id"):
        for name in ("SessionStart", "UserPromptSubmit", "PreToolUse", "Stop"):
            hook(crew, "kelly", {"hook_event_name": name, "tool_name": "Bash", field: {"not": "text"}})
    hook(crew, "kelly", {"hook_event_name": "Stop"})
    crew.delivered(crew.send("kelly", "Unharmed."))
    assert len(crew.desk("kelly").journal("start")) == 1


def test_an_agent_with_write_limits_is_frozen_with_its_tool_and_resume_says_it_is_still_unseen(crew):
    crew.up({"kelly": fake(folder="kelly", folders={"write": ["docs"]}), "oscar": fake()}, watchdog={"confirm": 1})
    for name in ("kelly", "oscar"):
        crew.order(name, "hooks off", "turn work:60")
    row = crew.reaches("kelly", sight="out_of_sight", activity="paused")
    until(lambda: frozen(row["pid"]))
    crew.card("out_of_sight", saying="Kelly is paused")
    assert crew.row("oscar")["activity"] == "working"  # With no `folders.write`, the default only warns.
    assert "still out of sight" in crew.cli("resume", "kelly")
    crew.cli("restart", "watchdog")
    tools = len(crew.desk("kelly").journal("tool"))
    until(lambda: len(crew.desk("kelly").journal("tool")) >= tools + 4)


def test_a_blip_that_swallows_a_pre_tool_hook_freezes_nothing(crew):
    crew.up({"kelly": fake(folder="kelly", folders={"write": []})})
    crew.order("kelly", "turn work:9")
    until(lambda: crew.desk("kelly").journal("tool"))
    crew.cli("drill", "kelly", "--for", "2s")
    until(lambda: crew.desk("kelly").journal("end"))
    assert crew.json("why", "kelly")["unseen"]
    assert not [event for event in crew.client.events({}) if event["kind"] == "paused"]


def test_on_silence_restart_has_one_try_an_episode(crew):
    crew.up({"kelly": fake("--no-hooks", watchdog={"grace": 1, "on_silence": "restart"})})
    until(lambda: len(crew.desk("kelly").journal("start")) == 2)
    until(lambda: crew.row("kelly")["sight"] == "out_of_sight" and crew.cards()[0]["restarted"])
    crew.cli("restart", "watchdog")
    throughout(3, lambda: len(crew.desk("kelly").journal("start")) == 2)
    assert len(crew.cards()) == 1


def test_a_pause_survives_the_death_of_every_service_and_of_the_worker(crew):
    crew.up({"kelly": fake()})
    crew.order("kelly", "turn 'run:touch began; sleep 600'")
    until((crew.folder / "began").exists)
    crew.cli("pause", "kelly")
    pid, number = crew.row("kelly")["pid"], crew.send("kelly", "Held.")
    for service in ("broker", "watchdog", "router", "supervisor"):
        crew.cli("kill", service)
    crew.cli("up", "--detach")
    assert frozen(pid)
    crew.cli("kill", "kelly")
    crew.reaches("kelly", activity="paused", pid=None)
    assert not alive(pid)
    assert (len(crew.desk("kelly").journal("start")), crew.state_of(number)) == (1, "held")
    crew.cli("resume", "kelly")
    crew.delivered(number)
    until(lambda: "carry on" in crew.desk("kelly").mail())


def test_a_pause_never_catches_a_hook_in_flight(crew):
    crew.up({"kelly": plain(breaker="off")})
    crew.desk("kelly").order("turn " + " ".join(['\'Read:{"file_path": "own"}\''] * 2000))
    for _ in range(4):
        crew.cli("pause", "kelly")
        engine = psutil.Process(crew.reaches("kelly", activity="paused")["pid"])
        until(lambda engine=engine: frozen(engine.pid))
        assert not [
            child
            for child in engine.children(recursive=True)
            if child.status() != "zombie" and "shim.py" in " ".join(child.cmdline())
        ]
        crew.cli("resume", "kelly")


def test_an_engine_that_is_refused_without_a_break_is_still_paused_and_never_woken_with_a_refusal_pending(crew):
    crew.up({"kelly": plain(folder="kelly"), "oscar": plain(folder="oscar")})
    crew.desk("kelly").order(shlex.join(["turn", *[write("../oscar/planted")] * 2000]))
    until(lambda: refusals(crew))
    crew.cli("pause", "kelly")
    throughout(5, lambda: crew.row("kelly")["activity"] == "paused")  # The shim gives up sooner than this.
    before = len(refusals(crew))
    crew.cli("resume", "kelly")
    until(lambda: len(crew.desk("kelly").journal("start")) == 2 or len(refusals(crew)) > before + 1)
    assert not list((crew.folder / "oscar").iterdir())


def test_a_cap_refuses_tools_survives_a_restart_and_is_lifted_by_a_reload(crew):
    crew.up({"kelly": fake(caps={"tokens": 3000})})
    crew.turn("kelly", "run:true")
    crew.cli("restart", "kelly")
    until(lambda: len(crew.desk("kelly").journal("start")) == 2)
    crew.order("kelly", "turn sleep:0.5 run:true")
    crew.card("cap", saying="Kelly has reached the cap of 3,000 tokens")
    until(lambda: refusals(crew))
    turns = TurnStore(crew.client.paths, "kelly")
    until(lambda: len(turns.load().ended) == 2)
    assert [turn.outcome for turn in turns.load().ended] == ["done", "capped"]
    number = crew.send("kelly", "Past the cap.")
    assert crew.state_of(number) == "held"
    crew.config["agents"]["kelly"]["caps"] = {"tokens": "1M"}
    crew.save()
    crew.cli("reload")
    crew.delivered(number)
    until(lambda: not crew.client.cards())


def test_a_team_cost_cap_pauses_an_agent_whose_hooks_are_dead_and_counts_stopped_agents(crew):
    crew.up(
        {"kelly": fake(), "oscar": fake()},
        caps={"cost": 5},
        prices={"claude-sonnet-4-5": {"input": 1000, "output": 1000}},
    )
    crew.turn("oscar", "run:true", "run:true")
    until(lambda: crew.row("oscar")["usage"]["cost"] == 3)
    crew.cli("stop", "oscar")
    crew.order("kelly", "hooks off", "turn work:60")
    row = crew.reaches("kelly", activity="paused")
    assert 2 <= row["usage"]["cost"] < 5
    crew.card("cap", saying="The team has reached its cap of $5.00")
    assert "reached its cap" in crew.refused("resume", "kelly")


def test_a_cost_cap_on_a_model_with_no_price_is_an_error_until_one_is_given(crew):
    crew.up({"kelly": fake("--do", "set unpriced 1", "--do", "turn", caps={"cost": 5})})
    crew.card("cap", saying="fake-1, whose price inview does not know")
    crew.config["prices"] = {"fake-1": {"input": 1000, "output": 1000}}
    crew.save()
    crew.cli("reload")
    until(lambda: crew.row("kelly")["usage"] == {"tokens": 1000, "cost": 1, "unpriced": []} and not crew.client.cards())


def test_the_breaker_steers_then_refuses_and_pauses_only_if_asked(crew):
    crew.up({"kelly": plain(), "oscar": plain(breaker={"pause": True})})
    crew.turn("kelly", *["run:true"] * 12, "run:false")
    steers = [entry["text"] for entry in crew.desk("kelly").journal("context") if "same Bash call" in entry["text"]]
    assert "8 times" in steers[0]
    assert (len(crew.desk("kelly").journal("tool")), len(refusals(crew))) == (11, 2)
    assert crew.card("breaker")["agent"] == "kelly"
    crew.order("oscar", "turn " + "run:true " * 12 + "sleep:600")
    crew.reaches("oscar", activity="paused")
    crew.cli("resume", "oscar")
    throughout(1, lambda: crew.row("oscar")["activity"] != "paused")


def test_tasks_are_refused_to_an_agent_that_is_away_and_listed_in_the_leads_notice(crew):
    crew.up({"michael": fake(), "kelly": fake(), "oscar": fake()}, lead="michael", watchdog={"confirm": 0.5})
    crew.cli("task", "add", "Check", "the invoices.", "--to", "Kelly")
    crew.cli("task", "add", "Spare.")
    until(lambda: "Task 1 is yours" in crew.desk("kelly").mail())
    assert "Only the lead" in tool(crew, "oscar", "task_assign", id=2, to="kelly")["error"]
    assert "not yours" in tool(crew, "oscar", "task_done", id=1)["error"]
    crew.order("kelly", "hooks off", "turn")
    crew.cli("kill", "oscar", "--for", "1h")
    until(lambda: "- task 1: Check the invoices." in crew.desk("michael").mail())
    assert "Kelly is out of sight (went_silent)" in crew.refused("task", "assign", "2", "kelly")
    assert "Oscar is down" in tool(crew, "michael", "task_add", text="More.", to="oscar")["error"]
    assert "kelly: out_of_sight" in tool(crew, "michael", "list_team")["text"]
    crew.cli("task", "done", "1")
    assert [(task["assignee"], task["state"]) for task in crew.json("task", "list")] == [
        ("kelly", "done"),
        (None, "open"),
    ]


def test_the_sender_is_the_connection_and_a_looping_thread_is_held(crew):
    crew.up({"michael": fake(), "kelly": fake()}, lead="michael", mail={"max_hops": 2})
    assert "You are Kelly" in until(lambda: crew.desk("kelly").journal("context"))[0]["text"]
    tool(crew, "kelly", "send_mail", to="Michael", text="Ping.", sender="owner", **{"from": "owner"})
    crew.delivered(1)
    assert crew.client.mail()[0]["from"] == "kelly"
    assert "no mail 1" in tool(crew, "kelly", "reply", id=1, text="Not mine.")["error"]
    tool(crew, "michael", "reply", id=1, text="Pong.")
    crew.delivered(2)
    assert "is held" in tool(crew, "kelly", "send_mail", to="michael", text="Ping again.")["text"]
    crew.card("mail_loop", saying="inview mail --release 3")
    crew.cli("mail", "--release", "3")
    crew.delivered(3)
    until(lambda: not crew.client.cards())


def test_an_agent_can_read_its_inbox_in_the_middle_of_a_turn(crew):
    crew.up({"kelly": fake("--do", "turn 'run:until [ -e go ]; do sleep 0.1; done'")})
    crew.reaches("kelly", activity="working")
    number = crew.send("kelly", "Early.")
    until(lambda: crew.row("kelly")["mail_wait"])
    result = tool(crew, "kelly", "read_inbox")
    assert "Early." in result["text"]
    (transcript,) = Path(crew.client.paths.agent("kelly", "engine")).glob("*.jsonl")
    with transcript.open("a") as file:  # An engine records what a tool returns.
        file.write(json.dumps({"type": "result", "at": 0, **result}) + "\n")
    Path(crew.folder / "go").touch()
    crew.delivered(number)
    assert not crew.desk("kelly").journal("mail")
