"""Claude Code's package against recordings of the real engine, cut down to the fields and rows that matter."""

import json
import os
import runpy
import subprocess
import sys
import time
from pathlib import Path

import pytest

import support
from inview.config.team import Agent
from inview.workers.engines import claude
from inview.workers.engines.common import programs
from inview.workers.engines.facts import (
    Access,
    ApiError,
    Call,
    Event,
    Limits,
    Prompted,
    Responded,
    ScreenState,
    Setup,
    Spent,
    ToolRan,
    TurnEnded,
)
from inview.workers.engines.fault_guard import EngineError, GuardedEngine
from inview.workers.terminal.emulator import Terminal
from support.crew import throughout

RECORDINGS = support.RECORDINGS / "claude"
SCREENS = json.loads((RECORDINGS / "screens.json").read_text())
OLD = "11111111-1111-4111-8111-111111111111"
NEW = "22222222-2222-4222-8222-222222222222"
SECRET = "sk-made-up-secret"


@pytest.fixture
def make(tmp_path, monkeypatch):
    """An engine that is `healthy` must have had no fault by the end of the test."""
    healthy_engines = []
    monkeypatch.setattr(claude.paths, "MANAGED", tmp_path / "managed")
    for name in ("private", "project"):
        (tmp_path / name).mkdir()

    def make(*args, env=None, version="2.1.358", hook=("shim",), healthy=True, enable_hooks=False, **setup):
        command = ("sh", "-c", f"echo {version}")
        engine = GuardedEngine(
            claude.ENGINE,
            Setup(
                agent=Agent(
                    name="kelly", command=command, cwd=str(tmp_path / "project"), args=args, enable_hooks=enable_hooks
                ),
                env={"HOME": str(tmp_path), "PATH": os.defpath, **(env or {})},
                private=tmp_path / "private",
                mail_folder=tmp_path / "mail",
                hook=hook,
                **setup,
            ),
        )
        if healthy:
            healthy_engines.append(engine)
        return engine

    yield make
    assert [fault for engine in healthy_engines for fault in engine.faults] == []


def write(file, content):
    file.parent.mkdir(parents=True, exist_ok=True)
    file.write_text(json.dumps(content) + "\n")
    return file


def settings_of(launch):
    assert launch.argv.count("--settings") == 1
    return json.loads(Path(launch.argv[launch.argv.index("--settings") + 1]).read_text())


def hear(engine, payload):
    return engine.on_hook(*engine.parse(json.dumps(payload).encode(), ""))


def read(engine, record, main=True):
    return engine.read_line(json.dumps(record).encode(), main)


def replay(engine, name):
    tokens, *lines = map(json.loads, (RECORDINGS / f"{name}.jsonl").read_text().splitlines())
    hooks = [hear(engine, line["hook"]) for line in lines if "hook" in line]
    records = [record for line in lines if "record" in line for record in read(engine, line["record"], line["main"])]
    return hooks, records, tokens["tokens"]


def only(kind, records):
    return [record for record in records if isinstance(record, kind)]


@pytest.mark.parametrize(
    ("name", "look"),
    {
        "empty": ScreenState("idle", ""),
        "placeholder": ScreenState("idle", ""),
        "background shell": ScreenState("idle", ""),
        "idle with no status": ScreenState("idle", ""),
        "wake line": ScreenState("idle", "Act on the inview mail attached to this message."),
        "draft after ctrl-a": ScreenState("idle", "half a line"),
        "draft of blanks": ScreenState("idle", " "),
        "shell mode": ScreenState("idle"),
        "history search": ScreenState("idle"),
        "transcript view": ScreenState("idle"),
        "model picker": ScreenState("idle"),
        "footer selected": ScreenState("idle"),
        "subagent view": ScreenState("idle"),
        "slow model": ScreenState("working", ""),
        "waiting for subagent": ScreenState("working", ""),
        "working with no status": ScreenState("working", ""),
        "owner command": ScreenState("working", "", owner_command=True),
        "trust": ScreenState("blocked", dialog="a trust dialog"),
        "api key": ScreenState("blocked", dialog="an API key dialog"),
        "permission": ScreenState("blocked", dialog="a permission prompt"),
        "permission with no status": ScreenState("blocked", dialog="a permission prompt"),
    }.items(),
)
def test_screens(make, name, look):
    screen, terminal = SCREENS[name], Terminal(lambda _: None)
    column, row = screen["cursor"]
    status = f"\x1b]7501;{screen['status']}\x1b\\" if screen["status"] else ""
    rows = "\r\n".join(screen["rows"])
    terminal.feed(f"{status}\x1b]0;{screen['title']}\x07{rows}\x1b[{row + 1};{column + 1}H".encode())
    assert make().read_screen(terminal) == look


def drawn(rows, cursor, state="idle"):
    terminal = Terminal(lambda _: None)
    text = "\r\n".join(rows)
    terminal.feed(f"\x1b]7501;state={state}\x1b\\{text}\x1b[{cursor[1] + 1};{cursor[0] + 1}H".encode())
    return terminal


@pytest.mark.parametrize(
    ("rows", "cursor", "box"),
    [
        (["manual mode on", "$"], (1, 1), ""),
        (["manual mode on", "$\xa0 half a", "line"], (3, 1), "half a line"),
        (["manual mode on", "$\xa0"], (3, 1), " "),
        (["manual mode on", "$"], (0, 2), " "),
        (["manual mode on", "$", "x"], (1, 1), "x"),
        (["search prompts: manual mode on", "$"], (1, 1), None),
        (["you: /model", "Select with numbers [1-5]. Then Enter to submit or Escape to cancel:"], (69, 1), None),
    ],
)
def test_the_box_in_screen_reader_mode(make, rows, cursor, box):
    assert make().read_screen(drawn(rows, cursor)).box == box


@pytest.mark.parametrize(("entry", "owners"), [("!  sleep 4", True), ("you: Work.", False)])
def test_the_owners_command_in_screen_reader_mode(make, entry, owners):
    terminal = drawn(["!  earlier", entry, "Running…", "manual mode on", "$"], (1, 4), "working")
    assert make().read_screen(terminal).owner_command is owners


@pytest.mark.parametrize(
    ("bindings", "key"),
    [
        ({"ctrl+j": "chat:submit"}, b""),
        ({"Enter": "chat:newline", "Alt+Enter": "chat:submit"}, b"\x1b[13;3u"),
        ({"return": None, "ctrl+k ctrl+s": "chat:submit"}, b"\x1b[107;5u\x1b[115;5u"),
        ({"enter": "chat:newline", "f5": "chat:submit"}, b"\x1b[120;5u\r"),
        ([], b""),
    ],
)
def test_the_submit_key_follows_the_owners_bindings(make, tmp_path, bindings, key):
    blocks = [{"context": "Chat", "bindings": bindings}, {"context": "Select", "bindings": {"enter": None}}]
    write(tmp_path / ".claude/keybindings.json", {"bindings": blocks})
    assert make().read_screen(drawn(["──", "❯\xa0text", "──"], (6, 1))).submit_key == key


@pytest.mark.parametrize("glyph", "◐◑⠐")
def test_each_spinner_in_the_title_means_work(make, glyph):
    terminal = Terminal(lambda _: None)
    terminal.feed(f"\x1b]0;{glyph} Claude Code\x07".encode())
    assert make().read_screen(terminal).state == "working"


@pytest.mark.parametrize(
    ("name", "tools", "endings"),
    [
        ("odd_calls", 2, ["done"]),
        ("subagent", 2, ["done"]),
        ("queued_prompt", 0, ["done", "done"]),
        ("owner_command", 0, ["done"]),
        ("escape", 0, ["interrupted"]),
        ("compact", 0, []),
        ("usage_limit", 0, ["failed"]),
    ],
)
def test_a_healthy_transcript_asks_only_for_hooks_that_came(make, name, tools, endings):
    hooks, records, tokens = replay(make(), name)
    prompted = {hook.turn for hook in hooks if hook.event is Event.PROMPT}
    checked = {hook.call.key for hook in hooks if hook.event is Event.BEFORE_TOOL}
    assert {record.turn for record in only(Responded, records)} <= prompted | {None}
    assert [record.call.key in checked for record in only(ToolRan, records)] == [True] * tools
    assert [record.outcome for record in only(TurnEnded, records)] == endings
    assert bool(only(Prompted, records)) == bool(endings)
    spent = {record.id: record for record in only(Spent, records)}.values()
    assert sum(each.input + each.output + each.cache_read + each.cache_write for each in spent) == tokens


def test_every_response_to_a_typed_prompt_needs_its_hook(make):
    hooks, records, _ = replay(make(), "odd_calls")
    assert {record.turn for record in only(Responded, records)} == {hooks[1].turn}


def test_a_prompt_typed_during_a_turn_starts_none(make):
    hooks, _, _ = replay(make(), "queued_prompt")
    assert [hook.event for hook in hooks if hook.name == "UserPromptSubmit"] == [Event.PROMPT, Event.OTHER]


@pytest.mark.parametrize(("kind", "excused"), [("subagent", True), ("shell", False)])
def test_only_background_work_that_draws_excuses_silence(make, kind, excused):
    engine, payload = make(), {"hook_event_name": "Stop", "background_tasks": [{"type": kind, "status": "running"}]}
    assert hear(engine, payload).background == excused


def test_history_that_is_read_again_runs_no_tool_twice(make):
    engine = make()
    assert [len(only(ToolRan, replay(engine, "subagent")[1])) for _ in range(2)] == [2, 0]


def test_a_usage_limit_tells_when_it_resets(make):
    [error] = only(ApiError, replay(make(), "usage_limit")[1])
    assert (error.usage_limit, error.resets_at) == (True, 1798884000)


@pytest.mark.parametrize(
    ("text", "whole"),
    [("a" * 10_000, True), ("a" * 10_001, False), ("😀" * 5001, False), ("<b>", True), ("</system-reminder>", False)],
    ids=range(5),
)
def test_what_a_reply_carries(make, text, whole):
    assert make().carries(text) == whole


def test_tools_that_upload_or_run_a_file_read_it(make):
    upload = Call("1", "Artifact", {"file_path": "a", "file_paths": ["b"], "out_dir": "c"})
    assert make().access(upload) == Access(reads=("a", "b"), writes=("c",))
    assert make().access(Call("2", "Workflow", {"script": "inline"})) == Access()
    assert make().access(Call("4", "EnterWorktree", {"path": "a"})) == Access(writes=("a",))
    assert make().access(Call("3", "Edit", {"file_path": "a"})) == Access(writes=("a",))


def test_the_agents_own_settings_are_merged_and_keep_their_meaning(make, tmp_path):
    own = {"hooks": [{"type": "command", "command": "mine"}]}
    given = {
        "model": "opus",
        "hooks": {"Stop": [own]},
        "permissions": {"deny": ["Read(/secret)", "Read(//etc/**)", "Read(./here)"]},
        "sandbox": {"filesystem": {"denyWrite": ["./out", "~/out"]}},
    }
    write(tmp_path / "project/team/settings.json", given)
    launch = make("--settings", '{"effortLevel": "low"}', "--settings=team/settings.json", "--verbose").launch(None)
    settings, folder = settings_of(launch), tmp_path.resolve() / "project/team"
    assert (settings["model"], launch.argv[-1]) == ("opus", "--verbose")
    assert "effortLevel" not in settings
    assert [entry == own for entry in settings["hooks"]["Stop"]] == [True, False]
    assert settings["permissions"]["deny"] == [f"Read(/{folder}/secret)", "Read(//etc/**)", "Read(./here)"]
    assert settings["sandbox"]["filesystem"]["denyWrite"] == [f"{folder}/out", "~/out"]


@pytest.mark.parametrize("given", ["missing.json", "{broken", '{"permissions": 3}'])
def test_bad_settings_fail_the_bridge_and_are_a_cause(make, given):
    engine = make("--settings", given)
    launch = engine.launch(None)
    assert "--settings" in launch.bridge_error
    assert launch.argv[-2:] == ["--settings", given]
    assert ["--settings" in cause.finding for cause in engine.causes()] == [True]


@pytest.mark.parametrize(("version", "subscribed"), [("2.1.200", False), ("unknown", False), ("2.2.0", True)])
def test_no_version_is_given_an_event_it_may_not_know(make, version, subscribed):
    engine = make(version=version, healthy=version != "unknown")
    assert ("Interrupt" in settings_of(engine.launch(None))["hooks"]) == subscribed


def test_a_missing_shim_blocks_nothing(make):
    settings = settings_of(make(hook=(sys.executable, "no such shim.py")).launch(None))
    ran = subprocess.run(settings["hooks"]["Stop"][0]["hooks"][0]["command"], shell=True, capture_output=True)
    assert (ran.returncode, ran.stderr) == (0, b"")


def test_limits_only_narrow_the_owners_sandbox(make):
    limits = Limits(no_read=("/office", "/billing"), no_write=("/state",), read=("/docs",), write=("/office/kelly",))
    launch = make().launch(limits)
    paths = {"denyRead": ["/office", "/billing"], "allowRead": ["/office/kelly"], "denyWrite": ["/billing", "/state"]}
    assert settings_of(launch)["sandbox"] == {"filesystem": paths}
    assert not launch.sandboxed


@pytest.mark.parametrize(
    ("record", "option", "same"),
    [({"type": "user"}, "--resume", True), (None, "--session-id", True), ({"type": "mode"}, "--session-id", False)],
)
def test_only_a_conversation_with_messages_is_resumed(make, tmp_path, record, option, same):
    if record:
        write(tmp_path / f"config/projects/elsewhere/{OLD}.jsonl", record)
    launch = make(
        "--continue", "-r", NEW, env={"CLAUDE_CONFIG_DIR": str(tmp_path / "config")}, conversation=OLD
    ).launch(None)
    assert launch.argv[-2:] == [option, launch.conversation]
    assert (launch.resumed, launch.conversation == OLD) == (option == "--resume", same)


def test_the_agents_arguments_may_choose_its_first_conversation(make):
    launch = make("--continue").launch(None)
    assert (launch.argv[-1], launch.conversation, launch.resumed) == ("--continue", None, True)
    assert "--session-id" not in launch.argv


@pytest.mark.parametrize(
    ("tied_to", "folder", "makes_one", "cwd"),
    [
        ("tree", "tree", False, "tree"),
        ("tree", None, False, None),
        ("", None, False, None),
        ("removed", None, True, None),
    ],
)
def test_a_resumed_conversation_does_nothing_twice(make, tmp_path, tied_to, folder, makes_one, cwd):
    def path(name):
        return name and str(tmp_path / name)

    (tmp_path / "tree").mkdir()
    (tmp_path / "project/lib").mkdir()
    tie = {"type": "worktree-state", "worktreeSession": {"worktreePath": path(tied_to)} if tied_to else None}
    with write(tmp_path / f".claude/projects/any/{OLD}.jsonl", tie).open("a") as file:
        file.write(json.dumps({"type": "user"}))
    args = ("--verbose", "Begin.", "-n", "first", "--file", "a:b", "c:d", "--worktree", "--add-dir", "lib")
    launch = make(*args, conversation=OLD, folder=path(folder)).launch(None)
    worktree, lib = ["--worktree"] if makes_one else [], path("project/lib") if cwd else "lib"
    assert launch.argv[launch.argv.index("--resume") :] == ["--resume", OLD, "--verbose", *worktree, "--add-dir", lib]
    assert launch.cwd == path(cwd)


def test_entering_a_worktree_by_a_name_in_use_is_a_write_to_it(make, tmp_path):
    (tree := tmp_path / "project/.claude/worktrees/fix+one").mkdir(parents=True)
    assert make().access(Call("1", "EnterWorktree", {"name": "fix/one"})) == Access(writes=(str(tree),))
    assert make().access(Call("2", "EnterWorktree", {"name": "new"})) == Access()
    assert "--worktree=fix/one" in make("-w", conversation=OLD, folder=str(tree)).launch(None).argv


@pytest.mark.parametrize(("args", "folder"), [((), "project"), (("--worktree",), "project/inner")])
def test_the_folder_that_a_wrapper_starts_it_in_is_no_move(make, tmp_path, args, folder):
    engine = make(*args)
    entry = {"sessionId": OLD, "startedAt": (time.time() + 1) * 1000}
    for cwd, expected in (("project/inner", folder), ("other", "other"), ("project/inner", folder)):
        write(tmp_path / f".claude/sessions/{os.getpid()}.json", entry | {"cwd": str(tmp_path / cwd)})
        assert engine.find_transcripts(os.getpid()).folder == str(tmp_path / expected)


def test_the_projects_settings_stay_guarded_while_it_works_in_a_worktree(make, tmp_path):
    engine = make(folder=str(tmp_path / "tree"))
    guarded = engine.hook_paths(engine.traits, engine.setup)
    assert {tmp_path / f"{name}/.claude/settings.json" for name in ("project", "tree")} < set(guarded)


OFF, ON = {"disableAllHooks": True}, {"disableAllHooks": False}
USER, PROJECT, LOCAL = ".claude/settings.json", "project/.claude/settings.json", "project/.claude/settings.local.json"


@pytest.mark.parametrize(
    ("files", "args", "named"),
    [
        ({USER: OFF, PROJECT: ON}, (), USER),
        ({USER: ON, PROJECT: OFF}, (), PROJECT),
        ({PROJECT: OFF, LOCAL: ON}, (), None),
        ({LOCAL: OFF}, (), LOCAL),
        ({LOCAL: OFF}, ("--setting-sources", "user,project"), None),
        ({USER: OFF}, ("--settings", json.dumps(ON)), None),
        ({"project/given.json": OFF}, ("--settings", "given.json"), "project/given.json"),
        ({USER: OFF, "managed/managed-settings.json": ON}, (), None),
    ],
)
def test_hooks_that_are_turned_off_stay_off_unless_the_config_opts_in(make, tmp_path, files, args, named):
    for name, content in files.items():
        write(tmp_path / name, content)
    launch, causes = make(*args).launch(None), make(*args).causes()
    assert bool(launch.bridge_error) == bool(causes) == bool(named)
    if named:
        assert settings_of(launch).get("disableAllHooks") is not False
        assert str(tmp_path / named) in causes[0].finding
        assert "enable_hooks: true" in causes[0].remedy
    opted_in = make(*args, enable_hooks=True)
    launch = opted_in.launch(None)
    assert (settings_of(launch)["disableAllHooks"], launch.bridge_error, opted_in.causes()) == (False, None, [])


@pytest.mark.parametrize(
    ("name", "policy", "has_tools"),
    [
        ("managed-mcp.json", {"mcpServers": {}}, False),
        ("managed-settings.json", {"disableSideloadFlags": True}, False),
        ("managed-settings.json", {"deniedMcpServers": [{"serverName": "inview"}]}, False),
        ("managed-settings.json", {"allowedMcpServers": []}, False),
        ("managed-settings.json", {"allowedMcpServers": [{"serverName": "inview"}]}, True),
    ],
)
def test_a_policy_against_mcp_servers_is_obeyed_and_told(make, tmp_path, name, policy, has_tools):
    file = write(tmp_path / "managed" / name, policy)
    launch = make(tools=("server",)).launch(None)
    assert ("--mcp-config" in launch.argv) is has_tools
    assert launch.why_no_tools is None if has_tools else str(file) in launch.why_no_tools


def test_managed_settings_on_macos(monkeypatch):
    monkeypatch.setattr(sys, "platform", "darwin")
    module = runpy.run_path(claude.paths.__file__, run_name=claude.paths.__name__)
    assert module["managed_settings"]() == [Path("/Library/Application Support/ClaudeCode/managed-settings.json")]


def test_the_conversation_is_found_through_a_wrapper_but_not_from_a_dead_process(make, tmp_path):
    engine, entry = make(), tmp_path / f".claude/sessions/{os.getpid()}.json"
    write(entry, {"sessionId": OLD, "startedAt": 1000})
    assert engine.find_transcripts(os.getpid()) is None
    with subprocess.Popen(["cat"], stdin=subprocess.PIPE) as child:
        write(entry.with_stem(str(child.pid)), {"sessionId": NEW, "startedAt": (time.time() + 1) * 1000})
        main = write(tmp_path / f".claude/projects/any/{NEW}.jsonl", {})
        subagent = write(main.with_suffix("") / "subagents/agent-1.jsonl", {})
        found = engine.find_transcripts(os.getpid())
    assert (found.conversation, found.main, found.subagents) == (NEW, main, (subagent,))


def test_causes_name_the_flag_variable_or_file(make, tmp_path):
    write(tmp_path / "project/.claude/settings.json", {"env": {"CLAUDE_CODE_SIMPLE": "1"}})
    assert make(env={"CLAUDE_CODE_SIMPLE": "0"}).causes() == []
    user = write(tmp_path / "config/settings.json", {"env": {"CLAUDE_CODE_SAFE_MODE": "1"}})
    managed = write(tmp_path / "managed/managed-settings.d/it.json", {"allowManagedHooksOnly": True})
    causes = make("--bare", env={"CLAUDE_CODE_SIMPLE": "true", "CLAUDE_CONFIG_DIR": str(user.parent)}).causes()
    for cause, name in zip(causes, ["--bare", "CLAUDE_CODE_SIMPLE", str(user), str(managed)], strict=True):
        assert name in cause.finding
        assert cause.remedy


def test_a_worktree_shares_its_repositorys_memory(make, tmp_path):
    (own := tmp_path / "home/owner/shop/.git/worktrees/project").mkdir(parents=True)
    (own / "gitdir").write_text(f"{tmp_path}/project/.git\n")
    (own / "commondir").write_text("../..\n")
    (tmp_path / "project/.git").write_text(f"gitdir: {own}\n")
    memory = [path for path in make().scratch_paths() if path.name == "memory"]
    assert [path.parent.name.endswith("-home-owner-shop") for path in memory] == [True]


def test_a_submodule_has_a_memory_of_its_own(make, tmp_path):
    write(tmp_path / ".git/HEAD", "")
    (tmp_path / "project/.git").write_text("gitdir: ../.git/modules/project\n")
    assert make().scratch_paths()[-1].parent.name.endswith("-project")


def test_a_background_task_of_an_unknown_shape_is_reported_and_the_turn_still_ends(make):
    engine = make(healthy=False)
    hook = hear(engine, {"hook_event_name": "Stop", "background_tasks": [{"kind": "shell"}]})
    assert (hook.event, hook.background) == (Event.TURN_END, False)
    assert engine.context_reply(hook, "Mail.")["hookSpecificOutput"]["additionalContext"] == "Mail."
    assert ["`background_tasks`" in fault for fault in engine.faults] == [True]


def test_a_slow_version_keeps_the_interrupt_hook(make):
    assert "Interrupt" in settings_of(make(version="$(sleep 5.5) 2.1.358").launch(None))["hooks"]


@pytest.mark.parametrize("version", ["unknown", "$(sleep 60) 2.1.358"])
def test_a_version_that_cannot_be_told_says_what_is_left_out(make, monkeypatch, version):
    monkeypatch.setattr(programs, "VERSION_TIMEOUT", 0.5)
    engine = make(version=version, healthy=False)
    assert engine.launch(None).bridge_error is None
    assert ["left out the Interrupt hook" in fault for fault in engine.faults] == [True]


@pytest.mark.parametrize(
    "content",
    [f'{{"env": "{SECRET}"}}', f'{{"env": {SECRET}', f'["{SECRET}"]', f'{{"permissions": {{"deny": "{SECRET}"}}}}'],
)
@pytest.mark.parametrize("inline", [False, True])
def test_bad_settings_are_never_quoted(make, tmp_path, content, inline):
    (tmp_path / "project/given.json").write_text(content)
    engine = make("--settings", content if inline and content.startswith("{") else "given.json")
    problem, [cause] = engine.launch(None).bridge_error, engine.causes()
    assert SECRET not in problem + cause.finding


def test_a_byte_that_is_not_utf8_in_the_agents_settings_costs_no_hooks(make, tmp_path):
    (tmp_path / "project/given.json").write_bytes(b'{"model": "opus", "note": "caf\xe9"}')
    settings = settings_of(make("--settings", "given.json").launch(None))
    assert (settings["model"], "Stop" in settings["hooks"]) == ("opus", True)


def test_user_settings_of_an_odd_shape_hide_no_other_cause(make, tmp_path):
    write(tmp_path / ".claude/settings.json", {"env": [], "autoMemoryDirectory": 3})
    engine = make("--bare")
    assert ["--bare" in cause.finding for cause in engine.causes()] == [True]
    assert engine.scratch_paths()[-1].name == "memory"


def test_the_files_that_hooks_depend_on_are_named_without_being_there(make, tmp_path):
    engine = make("--settings", "missing.json", "--settings", "{}")
    expected = [tmp_path / ".claude/settings.json", tmp_path / "managed", tmp_path / "project/missing.json"]
    expected += [tmp_path / f"project/.claude/{name}.json" for name in ("settings.local", "settings")]
    assert engine.hook_paths(claude.ENGINE, engine.setup) == expected


@pytest.mark.parametrize("given", [{"file_paths": "a"}, {"out_dir": ["c"]}, {"file_path": ["a"]}, None])
def test_a_call_whose_paths_cannot_be_told_is_not_let_through(make, given):
    with pytest.raises(EngineError):
        make().access(Call("1", "Artifact", given))


@pytest.mark.parametrize(
    "record",
    [
        {},
        {"type": "file-history-snapshot", "timestamp": 3, "message": 3},
        {"type": "attachment", "attachment": {"type": "skill_listing", "source": 3}},
        {"type": "system", "subtype": "api_error", "error": {"status": 500}},
    ],
)
def test_records_of_no_use_are_skipped_whatever_they_hold(make, record):
    assert read(make(), record) == []


def test_a_response_with_no_usage_is_a_fault_and_is_not_counted_as_free(make):
    message = {"id": "m", "model": "opus", "content": [], "tokens": {"input_tokens": 9, "output_tokens": 1}}
    engine = make(healthy=False)
    with pytest.raises(EngineError):
        read(engine, {"type": "assistant", "timestamp": "2027-01-02T08:00:00Z", "message": message})
    assert ["`usage`" in fault for fault in engine.faults] == [True]


# In a running team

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
