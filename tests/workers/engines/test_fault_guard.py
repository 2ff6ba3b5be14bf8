"""Whatever engine code raises or returns, the worker lives and the owner can see why."""

import json
import os
import subprocess
import sys
from pathlib import Path

import psutil
import pytest
from msgspec import ValidationError

from inview.config.team import Agent
from inview.workers.engines import all_engines
from inview.workers.engines.common.programs import run_helper
from inview.workers.engines.decoding import Payload, decode
from inview.workers.engines.facts import Setup, Spent
from inview.workers.engines.fake import ContractDialect, Fake, FakeLauncher
from inview.workers.engines.fault_guard import EngineError, GuardedEngine, describe_error
from inview.workers.guards.prices import cost_of
from support.crew import alive, fake, plain, until

# The fork server loads this at its start, which breaks one method of inview's code for the fake engine.
SABOTAGE = """
import sys
if "inview.workers" in sys.orig_argv:
    import time
    from inview.workers.engines import fake
    from inview.workers.state import life_cycle

    SECRET = "hunter2"

    def broken(*_):
        raise KeyError(SECRET)

    {change}
"""


def sabotage(crew, change):
    (folder := crew.folder.parent / "sabotage").mkdir()
    (folder / "sitecustomize.py").write_text(SABOTAGE.format(change=change))
    crew.env["PYTHONPATH"] = str(folder)


def setup_in(folder):
    agent = Agent(name="kelly", command=("x",), cwd=str(folder))
    return Setup(agent=agent, env={"HOME": str(folder)}, private=folder, mail_folder=folder, hook=())


@pytest.mark.parametrize(
    ("method", "job"),
    [
        ("ContractDialect.on_hook", "follow a hook"),
        ("ContractDialect.carries", "tell what fits in a reply"),
        ("FakeLauncher.resume_command", "word a resume command"),
        ("FakeLauncher.scratch_paths", "find the engine's scratch folders"),
        ("FakeTranscriptReader.find", "find the engine's transcript"),
        ("FakeTranscriptReader.read", "read a record in the engine's transcript"),
    ],
)
def test_an_exception_in_engine_code_is_shown_and_the_agent_works_on(crew, method, job):
    sabotage(crew, f"fake.{method} = broken")
    crew.up({"kelly": fake()})
    worker = crew.client.pid("kelly")
    for text in ("One.", "Two."):
        crew.delivered(crew.send("kelly", text))
    (fault,) = until(lambda: crew.row("kelly")["faults"])
    assert fault.startswith(f"inview could not {job}: KeyError at ")
    shown = crew.cli("why", "kelly") + crew.cli("logs", "kelly")
    assert fault in " ".join(shown.split())
    assert "hunter2" not in shown
    assert until(lambda: crew.history("fault")) == [fault]
    crew.card("degraded", saying=fault)
    assert crew.client.pid("kelly") == worker


def test_a_pre_tool_hook_that_names_no_tool_is_a_fault(crew):
    crew.up({"kelly": fake()})
    crew.order("kelly", "hook PreToolUse")
    assert "named no tool" in until(lambda: crew.row("kelly")["faults"])[0]


def test_nothing_is_typed_into_a_screen_that_cannot_be_read(crew):
    sabotage(crew, "fake.FakeScreenReader.read = broken")
    crew.up({"kelly": fake()})
    crew.send("kelly", "Waiting.")
    until(lambda: crew.row("kelly")["mail_wait"] == "inview cannot tell that it is idle")
    assert "read the engine's screen" in crew.row("kelly")["faults"][0]
    assert not crew.desk("kelly").journal("prompt")


def test_mail_is_not_delivered_by_a_reply_that_could_not_be_worded(crew):
    sabotage(crew, "fake.ContractDialect.context_reply = broken")
    crew.up({"kelly": fake()})
    number = crew.send("kelly", "Never shown.")
    until(lambda: crew.desk("kelly").journal("end"))
    assert "word a reply" in until(lambda: crew.row("kelly")["faults"])[0]
    assert crew.state_of(number) == "queued"


@pytest.mark.parametrize(
    ("change", "said"),
    [
        ("fake.Fake.__init__ = broken", "Its worker failed: KeyError at"),
        ("fake.FakeLauncher.launch = broken", "It could not be started: KeyError at"),
        (
            "life_cycle.PREPARE_TIMEOUT = 0.3; fake.FakeLauncher.launch = lambda *_: time.sleep(600)",
            "Its launch was still not ready after 0.3 s.",
        ),
    ],
    ids=["constructor", "launch", "hang"],
)
def test_an_engine_that_cannot_be_launched_gets_a_card_and_its_teammates_are_untouched(crew, change, said):
    sabotage(crew, change)
    crew.write({"kelly": fake(), "oscar": plain()})
    crew.cli("up", "--detach")
    card = crew.card("crash_loop", saying=said)
    assert "hunter2" not in card["text"]
    crew.delivered(crew.send("oscar", "Still here."))
    assert len(crew.desk("oscar").journal("start")) == 1
    assert not crew.row("oscar")["faults"]


def test_a_worker_answers_while_its_launch_is_prepared_and_stopping_it_ends_the_helper(crew):
    helper = f"['sh', '-c', 'echo $$ > {crew.folder}/new; mv {crew.folder}/new {crew.folder}/pid; exec sleep 600']"
    sabotage(
        crew,
        "from inview.workers.engines.common.programs import run_helper; "
        f"fake.FakeLauncher.launch = lambda self, _: run_helper({helper}, self.setup.env, None, 600)",
    )
    crew.write({"kelly": fake()})
    crew.cli("up", "--detach")
    crew.reaches("kelly", sight="starting", activity="unknown", detail="its launch is still being prepared")
    assert crew.inspection("kelly").screen.strip() == ""
    pid = int((crew.folder / "pid").read_text())
    crew.cli("stop", "kelly")
    assert not alive(pid)


def test_a_card_leaves_out_the_line_that_an_engine_quotes_from_its_settings(crew):
    script = "printf 'Error in config.toml:\\n  |\\n3 | key = \"hunter2\\n  |       ^\\nbad string\\n'; exit 1"
    crew.up({"kelly": {"command": ["sh", "-c", script]}})
    assert "Its last words: Error in config.toml: bad string See" in crew.card("crash_loop")["text"]


@pytest.mark.parametrize(
    "change",
    [{"at": 1e300}, {"at": float("nan")}, {"at": "noon"}, {"input": 10**400}, {"model": "half \ud83d"}, {"id": None}],
    ids=str,
)
def test_a_record_with_a_value_that_could_not_be_stored_or_priced_is_a_fault(tmp_path, change):
    engine = GuardedEngine(Fake, setup_in(tmp_path))
    record = {"type": "response", "at": 1, "turn": "t", "id": "r", "model": "m", "input": 1, "output": 1}
    assert len(engine.read_line(json.dumps(record).encode(), main=True)) == 2
    assert not engine.faults
    with pytest.raises(EngineError):
        engine.read_line(json.dumps(record | change).encode(), main=True)
    assert len(engine.faults) == 1


def test_a_negative_token_count_is_counted_as_none_and_the_rest_is_priced(tmp_path):
    engine = GuardedEngine(Fake, setup_in(tmp_path))
    (spent,) = engine.checked_usage(Spent(1, "r", "claude-sonnet-4-5", -5, 1_000_000))
    assert (spent.input, cost_of(spent, {}), engine.faults) == (0, 15, ())
    assert engine.checked_usage(Spent(1, "r", "m", 2**64, 1)) == []
    assert "out of range" in engine.faults[0]


def test_a_record_that_ends_a_worker_is_not_read_again_by_the_next(crew):
    sabotage(crew, "from inview.workers.guards import counting; counting.count = broken")
    crew.up({"kelly": fake()})
    first = crew.reaches("kelly", sight="in_sight")["run"]
    crew.desk("kelly").order("hooks off", "turn")
    until(lambda: crew.row("kelly")["run"] != first)
    saved = json.loads(Path(crew.client.paths.agent("kelly", "memory.json")).read_text())
    (transcript,) = Path(crew.client.paths.agent("kelly", "engine")).glob("*.jsonl")
    assert b'"response"' in transcript.read_bytes()[: saved["offsets"][str(transcript)]]


def test_a_reply_or_a_path_that_could_not_be_used_fails_inside_the_guard(tmp_path, monkeypatch):
    engine = GuardedEngine(Fake, setup_in(tmp_path))
    monkeypatch.setattr(ContractDialect, "refusal", lambda *_: {"reason": tmp_path})
    monkeypatch.setattr(FakeLauncher, "scratch_paths", lambda _: [Path("nul\0")])
    assert engine.refusal("No.")["hookSpecificOutput"]["permissionDecision"] == "deny"
    assert (engine.scratch_paths(), len(engine.faults)) == ([], 2)


@pytest.mark.parametrize("name", ["claude", "codex", "gemini", "qwen", "copilot", "opencode"])
def test_a_real_engines_pre_tool_event_that_names_no_tool_cannot_be_read(tmp_path, name):
    engine = GuardedEngine(all_engines()[name], setup_in(tmp_path))
    event = engine.mcp_rule.event
    with pytest.raises(EngineError):
        engine.parse(json.dumps({"hook_event_name": event, "renamed_tool": "Write"}).encode(), event)


NO_IO = """
import os, pathlib, sys
from inview.workers.engines import all_engines
from inview.config.team import Agent
from inview.workers.engines.facts import Setup, Spent

kinds, here, touched = all_engines().values(), pathlib.Path(sys.argv[1]), []
agent = Agent(name="kelly", command=("x",), cwd=str(here))
setup = Setup(agent=agent, env={"HOME": str(here)}, private=here, mail_folder=here, hook=())
events = ("open", "os.listdir", "os.scandir", "os.mkdir", "subprocess.Popen", "sqlite3.connect")
sys.addaudithook(lambda event, args: touched.append((event, args[0])) if event in events else None)
for kind in kinds:
    kind.launcher_type.hook_paths(setup)
for name in ("stat", "lstat"):
    real = getattr(os, name)
    setattr(os, name, lambda path, *rest, real=real, **more: touched.append(path) or real(path, *rest, **more))
for kind in kinds:
    kind(setup)
print(len(kinds), touched)
"""


def test_no_engine_touches_a_file_when_it_is_built_or_opens_one_for_a_teammate(tmp_path):
    said = subprocess.run([sys.executable, "-P", "-c", NO_IO, tmp_path], capture_output=True, text=True)
    assert said.stdout == f"{len(all_engines())} []\n", said.stderr


def test_an_error_never_quotes_the_bytes_that_could_not_be_decoded():
    with pytest.raises(UnicodeDecodeError) as raised:
        b'{"key": "hunter2"} // caf\xe9'.decode()
    assert describe_error(raised.value) == "some text is not valid UTF-8"


def test_a_helper_that_hangs_is_ended_with_its_children(tmp_path):
    script = f"sleep 600 & echo $! > {tmp_path}/pid; wait"
    with pytest.raises(TimeoutError, match="sh did not answer within 2 s"):
        run_helper(["sh", "-c", script], dict(os.environ), None, timeout=2)
    until(lambda: not alive(int(Path(tmp_path, "pid").read_text())))
    assert not [child for child in psutil.Process().children() if script in child.cmdline()]


class Inner(Payload, frozen=True):
    needed: int
    extra: str = "default"


class Outer(Payload, frozen=True):
    essential = frozenset({"checked"})

    inner: Inner | None = None
    checked: str = ""
    label: str = "default"


@pytest.mark.parametrize(
    ("raw", "expected", "left_out"),
    [
        ({"label": "x", "new_field": [1]}, Outer(label="x"), []),
        ({"label": None, "checked": None}, Outer(), []),
        ({"label": 7, "checked": "x"}, Outer(checked="x"), ["label"]),
        ({"inner": {"needed": 1, "extra": []}}, Outer(Inner(1)), ["extra"]),
        ({"inner": {"renamed": 1}}, Outer(), ["inner"]),
    ],
)
def test_a_field_that_has_changed_shape_is_left_out_and_reported(raw, expected, left_out):
    reports = []
    assert decode(raw, Outer, reports.append) == expected
    assert [report.split("`")[1] for report in reports] == left_out


@pytest.mark.parametrize(("raw", "kind"), [({"checked": 7}, Outer), ({"needed": None}, Inner), ([], Outer)])
def test_a_needed_or_essential_field_is_never_left_out(raw, kind):
    with pytest.raises(ValidationError):
        decode(raw, kind, print)
