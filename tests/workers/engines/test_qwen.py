"""Qwen Code's package against recordings of the real engine, cut down to the fields and rows that matter."""

import io
import json
import os
import re
import subprocess
import sys
import time
from datetime import datetime
from pathlib import Path

import pytest

import support
from inview.config.team import Agent
from inview.workers.engines import qwen
from inview.workers.engines.facts import (
    Access,
    ApiError,
    Call,
    Event,
    Hook,
    Responded,
    ScreenState,
    Setup,
    Spent,
    ToolRan,
)
from inview.workers.engines.fault_guard import EngineError, GuardedEngine
from inview.workers.sight.evidence import EvidenceTracker
from inview.workers.terminal.emulator import Terminal

RECORDINGS = support.RECORDINGS / "qwen"
SCREENS = json.loads((RECORDINGS / "screens.json").read_text())
# Hooks and records in the order of their times: odd calls, subagents, a continued turn, compaction and API errors.
RUN = [json.loads(line) for line in (RECORDINGS / "run.jsonl").read_text().splitlines()]
OLD = "11111111-1111-4111-8111-111111111111"


@pytest.fixture
def make(tmp_path, monkeypatch):
    """A test fails if one of its engines has had a fault, unless that was built with `faulty`."""
    monkeypatch.setattr(qwen.paths, "SYSTEM_FOLDER", tmp_path / "system")
    for name in ("private", "project"):
        (tmp_path / name).mkdir()

    healthy = []

    def make(*args, command=("qwen",), faulty=False, env=None, hook=("shim",), **setup):
        agent = Agent(name="kelly", command=command, cwd=str(tmp_path / "project"), args=args)
        places = {"private": tmp_path / "private", "mail_folder": tmp_path / "mail"}
        env = {"HOME": str(tmp_path), **(env or {})}
        engine = GuardedEngine(qwen.ENGINE, Setup(agent=agent, env=env, hook=hook, **places, **setup))
        if not faulty:
            healthy.append(engine)
        return engine

    yield make
    assert not [fault for engine in healthy for fault in engine.faults]


def write(file, content):
    file.parent.mkdir(parents=True, exist_ok=True)
    file.write_text(content if isinstance(content, str) else json.dumps(content) + "\n")
    return file


def injected(engine):
    return json.loads(Path(engine.launch(None).env["QWEN_CODE_SYSTEM_DEFAULTS_PATH"]).read_text())


def hear(engine, payload):
    hook = engine.on_hook(*engine.parse(json.dumps(payload).encode(), ""))
    assert not engine.faults
    return hook


def read(engine, record, main=True):
    records = engine.read_line(json.dumps(record).encode(), main)
    assert not engine.faults
    return records


def replay(engine, hooks=True):
    for line in RUN:
        if "hook_event_name" not in line:
            yield from read(engine, line)
        elif hooks:
            yield hear(engine, line)


def found(engine, kind, **options):
    return [fact for fact in replay(engine, **options) if isinstance(fact, kind)]


def look(engine, name, titled=True):
    screen, terminal = SCREENS[name], Terminal(lambda _: None)
    column, row = screen["cursor"]
    title = f"\x1b]2;{screen['title']}\x07" if titled else ""
    terminal.feed((title + "\r\n".join(screen["rows"]) + f"\x1b[{row + 1};{column + 1}H").encode())
    return engine.read_screen(terminal)


def test_a_healthy_run_has_no_unmatched_record_at_any_moment(make):
    engine = make()
    evidence = EvidenceTracker(engine.setup.agent)
    for fact in replay(engine):
        if isinstance(fact, Hook):
            evidence.on_hook(fact, 0, 0)
        else:
            evidence.on_record(fact, 0)
        assert not evidence.has_misses, fact
    assert evidence.witness_proven


def test_with_no_hooks_every_typed_turn_and_every_tool_that_ran_still_needs_one(make):
    turns = [response.turn and response.turn[-1] for response in found(make(), Responded, hooks=False)]
    assert turns == ["0", "0", "0", "0", "1", "1", None]  # The last answers a subagent's report.
    tools = [ran.call.name for ran in found(make(), ToolRan, hooks=False)]
    assert tools == [*["read_file"] * 2, "cron_list", "search_file_content", *["agent"] * 2, "run_shell_command"]


def test_only_a_new_prompt_is_a_prompt_and_only_unrecorded_work_is_vouched_for(make):
    hooks = found(make(), Hook)
    assert [hook.prompt for hook in hooks if hook.event is Event.PROMPT] == ["cue5", "cue7", "cue8", "cue9"]
    vouching = [(hook.name, hook.prompt[:4]) for hook in hooks if hook.background]
    assert vouching == [("UserPromptSubmit", "GOON"), ("Stop", ""), ("SessionStart", "")]
    assert {hook.call and hook.call.name for hook in hooks if hook.subagent} == {"run_shell_command"}
    assert not any("PGID" in str(hook.result) for hook in hooks)


def test_usage_includes_subagents_and_compaction_and_counts_cached_tokens_once(make):
    events = [line.get("systemPayload", {}).get("uiEvent", {}) for line in RUN]
    spent = found(make(), Spent)
    assert len({one.id for one in spent}) == 12
    total = sum(event.get("total_token_count", 0) for event in events)
    assert sum(one.input + one.output + one.cache_read for one in spent) == total


def test_a_spent_quota_is_a_usage_limit_with_its_reset(make):
    reset = datetime.fromisoformat("2027-01-02T10:00:00Z").timestamp()
    errors = [(error.usage_limit, error.resets_at) for error in found(make(), ApiError)]
    assert errors == [(False, None), (True, reset)]
    assert qwen.transcript._reset_time("It will reset at 01-02 10:00:00 UTC.", reset - 4 * 86400) == reset


@pytest.mark.parametrize("titled", [True, False])
@pytest.mark.parametrize(
    ("name", "expected"),
    {
        "idle": ScreenState("idle", box=""),
        "suggestion": ScreenState("idle", box=""),
        "background_subagent": ScreenState("idle", box=""),
        "working": ScreenState("working", box=""),
        "draft": ScreenState("idle", box="half a"),
        "draft_with_cursor_at_start": ScreenState("idle", box="half a"),
        "blank_draft": ScreenState("idle", box=" "),
        "shell_mode": ScreenState("idle"),
        "search": ScreenState("idle"),
        "owner_command": ScreenState("working", owner_command=True),
        "permission": ScreenState("blocked", dialog="a permission prompt"),
        "trust": ScreenState("blocked", dialog="a trust dialog"),
        "model_picker": ScreenState("blocked", dialog="a dialog"),
        "connecting": ScreenState(),
    }.items(),
)
def test_screens(make, name, expected, titled):
    engine = make()
    look(engine, "idle")
    assert look(engine, name, titled) == expected


def test_the_machines_defaults_are_kept_and_another_agents_hooks_are_not(make, tmp_path):
    text = '{"model": {"name": "chosen"}, // why\n "hooks": {"Stop": [{"hooks": [{"command": "audit"}]}]}}'
    write(tmp_path / "system/system-defaults.json", text)
    others = write(tmp_path / "other.json", injected(make(hook=("other",), tools=("other",))))
    settings = injected(make(env={"QWEN_CODE_SYSTEM_DEFAULTS_PATH": str(others)}, tools=("tools",)))
    assert settings["model"] == {"name": "chosen"}
    assert [group["hooks"][0]["command"].split()[0] for group in settings["hooks"]["Stop"]] == ["audit", "shim"]
    assert settings["mcpServers"]["inview"]["args"] == ["-c", "exec tools"]
    write(tmp_path / "system/system-defaults.json", "{")
    with pytest.raises(EngineError, match=r"system-defaults\.json"):
        make(faulty=True).launch(None)


def test_a_path_in_the_hook_survives_the_engines_expansion_of_variables(make):
    path = "/it's $HOME/${PATH}"
    command = injected(make(hook=("printf", "%s", path)))["hooks"]["Stop"][0]["hooks"][0]["command"]
    assert not re.search(r"\$[\w{]", command)
    assert subprocess.run(["sh", "-c", command], capture_output=True, text=True).stdout == path


def test_only_a_conversation_with_a_turn_is_resumed(make, tmp_path):
    write(tmp_path / ".qwen/settings.json", {"advanced": {"runtimeOutputDir": "~/runs"}})
    launch = make("--continue", "--yolo", conversation=OLD).launch(None)
    assert (launch.argv, launch.resumed, launch.conversation) == (["qwen", "--yolo"], False, None)
    project = re.sub(r"[^a-zA-Z0-9]", "-", str(tmp_path.resolve() / "project"))
    write(tmp_path / f"runs/projects/{project}/chats/{OLD}.jsonl", {"type": "user"})
    launch = make("--session-id", OLD, "--yolo", conversation=OLD).launch(None)
    assert (launch.argv, launch.resumed, launch.conversation) == (["qwen", f"--resume={OLD}", "--yolo"], True, OLD)
    assert make("--continue").launch(None).resumed


def test_an_entry_that_an_earlier_process_left_names_no_conversation(make, tmp_path):
    engine, entry = make(), tmp_path / f".qwen/sessions/{os.getpid()}.json"
    write(entry, {"sessionId": OLD, "startedAt": 1000})
    assert engine.find_transcripts(os.getpid()) is None
    write(entry, {"sessionId": OLD, "startedAt": (time.time() + 1) * 1000})
    assert engine.find_transcripts(os.getpid()).main.name == f"{OLD}.jsonl"


def test_causes_name_the_switch_that_is_in_force(make, tmp_path):
    def findings(*args, **options):
        return " ".join(cause.finding for cause in make(*args, **options).causes())

    assert not findings(env={"QWEN_CODE_SIMPLE": "0"})
    assert "--safe-mode" in findings("--safe-mode")
    assert "QWEN_CODE_SIMPLE" in findings(env={"QWEN_CODE_SIMPLE": "Yes"})
    assert str(write(tmp_path / ".qwen/settings.json", {"disableAllHooks": True})) in findings()
    write(tmp_path / "project/.qwen/settings.json", {"disableAllHooks": False})
    assert not findings()


@pytest.mark.parametrize(
    ("name", "arguments", "expected"),
    [
        ("display_image", {"file_path": "/a"}, Access(reads=("/a",))),
        ("edit", {"file_path": "/a"}, Access(writes=("/a",))),
        ("notebook_edit", {"notebook_path": "/a"}, Access(writes=("/a",))),
        ("list_directory", {"path": "/a"}, Access(reads=("/a",))),
        ("lsp", {"filePath": "/a"}, Access(reads=("/a",))),
        ("omni_clip_image", {"inputPath": "/a", "outputDir": "/b"}, Access(reads=("/a",), writes=("/b",))),
        ("glob", {"pattern": "../*.py", "path": "/a"}, Access(searches=("/a/../*.py",))),
        ("grep_search", {"pattern": "/x"}, Access(searches=(".", "/b", "/c"))),
        ("run_shell_command", {"command": "ls"}, Access()),
    ],
)
def test_access(make, name, arguments, expected):
    engine = make("--add-dir", "/b,/c")
    engine.launch(None)
    assert engine.access(Call("key", name, arguments)) == expected


def test_building_it_and_naming_its_hook_files_opens_nothing(make, monkeypatch):
    setup = make().setup
    with monkeypatch.context() as patch:
        patch.setattr(io, "open", None)
        assert qwen.ENGINE.launcher_type.hook_paths(setup)
        for name in ("stat", "lstat", "scandir"):
            patch.setattr(os, name, None)
        qwen.ENGINE(setup)


@pytest.mark.parametrize("arguments", [None, {}, {"file_path": ["a"]}])
def test_a_write_that_names_no_file_cannot_be_judged(make, arguments):
    with pytest.raises(EngineError):
        make().access(Call("", "write_file", arguments))


def test_a_submodule_has_its_own_memory(make, tmp_path):
    write(tmp_path / ".git/HEAD", "ref: refs/heads/main")
    write(tmp_path / "project/.git", "gitdir: ../.git/modules/project")
    assert make().scratch_paths()[-1].parent.name.endswith("-project")


# Formats that have changed


@pytest.mark.parametrize(
    ("name", "field"),
    [("api_response", "input_token_count"), ("api_response", "event.name"), ("tool_call", "execution_status")],
)
def test_an_event_that_lacks_its_usage_or_outcome_is_a_fault(make, name, field):
    line = next(json.dumps(line) for line in RUN if f"qwen-code.{name}" in json.dumps(line))
    engine = make(faulty=True)
    with pytest.raises(EngineError, match=field):
        engine.read_line(line.replace(f'"{field}"', '"renamed"').encode(), True)
    assert engine.faults


def test_a_record_of_an_unknown_type_is_skipped(make):
    assert read(make(), {"type": "system", "subtype": "novel", "timestamp": 7, "systemPayload": 7}) == []


def test_background_tasks_of_a_new_shape_cost_no_hook(make):
    engine = make(faulty=True)
    hook, _ = engine.parse(b'{"hook_event_name": "Stop", "background_tasks": ["shell"]}', "")
    assert hook.event is Event.TURN_END
    assert "`background_tasks`" in engine.faults[0]


def test_a_half_written_entry_names_no_conversation(make, tmp_path):
    engine = make()
    write(tmp_path / f".qwen/sessions/{os.getpid()}.json", '{"sessionId": "1')
    assert engine.find_transcripts(os.getpid()) is None
    assert not engine.faults


# Settings files

MACHINE_AND_OWNER_FILES = ["system/system-defaults.json", ".qwen/settings.json", "system/settings.json"]


@pytest.mark.parametrize("name", [*MACHINE_AND_OWNER_FILES, "project/.qwen/settings.json"])
@pytest.mark.parametrize(
    "content",
    [
        b'// caf\xe9\n{"disableAllHooks": true}',
        b'\xef\xbb\xbf{"disableAllHooks": true}',
        b'{"disableAllHooks": // why\r\n true, "note": "caf\xe9"}\r\n',
        b'{"disableAllHooks": true, "hooks": [1], "mcpServers": 1, "context": {"includeDirectories": 1}}',
    ],
    ids=["Latin-1", "byte order mark", "CRLF", "odd shapes"],
)
def test_settings_are_read_as_qwen_reads_them(make, tmp_path, name, content):
    (file := write(tmp_path / name, "")).write_bytes(content)
    engine = make()
    assert engine.scratch_paths()
    assert "Stop" in injected(engine)["hooks"]
    assert str(file) in engine.causes()[0].finding
    assert not engine.faults


@pytest.mark.parametrize("name", MACHINE_AND_OWNER_FILES)
@pytest.mark.parametrize(
    ("content", "cause"),
    [(b'// caf\xe9\n{"key": hunter2}', "line 2 column 9"), (b'["hunter2"]', "JSON object"), (b"", "line 1 column 1")],
)
def test_settings_that_qwen_would_refuse_are_named_and_not_quoted(make, tmp_path, name, content, cause):
    (file := write(tmp_path / name, "")).write_bytes(content)
    with pytest.raises(EngineError, match=cause) as raised:
        make(faulty=True).launch(None)
    assert str(file) in str(raised.value)
    assert "hunter2" not in str(raised.value)


def test_broken_project_settings_are_left_to_qwen_unless_it_would_refuse_them(make, tmp_path):
    write(tmp_path / "project/.qwen/settings.json", "{oops")
    make(faulty=True).launch(None)
    write(tmp_path / ".qwen/settings.json", {"tools": {"executionSandbox": {"backend": "auto"}}})
    with pytest.raises(EngineError, match="not valid JSON"):
        make(faulty=True).launch(None)


def test_settings_are_utf_8_in_any_locale(tmp_path):
    (file := tmp_path / "settings.json").write_bytes('{"name": "café"}'.encode())
    script = f"from {qwen.settings.__name__} import *; print(ascii(read_settings(Path({str(file)!r}))))"
    env = {"LC_ALL": "C", "PYTHONUTF8": "0", "PYTHONCOERCECLOCALE": "0"}
    assert subprocess.check_output([sys.executable, "-c", script], env=env, text=True) == "{'name': 'caf\\xe9'}\n"
