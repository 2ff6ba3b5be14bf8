"""Qwen Code's module against recordings of the real engine, cut down to the fields and rows that matter."""

import json
import os
import re
import subprocess
import time
from datetime import datetime
from pathlib import Path

import pytest

import support
from inview.config.errors import UserError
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
from inview.workers.sight.evidence import EvidenceTracker
from inview.workers.terminal.emulator import Terminal

RECORDINGS = support.RECORDINGS / "qwen"
SCREENS = json.loads((RECORDINGS / "screens.json").read_text())
# Hooks and records in the order of their times: odd calls, subagents, a continued turn, compaction and API errors.
RUN = [json.loads(line) for line in (RECORDINGS / "run.jsonl").read_text().splitlines()]
OLD = "11111111-1111-4111-8111-111111111111"


@pytest.fixture
def make(tmp_path, monkeypatch):
    monkeypatch.setattr(qwen, "SYSTEM", tmp_path / "system")
    for name in ("private", "project"):
        (tmp_path / name).mkdir()

    def make(*args, env=None, hook=("shim",), **setup):
        agent = Agent(name="kelly", command=("qwen",), cwd=str(tmp_path / "project"), args=args)
        places = {"private": tmp_path / "private", "mail_folder": tmp_path / "mail"}
        return qwen.ENGINE(Setup(agent=agent, env={"HOME": str(tmp_path), **(env or {})}, hook=hook, **places, **setup))

    return make


def write(file, content):
    file.parent.mkdir(parents=True, exist_ok=True)
    file.write_text(content if isinstance(content, str) else json.dumps(content) + "\n")
    return file


def injected(engine):
    return json.loads(Path(engine.launch().env["QWEN_CODE_SYSTEM_DEFAULTS_PATH"]).read_text())


def replay(engine, hooks=True):
    for line in RUN:
        if "hook_event_name" not in line:
            yield from engine.read(line, True)
        elif hooks:
            yield engine.heard(engine.parse(line, ""), line)


def found(engine, kind, **options):
    return [fact for fact in replay(engine, **options) if isinstance(fact, kind)]


def look(engine, name, titled=True):
    screen, terminal = SCREENS[name], Terminal(lambda _: None)
    column, row = screen["cursor"]
    title = f"\x1b]2;{screen['title']}\x07" * titled
    terminal.feed((title + "\r\n".join(screen["rows"]) + f"\x1b[{row + 1};{column + 1}H").encode())
    return engine.look(terminal)


def test_a_healthy_run_has_no_unmatched_record_at_any_moment(make):
    engine = make()
    ledger = EvidenceTracker(engine.setup.agent)
    for fact in replay(engine):
        if isinstance(fact, Hook):
            ledger.on_hook(fact, 0, 0)
        else:
            ledger.witness(fact, 0)
        assert not ledger.has_misses, fact
    assert ledger.witness_proven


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
    assert qwen._reset_time("It will reset at 01-02 10:00:00 UTC.", reset - 4 * 86400) == reset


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
    with pytest.raises(UserError, match=r"system-defaults\.json"):
        make().launch()


def test_a_path_in_the_hook_survives_the_engines_expansion_of_variables(make):
    path = "/it's $HOME/${PATH}"
    command = injected(make(hook=("printf", "%s", path)))["hooks"]["Stop"][0]["hooks"][0]["command"]
    assert not re.search(r"\$[\w{]", command)
    assert subprocess.run(["sh", "-c", command], capture_output=True, text=True).stdout == path


def test_only_a_conversation_with_a_turn_is_resumed(make, tmp_path):
    write(tmp_path / ".qwen/settings.json", {"advanced": {"runtimeOutputDir": "~/runs"}})
    launch = make("--continue", "--yolo", conversation=OLD).launch()
    assert (launch.argv, launch.resumed, launch.conversation) == (["qwen", "--yolo"], False, None)
    project = re.sub(r"[^a-zA-Z0-9]", "-", str(tmp_path.resolve() / "project"))
    write(tmp_path / f"runs/projects/{project}/chats/{OLD}.jsonl", {"type": "user"})
    launch = make("--session-id", OLD, "--yolo", conversation=OLD).launch()
    assert (launch.argv, launch.resumed, launch.conversation) == (["qwen", f"--resume={OLD}", "--yolo"], True, OLD)
    assert make("--continue").launch().resumed


def test_an_entry_that_an_earlier_process_left_names_no_conversation(make, tmp_path):
    engine, entry = make(), tmp_path / f".qwen/sessions/{os.getpid()}.json"
    write(entry, {"sessionId": OLD, "startedAt": 1000})
    assert engine.transcripts(os.getpid()) is None
    write(entry, {"sessionId": OLD, "startedAt": (time.time() + 1) * 1000})
    assert engine.transcripts(os.getpid()).main.name == f"{OLD}.jsonl"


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
    engine.launch()
    assert engine.access(Call("key", name, arguments)) == expected
