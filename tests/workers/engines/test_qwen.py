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
from inview.workers.launch.environment import not_inherited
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
    monkeypatch.setattr(qwen.paths, "system_folder", lambda: tmp_path / "system")
    for name in ("private", "project"):
        (tmp_path / name).mkdir()

    healthy = []

    def make(*args, command=("qwen",), faulty=False, env=None, hook=("shim",), enable_hooks=False, **setup):
        agent = Agent(
            name="kelly", command=command, cwd=str(tmp_path / "project"), args=args, enable_hooks=enable_hooks
        )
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


def test_the_folder_that_a_wrapper_starts_it_in_is_no_move_and_has_its_conversation(make, tmp_path):
    (inner := tmp_path / "project/api").mkdir()
    chat, engine = stored(tmp_path, inner), make(command=("./in-api",))
    entry = {"sessionId": OLD, "cwd": str(inner), "startedAt": (time.time() + 1) * 1000}
    write(tmp_path / f".qwen/sessions/{os.getpid()}.json", entry)
    assert engine.find_transcripts(os.getpid()).folder == str(inner.parent)
    launch = make(command=("./in-api",), conversation=OLD).launch(None)
    assert (launch.resumed, launch.cwd, chat.exists()) == (True, None, True)
    assert not make(conversation=OLD).launch(None).resumed  # Without the wrapper, the engine would refuse it.


def test_the_transcript_is_followed_to_the_folder_that_the_engine_registers(make, tmp_path):
    engine = make()
    for folder in (tmp_path / "project", tmp_path / "other"):
        chat = stored(tmp_path, folder)
        entry = {"sessionId": OLD, "cwd": str(folder), "startedAt": (time.time() + 1) * 1000}
        write(tmp_path / f".qwen/sessions/{os.getpid()}.json", entry)
        transcripts = engine.find_transcripts(os.getpid())
        assert (transcripts.main, transcripts.folder) == (chat, str(folder))
        hear(engine, {"hook_event_name": "Stop", "session_id": OLD, "transcript_path": str(chat)})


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


# Other languages, modes and widths

RULE = "─" * 40
CHINESE = ["  按 'i' 进入插入模式，按 'Esc'", "进入普通模式"]
GERMAN = ["  Nachricht eingeben oder @Pfad/zur/Datei"]


def show(engine, *rows, cursor=(0, 30)):
    terminal = Terminal(lambda _: None)
    terminal.feed(("\r\n".join(rows) + f"\x1b[{cursor[1] + 1};{cursor[0] + 1}H").encode())
    return engine.read_screen(terminal)


def boxed(engine, lines, above=("",), at_start=True):
    rows = [*above, RULE, f"> {lines[0]}", *(f"  {line}" for line in lines[1:]), RULE, "  -- NORMAL --"]
    return show(engine, *rows, cursor=(2 if at_start else 9, len(above) + 1))


def test_a_placeholder_in_any_language_is_an_empty_box(make):
    engine = make()
    assert boxed(engine, CHINESE, at_start=False) == ScreenState("idle", box="")
    assert boxed(engine, ["/language ui de"], at_start=False).box == "/language ui de"
    assert boxed(engine, GERMAN).box == ""
    assert boxed(engine, ["  Nachricht eingeben oder", "@Pfad/zur/Datei"], at_start=False).box == ""


def test_an_indented_draft_is_no_placeholder_wherever_the_cursor_is(make):
    engine = make()
    boxed(engine, GERMAN)
    assert boxed(engine, ["if  x = 1"], at_start=False).box
    assert boxed(engine, ["  x = 1"]).box
    assert boxed(engine, ["  y = 2"], at_start=False).box
    assert boxed(engine, ["  y = 2"]).box
    assert boxed(engine, [f"  line {number}" for number in range(10)]).box
    assert boxed(engine, GERMAN, above=["  附件：[clipboard-1.png]"]).box
    assert boxed(engine, GERMAN).box == ""


def test_work_shows_in_any_language_with_no_title(make):
    engine = make()
    assert boxed(engine, CHINESE, above=["  ⠴ 别急", "  (1m 3s · 按 esc 取消)"]).state == "working"
    assert boxed(engine, CHINESE, above=["  $ sleep 4", "", "  ⊷ Shell 命令 sleep 4", ""]).owner_command
    assert not boxed(engine, CHINESE, above=["  $ ls", "  > Go.", "  ⊷ 运行命令 sleep 4", ""]).owner_command
    assert show(engine, "   允许执行：'exec'？", "   › 1. 是，允许一次").state == "blocked"


@pytest.mark.parametrize("label", [">  ", "YOLO 模式 "])
def test_a_screen_readers_box_is_found_and_its_shell_mode_takes_no_mail(make, label):
    engine, placeholder = make(), "  输入您的消息或 @ 文件路径"
    assert show(engine, "footer", RULE, label + placeholder) == ScreenState("idle", box="")
    assert show(engine, "footer", RULE, label + "half a", "thought").box == "half a thought"
    assert show(engine, "footer", RULE, "接受编辑 " + placeholder).box == ""
    for footer in ("shell mode enabled (esc to disable)", "-- INSERT --"):
        assert show(engine, footer, RULE, "Shell 模式 " + placeholder).box is None
    assert show(engine, RULE, "name   value", "(checked) 1. 是").state == "blocked"


# Restarts


def stored(tmp_path, folder):
    slug = re.sub(r"[^a-zA-Z0-9]", "-", str(folder))
    return write(tmp_path / f".qwen/projects/{slug}/chats/{OLD}.jsonl", {"type": "user", "cwd": str(folder)})


def test_a_restart_repeats_nothing_from_the_command_or_the_arguments(make, tmp_path):
    stored(tmp_path, tmp_path / "project")
    command, args = ("npx", "qwen", "-i", "Begin.", "-c"), ("--fork-session", "-y", "More.", "--worktree", "-m", "big")
    assert make(*args, command=command).launch(None).argv == [*command, *args]
    engine = make(*args, command=command, conversation=OLD)
    assert engine.launch(None).argv == ["npx", "qwen", f"--resume={OLD}", "-y", "-m", "big"]
    assert engine.resume_command(OLD) == f"npx qwen --resume {OLD}"


@pytest.mark.parametrize("known", [True, False], ids=["saved", "from the engine's record"])
def test_its_worktree_is_entered_from_the_project_so_that_the_projects_settings_hold(make, tmp_path, known):
    project = tmp_path / "project"
    worktree = write(project / ".qwen/worktrees/fox/.git", f"gitdir: {project}/.git/worktrees/fox").parent
    write(project / ".git/worktrees/fox/HEAD", "ref: refs/heads/worktree-fox\n")
    stored(tmp_path, worktree)
    launch = make("--worktree", conversation=OLD, folder=str(worktree) if known else None).launch(None)
    assert (launch.argv, launch.cwd) == (["qwen", f"--resume={OLD}", "--worktree=fox"], None)


def test_relative_paths_keep_their_meaning_in_another_folder(make, tmp_path):
    project, other = tmp_path / "project", str(tmp_path / "other")
    args = ("--worktree", "--add-dir=a,/b", "--mcp-config", "mcp.json", "--mcp-config", "{}")
    launch = make(*args, conversation=OLD, folder=other).launch(None)
    expected = ["--add-dir", f"{project}/a,/b", "--mcp-config", f"{project}/mcp.json", "--mcp-config", "{}"]
    assert (launch.argv[1:], launch.cwd) == (expected, other)


@pytest.mark.parametrize("name", ["before", "pro_ject"])
def test_a_conversation_follows_a_renamed_folder_and_is_not_taken_from_a_copied_one(make, tmp_path, name):
    (old := tmp_path / name).mkdir()
    (new := tmp_path / "pro-ject").mkdir()  # The engine files this under the same name as `pro_ject`.
    chat = stored(tmp_path, old)
    content = chat.read_bytes()
    launch = make(conversation=OLD, folder=str(new)).launch(None)
    assert (launch.resumed, f"belongs to {old}," in launch.why_not_resumed) == (False, True)
    assert list(chat.parent.iterdir()) == [chat]
    old.rmdir()
    assert make(conversation=OLD, folder=str(new)).launch(None).resumed
    (moved,) = tmp_path.glob(".qwen/projects/*/chats/*.jsonl")
    assert (moved.parents[1].name.endswith("-pro-ject"), moved.read_bytes()) == (True, content)
    assert json.loads(moved.with_suffix(".runtime.json").read_text())["work_dir"] == str(new)


@pytest.mark.parametrize("moves", [1, 2])
def test_a_move_that_was_cut_short_is_finished(make, tmp_path, monkeypatch, moves):
    chat = stored(tmp_path, tmp_path / "before")
    write(chat, {"type": "user", "cwd": str(tmp_path)})  # It began in a folder that is still there.
    write(chat.with_suffix(".runtime.json"), {"work_dir": str(tmp_path / "before")})
    write(chat.with_suffix(".pr.json"), {})
    renames = iter([Path.rename] * moves)
    with monkeypatch.context() as patch, pytest.raises(EngineError):
        patch.setattr(Path, "rename", lambda *paths: next(renames)(*paths))
        make(conversation=OLD, faulty=True).launch(None)
    assert make(conversation=OLD).launch(None).resumed
    assert list(tmp_path.glob(".qwen/projects/*-project/chats/*.pr.json"))


def test_a_conversation_in_a_folder_with_an_emoji_stays_where_the_engine_filed_it(make, tmp_path):
    (folder := tmp_path / "🚀shop").mkdir()
    chat = write(stored(tmp_path, tmp_path / "--shop"), {"type": "user", "cwd": str(folder)})
    assert make(conversation=OLD, folder=str(folder)).launch(None).resumed
    assert chat.exists()


# Side requests


def telemetry(prompt_id, second):
    counts = {f"{name}_token_count": 5 for name in ("input", "output", "cached_content", "total")}
    event = {"event.name": "qwen-code.api_response", "event.timestamp": f"2027-01-01T00:00:{second:02}.000Z"}
    return json.dumps({"attributes": event | counts | {"prompt_id": prompt_id}}, indent=2) + "\n"


def test_each_side_request_is_counted_once_and_their_file_stays_small(make, tmp_path):
    def run():
        engine = make(capped=True, conversation=OLD)
        file = Path(engine.launch(None).env["QWEN_TELEMETRY_OUTFILE"])
        (feed,) = engine.find_transcripts(os.getpid()).subagents
        return engine, file, feed

    def counted(text):
        nonlocal position
        with file.open("a") as end:
            end.write(text)
        position, entries = engine.read_feed(feed, position, 0, 1 << 20)
        return [spent.at % 60 for entry in entries for spent in engine.read_line(entry, False) if spent.side]

    stored(tmp_path, tmp_path / "project")
    position, (engine, file, feed) = None, run()
    assert file.stat().st_mode & 0o077 == 0
    late = telemetry("side-query:web-fetch", 3)
    assert counted(telemetry("side-query:title", 1) + telemetry("main########0", 2) + late[:50]) == [1]
    assert counted(late[50:] + late[:90]) == [3]
    engine, file, feed = run()
    assert counted(telemetry("prompt_suggestion", 4)) == [4]
    assert counted(json.dumps({"metrics": "x" * (1 << 20)}, indent=2) + "\n") == []
    assert file.stat().st_size == 0
    assert counted(telemetry("side-query:title", 5)) == [5]


def test_the_owners_telemetry_is_left_alone(make, tmp_path):
    def is_redirected(*args, capped=True, **options):
        return "QWEN_TELEMETRY_OUTFILE" in make(*args, capped=capped, **options).launch(None).env

    assert is_redirected()
    assert not is_redirected(capped=False)
    assert not is_redirected("--telemetry")
    assert not is_redirected(env={"QWEN_TELEMETRY_ENABLED": "1"})
    for name, text in (
        (".env", "QWEN_TELEMETRY_ENABLED=1"),
        ("system/settings.json", {"telemetry": {"enabled": True}}),
    ):
        file = write(tmp_path / name, text)
        assert not is_redirected()
        file.unlink()


# What an agent does not get


def top_layer(launch):
    file = launch.env.get("QWEN_CODE_SYSTEM_SETTINGS_PATH")
    return file and json.loads(Path(file).read_text())


def test_messaging_between_sessions_is_off_whatever_the_owner_has_set(make, tmp_path):
    assert injected(make())["agents"] == {"crossSessionMessaging": False}
    assert top_layer(make().launch(None)) is None
    write(tmp_path / ".qwen/settings.json", {"agents": {"crossSessionMessaging": True}})
    write(tmp_path / "system/settings.json", policy := {"permissions": {"deny": ["WebFetch"]}})
    assert top_layer(make().launch(None)) == policy | {"agents": {"crossSessionMessaging": False}}


def test_only_enable_hooks_turns_hooks_back_on_and_never_against_the_machines_settings(make, tmp_path):
    write(tmp_path / ".qwen/settings.json", {"disableAllHooks": True})
    assert top_layer(make().launch(None)) is None
    assert "enable_hooks: true" in make().causes()[0].remedy
    assert top_layer(make(enable_hooks=True).launch(None)) == {"disableAllHooks": False}
    assert not make(enable_hooks=True).causes()
    file = write(tmp_path / "system/settings.json", {"disableAllHooks": True})
    assert top_layer(make(enable_hooks=True).launch(None)) is None
    assert str(file) in make(enable_hooks=True).causes()[0].finding


def test_no_agent_checks_for_updates_or_inherits_an_ide(make):
    assert make().launch(None).env["QWEN_CODE_SKIP_UPDATE_CHECK_ONCE"] == "true"
    assert all(not_inherited().match(f"QWEN_CODE_IDE_{name}") for name in ("SERVER_PORT", "WORKSPACE_PATH"))


def test_a_search_covers_a_directory_that_was_added_after_the_start(make, tmp_path):
    engine = make("--add-dir", "/a", "/b")
    engine.launch(None)
    write(tmp_path / "project/.qwen/settings.json", {"context": {"includeDirectories": ["/c"]}})
    assert engine.access(Call("key", "grep_search", {})).searches == (".", "/a", "/b", "/c")


def test_system_settings_are_under_library_on_macos(monkeypatch):
    monkeypatch.setattr(sys, "platform", "darwin")
    assert qwen.paths.system_folder() == Path("/Library/Application Support/QwenCode")


def hear_at(engine, second, name, **fields):
    payload = {"hook_event_name": name, "session_id": OLD, "timestamp": f"2027-01-04T10:00:{second:02}Z"} | fields
    return engine.on_hook(*engine.parse(json.dumps(payload).encode(), ""))


def request_at(engine, second, command, **fields):
    call = {"tool_name": "run_shell_command", "tool_input": {"command": command}}
    return hear_at(engine, second, "PermissionRequest", **call, **fields)


def test_a_request_is_held_for_less_than_the_minute_that_the_engine_waits(make):
    asked = request_at(make(), 1, "make").asked
    assert (asked.quote, asked.answerable) == ("make", True)
    assert asked.longest_hold < 60


@pytest.mark.parametrize(
    ("tool", "fields"),
    [
        ("exit_plan_mode", {"plan": "The words."}),
        ("propose_goal", {"objective": "The words."}),
        ("ask_user_question", {"questions": [{"question": "The words."}]}),
    ],
)
def test_what_a_hook_cannot_allow_is_only_quoted(make, tool, fields):
    asked = hear_at(make(), 1, "PermissionRequest", tool_name=tool, tool_input=fields).asked
    assert (asked.quote, asked.answerable) == ("The words.", False)


def test_only_a_subagent_in_the_foreground_is_held(make):
    engine = make()

    def start(key, **fields):
        hear_at(engine, 1, "PreToolUse", tool_name="agent", tool_call_id=key, **fields)

    start("front", tool_input={"run_in_background": False})
    start("back", tool_input={})
    start("inner", tool_input={"run_in_background": False}, agent_id="helper-back")
    assert request_at(engine, 2, "make", agent_id="helper-front").asked.answerable
    for agent in ("helper-back", "helper-inner"):
        hook = request_at(engine, 2, "make", agent_id=agent)
        assert (hook.event, hook.asked) == (Event.OTHER, None)


@pytest.mark.parametrize("file", [".qwen/settings.json", ".qwen/extensions/guard/hooks/hooks.json"])
def test_beside_the_owners_hook_a_request_counts_once_its_dialog_is_open(make, tmp_path, file):
    write(tmp_path / file, {"hooks": {"PermissionRequest": [{"hooks": []}]}})
    engine = make()
    for second, command in ((1, "settled"), (2, "asked"), (4, "overtaking")):
        assert request_at(engine, second, command).asked is None
    shown = [hear_at(engine, second, "Notification", notification_type="permission_prompt") for second in (3, 5)]
    assert [(hook.asked.quote, hook.asked.answerable) for hook in shown] == [("asked", False), ("overtaking", False)]


@pytest.mark.parametrize("file", [".qwen/skills/a/SKILL.md", "project/.qwen/agents/a.md", "linked/hooks/hooks.json"])
def test_the_hook_of_a_skill_a_subagent_or_a_linked_extension_is_not_held_up(make, tmp_path, file):
    link = {"type": "link", "source": str(tmp_path / "linked")}
    write(tmp_path / ".qwen/extensions/guard/.qwen-extension-install.json", link)
    (path := tmp_path / file).parent.mkdir(parents=True)
    path.write_text("Some words about the PermissionRequest hook.")
    engine = make()
    assert request_at(engine, 1, "make").asked.answerable
    path.write_text('{"PermissionRequest": []}' if path.suffix == ".json" else "---\nhooks:\n  PermissionRequest:\n---")
    assert request_at(engine, 2, "make").asked is None
