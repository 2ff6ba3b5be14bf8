"""Claude Code: a stand-in for it in a running team."""

import sys

from support.crew import throughout

# Takes one turn through the hooks in its `--settings`. The turn ends when the file `go` appears in its folder.
STAND_IN = """
import json, os, pathlib, subprocess, sys, time
if "--version" in sys.argv:
    time.sleep(float(os.environ.get("VERSION_DELAY", 0)))
    sys.exit(print(os.environ.get("VERSION", "2.1.358")))
hooks = json.loads(pathlib.Path(sys.argv[sys.argv.index("--settings") + 1]).read_text())["hooks"]

def fire(event, **fields):
    payload = json.dumps({"hook_event_name": event, "session_id": "one", **fields})
    command = hooks[event][0]["hooks"][0]["command"]
    return subprocess.run(command, shell=True, input=payload, capture_output=True, text=True).stdout

pathlib.Path("events").write_text(" ".join(hooks))
fire("SessionStart", source="startup")
fire("UserPromptSubmit", prompt_id="1", prompt="Work.")
while not os.path.exists("go"):
    time.sleep(0.05)
while "additionalContext" in (reply := fire("Stop", prompt_id="1", background_tasks=[{"kind": "shell"}])):
    pathlib.Path("reply").write_text(reply)
    print(json.loads(reply)["systemMessage"], flush=True)  # It has no transcript, so this is the mail's receipt.
os.write(1, "\\x1b]7501;state=idle\\x1b\\\\──\\n❯\\xa0\\n──\\x1b[A".encode())  # an empty input box
sys.stdin.read()
"""


def start_stand_in(crew, **env):
    (script := crew.folder / "stand_in.py").write_text(STAND_IN)
    env["HOME"] = str(crew.folder.parent / "home")
    crew.up({"kelly": {"preset": "claude", "command": [sys.executable, str(script)], "folder": "kelly", "env": env}})
    return crew.reaches("kelly", sight="in_sight", activity="working")


def test_a_stop_hook_with_an_odd_field_hands_mail_over_and_the_owner_sees_the_field(crew):
    before, worker = start_stand_in(crew), crew.client.pid("kelly")
    assert not before["faults"]
    number = crew.send("kelly", "For the end of the turn.")
    throughout(1, lambda: crew.state_of(number) != "delivered")
    (crew.folder / "kelly/go").touch()
    crew.delivered(number)
    assert "For the end of the turn." in (crew.folder / "kelly/reply").read_text()
    crew.reaches("kelly", sight="in_sight", activity="idle", pid=before["pid"])
    assert ["`background_tasks`" in fault for fault in crew.row("kelly")["faults"]] == [True]
    assert crew.client.pid("kelly") == worker


def test_an_agent_whose_version_is_slow_starts_with_every_hook(crew):
    assert not start_stand_in(crew, VERSION_DELAY="6")["faults"]
    assert "Interrupt" in (crew.folder / "kelly/events").read_text()
    assert not crew.cards()


def test_an_agent_that_tells_no_version_runs_and_the_owner_sees_what_is_left_out(crew):
    faults = start_stand_in(crew, VERSION="unknown")["faults"]
    assert ["left out the Interrupt hook" in fault for fault in faults] == [True]
