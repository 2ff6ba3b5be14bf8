"""Real processes: engines that know nothing but the `$INVIEW_HOOK` contract, and send as little as it allows."""

import sys

from inview.config.team import Agent
from inview.workers.engines.facts import Event, Hook, ScreenState
from inview.workers.sight.activity import STALLED, ActivityTracker
from support.crew import INVIEW, fake, throughout, until

PRELUDE = """
import json, os, subprocess, sys

def hook(name, options={}, **fields):
    if os.path.exists("dead"):
        return ""
    event = json.dumps({"hook_event_name": name, **fields})
    command = os.environ["INVIEW_HOOK"]
    reply = subprocess.run(command, shell=True, input=event, capture_output=True, text=True, **options)
    reply = json.loads(reply.stdout or "{}")
    return reply.get("reason") or reply.get("hookSpecificOutput", {}).get("additionalContext", "")

def model(text):
    open("got", "a").write(text + "\\n")

hook("SessionStart")
"""
LINE_MODE = """
for line in sys.stdin:
    model(hook("UserPromptSubmit", prompt=line))
    while reason := hook("Stop"):
        model(reason)
"""


def start(crew, body, others=None, **config):
    (crew.folder / "engine.py").write_text(PRELUDE + body)
    (crew.folder / "got").touch()
    crew.up({"kelly": {"command": [sys.executable, "engine.py"], "bridge": "hooks"}} | (others or {}), **config)
    crew.reaches("kelly", sight="in_sight")
    return (crew.folder / "got").read_text


def test_an_engine_that_feeds_mail_back_to_itself_as_a_prompt_gets_it_once(crew):
    got = start(
        crew,
        """
for line in sys.stdin:
    while reason := hook("Stop"):
        hook("UserPromptSubmit", prompt=reason)
        model(reason)
""",
    )
    for number in range(8):  # more than may continue one turn
        crew.delivered(crew.send("kelly", f"Letter {number}."))
    assert [got().count(f"Letter {number}.") for number in range(8)] == [1] * 8


def test_a_quiet_engine_whose_hooks_have_died_is_flagged_by_its_unanswered_wake_line(crew):
    got = start(crew, LINE_MODE, watchdog={"silence": 2})
    (crew.folder / "dead").touch()
    number = crew.send("kelly", "Unanswered.")
    crew.reaches("kelly", reason="went_silent")
    (crew.folder / "dead").unlink()
    crew.keyboard("kelly").press(b"hello\r")
    crew.delivered(number)
    assert got().count("Unanswered.") == 1


def test_bare_tool_events_and_numeric_ids_raise_no_card(crew):
    body = """
for number in range(12):
    hook("PreToolUse", session_id=7, tool_name="Bash", **({"tool_input": {"command": "ls"}} if number == 0 else {}))
    hook("PostToolUse", session_id=7, tool_name="Bash")
model("finished")
input()
"""
    got = start(crew, body, watchdog={"confirm": 0.3})
    until(lambda: "finished" in got())
    throughout(1, lambda: not crew.cards())
    assert crew.inspection("kelly").evidence.tool_hooks == 12


def test_a_nested_engine_with_no_session_id_takes_no_mail(crew):
    body = """
hook("PreToolUse", tool_name="Bash")
input()
model("nested: " + hook("Stop", {"start_new_session": True}))
model("own: " + hook("Stop"))
input()
"""
    got = start(crew, body)
    crew.reaches("kelly", activity="working")
    crew.send("kelly", "For the parent.")
    until(lambda: crew.row("kelly")["mail_wait"])
    crew.keyboard("kelly").press(b"\r")
    until(lambda: "For the parent." in got())
    assert got().startswith("nested: \nown: [inview mail 1")


def test_events_that_cannot_be_read_are_named_as_the_cause(crew):
    script = 'echo started; echo "not JSON" | sh -c "$INVIEW_HOOK"; exec sleep 60'
    crew.up({"kelly": {"command": ["sh", "-c", script], "bridge": "hooks"}}, watchdog={"grace": 1})
    crew.card("out_of_sight", saying="Its hooks arrive, but inview cannot read them")


def test_with_no_screen_rules_a_turn_that_has_long_been_quiet_has_ended():
    activity = ActivityTracker(Agent(name="kelly", command=("x",), cwd="/", bridge="hooks"), reads_screen=False)
    for event, ends in ((Event.BEFORE_TOOL, False), (Event.AFTER_TOOL, True)):
        activity.on_hook(Hook(event=event, name=""), 0)
        assert [activity.on_screen(ScreenState(), now) for now in (STALLED - 1, STALLED)] == [False, ends]
    assert activity.current(STALLED) == "idle"


def test_a_refused_task_does_not_disturb_a_router_with_stuck_mail(crew):
    crew.up({"kelly": fake("--no-hooks", watchdog={"grace": 0.5})}, mail={"forward_after": 0})
    crew.reaches("kelly", sight="out_of_sight")
    router = crew.client.pid("router")
    assert "the team has no lead" in crew.cli("send", "kelly", "Stuck.")
    assert "no new work" in crew.refused("task", "add", "More.", "--to", "kelly")
    crew.cli("send", "kelly", "Stuck too.")
    assert crew.client.pid("router") == router


def test_an_agent_cannot_start_its_own_teams_supervisor(crew):
    script = f"read line; {INVIEW} up --detach 2> said; exec sleep 60"
    crew.up({"kelly": {"command": ["sh", "-c", script]}})
    crew.cli("kill", "supervisor")
    crew.keyboard("kelly").press(b"\r")
    until(lambda: (said := crew.folder / "said").exists() and "an agent's shell" in said.read_text())
    assert not crew.client.pid("supervisor")


def test_an_oversize_event_that_names_itself_last_is_refused(crew):
    body = """
event = {"tool_name": "Write", "tool_input": {"content": "a" * (32 << 20)}, "hook_event_name": "PreToolUse"}
model(subprocess.check_output(os.environ["INVIEW_HOOK"], shell=True, input=json.dumps(event), text=True))
input()
"""
    assert "larger than the limit" in until(start(crew, body))
