"""Copilot CLI's package against recordings of the real engine, cut down to the fields and rows that matter."""

import json
import os
import subprocess
import sys

import psutil
import pytest
from msgspec.structs import replace

import support
from inview.config.team import Agent
from inview.workers.engines.copilot import Copilot, paths
from inview.workers.engines.facts import (
    Access,
    ApiError,
    Asked,
    Call,
    Event,
    Responded,
    ScreenState,
    Setup,
    Spent,
    ToolFailed,
    ToolRan,
    TurnEnded,
)
from inview.workers.engines.fault_guard import EngineError, GuardedEngine
from inview.workers.terminal.emulator import ROWS, Terminal
from support.crew import until

RECORDINGS = support.RECORDINGS / "copilot"
SCREENS = json.loads((RECORDINGS / "screens.json").read_text())
OLD = "11111111-1111-4111-8111-111111111111"
NEW = "22222222-2222-4222-8222-222222222222"


@pytest.fixture
def make(tmp_path):
    """A test fails if one of its engines has had a fault, unless that was built with `faulty`."""
    healthy = []

    def make(*args, hook=("shim",), faulty=False, **setup):
        agent = Agent(name="kelly", command=("copilot",), cwd=str(tmp_path), args=args)
        places = {"private": tmp_path, "mail_folder": tmp_path / "mail"}
        engine = GuardedEngine(Copilot, Setup(agent=agent, env={"HOME": str(tmp_path)}, hook=hook, **places, **setup))
        if not faulty:
            healthy.append(engine)
        return engine

    yield make
    assert not [fault for engine in healthy for fault in engine.faults]


@pytest.fixture
def conversation(tmp_path):
    def conversation(name):
        (folder := tmp_path / ".copilot/session-state" / name).mkdir(parents=True)
        return folder

    return conversation


def hear(engine, label, **fields):
    payload = {"sessionId": OLD, "timestamp": 1} | fields
    return engine.on_hook(*engine.parse(json.dumps(payload).encode(), label))


def lines(name):
    return [json.loads(line) for line in (RECORDINGS / f"{name}.jsonl").read_text().splitlines()]


def read(engine, recorded, kind):
    records = (record for line in recorded for record in engine.read_line(json.dumps(line).encode(), True))
    return [record for record in records if isinstance(record, kind)]


def test_each_response_has_the_turn_of_its_prompts_hook_and_of_no_hook_when_there_was_none(make):
    recorded = lines("subagent")
    prompts = [line["data"]["input"] for line in recorded if line["type"] == "hook.start"]
    typed, errand, report = (hear(make(), "userPromptSubmitted", **prompt) for prompt in prompts)
    assert errand.subagent
    assert [record.turn for record in read(make(), recorded, Responded)] == [typed.turn, typed.turn, report.turn]
    unhooked = {record.turn for record in read(make(), (x for x in recorded if x["type"] != "hook.start"), Responded)}
    assert unhooked
    assert unhooked.isdisjoint({None, typed.turn, report.turn})


def test_a_turn_stays_open_for_its_subagent_and_the_engines_own_calls_need_no_hook(make):
    recorded = lines("subagent")
    (ended,) = read(make(), recorded, TurnEnded)
    assert ended.at == read(make(), recorded, Responded)[-1].at
    assert [record.call.name for record in read(make(), recorded, ToolRan)] == ["task", "bash"]


def test_a_failed_call_is_no_evidence_of_one_that_ran(make):
    assert [record.call.name for record in read(make(), lines("odd_calls"), ToolRan)] == ["create", "bash"]
    assert "view" in [record.call.name for record in read(make(), lines("odd_calls"), ToolFailed)]


def test_cached_tokens_are_counted_once_and_compaction_is_counted(make):
    spent = [(record.input, record.output, record.cache_read) for record in read(make(), lines("odd_calls"), Spent)]
    assert spent == [(168, 19, 39), (175, 20, 40), (182, 21, 41), (231, 28, 48)]


def test_a_limit_an_interruption_and_an_error_each_end_a_turn(make):
    assert [end.outcome for end in read(make(), lines("setbacks"), TurnEnded)] == ["failed", "interrupted", "failed"]
    errors = [(error.message, error.usage_limit) for error in read(make(), lines("setbacks"), ApiError)]
    assert errors == [("429 Usage limit reached.", True), ("400 Bad", False)]


@pytest.mark.parametrize(
    ("name", "expected"),
    {
        "idle": ScreenState("idle", box=""),
        "no_colour": ScreenState("idle", box=""),
        "bgshell": ScreenState("idle", box=""),
        "draft": ScreenState("idle", box=" ".join(["a b"] * 40)),
        "shell_mode": ScreenState("idle"),
        "no_colour_shell": ScreenState("idle"),
        "working": ScreenState("working", box=""),
        "background": ScreenState("working", box=""),
        "compacting": ScreenState("working", box=""),
        "owner_command": ScreenState("working", box="", owner_command=True),
        "permission": ScreenState("blocked", dialog="a permission prompt"),
        "trust": ScreenState("blocked", dialog="a trust dialog"),
        "signed_out": ScreenState("blocked", dialog="a sign-in dialog"),
        "picker": ScreenState(),
        "picker_no_colour": ScreenState(),
        "sidebar": ScreenState("idle", box=""),
        "sidebar_draft": ScreenState("idle", box="abc"),
        "sidebar_focused": ScreenState("idle"),
        "sidebar_no_colour": ScreenState("idle", box=""),
        "sidebar_permission": ScreenState("blocked", dialog="a permission prompt"),
        "vim_insert": ScreenState("idle", box=""),
        "vim_normal": ScreenState("idle", box="", insert_key=b"i"),
        "narrow_shell": ScreenState("idle"),
        "reader_idle": ScreenState("idle", box=""),
        "reader_working": ScreenState("working", box=""),
        "reader_owner": ScreenState("working", box="", owner_command=True),
        "reader_permission": ScreenState("blocked", dialog="a permission prompt"),
        "tab": ScreenState(),
    }.items(),
)
def test_screens(make, name, expected):
    rows, (column, row) = SCREENS[name]["rows"], SCREENS[name]["cursor"]
    terminal = Terminal(lambda _: None)
    terminal.feed(("\r\n".join([""] * (ROWS - len(rows)) + rows) + f"\x1b[{row + 1};{column + 1}H").encode())
    terminal.feed(b"\x1b[?25h" if SCREENS[name].get("visible", True) else b"\x1b[?25l")
    screen = make().read_screen(terminal)
    assert replace(screen, quote="") == expected
    if name.endswith("permission") and screen.quote:
        assert "\ntouch x\nDo you want to run this command?\n" in screen.quote


def test_a_form_between_two_lines_is_a_question(make):
    rows = ["─" * 60, " owners needs information.", " Which one?", "", " ❯ A", "   B", "", " esc cancel", "─" * 60]
    terminal = Terminal(lambda _: None)
    terminal.feed("\r\n".join([" Earlier words.", *rows]).encode())
    quote = "owners needs information.\nWhich one?\n❯ A\n  B\nesc cancel"
    assert make().read_screen(terminal) == ScreenState("blocked", dialog="a question", quote=quote)


def asked_after(engine, message):
    return hear(engine, "notification", notification_type="permission_prompt", message=message).asked


def test_a_notification_is_quoted_with_the_call_that_it_is_about(make):
    engine = make()
    calls = [
        ("bash", {"command": "touch a"}),
        ("bash", {"command": "touch ab /far/away"}),
        ("edit", {"path": "/proj/a", "old_str": "1", "new_str": "first"}),
        ("edit", {"path": "a", "old_str": "2", "new_str": "second"}),
        ("apply_patch", "*** Begin Patch\n*** Add File: b\n+patched\n*** End Patch"),
    ]
    for name, arguments in calls:
        hear(engine, "preToolUse", toolName=name, toolArgs=arguments)
    assert asked_after(engine, "Run command: touch a") == Asked("asks to run a command", "touch a", is_open=True)
    assert asked_after(engine, "Path permission needed: /far/away").quote == "/far/away\nfor: touch ab /far/away"
    assert asked_after(engine, "Run command: touch ab /far/away").quote == "touch ab /far/away"
    assert "with: first" in asked_after(engine, "Edit file: /proj/a").quote
    assert "with: second" in asked_after(engine, "Edit file: /proj/a").quote
    assert "+patched" in asked_after(engine, "Edit file: /proj/b").quote
    unknown = Asked("asks for a permission", "Something new: else", is_open=True)
    assert asked_after(engine, "Something new: else") == unknown


def test_a_subagents_request_is_known_by_its_call(make):
    engine = make()
    hear(engine, "preToolUse", agentId="helper", toolName="bash", toolArgs={"command": "make"})
    assert hear(engine, "notification", notification_type="permission_prompt", message="Run command: make").subagent


def test_the_permission_hook_is_not_asked_for_since_it_comes_before_the_engines_rules(make, tmp_path):
    make().launch(None)
    hooks = json.loads((tmp_path / "plugin/hooks.json").read_text())["hooks"]
    assert "notification" in hooks and "permissionRequest" not in hooks


def test_the_prompt_that_continues_a_turn_is_no_new_turn(make):
    engine = make()
    engine.context_reply(hear(engine, "agentStop"), "Mail.")
    assert hear(engine, "userPromptSubmitted", prompt="Mail.").event is Event.OTHER
    assert hear(engine, "userPromptSubmitted", prompt="Mail.").event is Event.PROMPT


def test_the_same_command_has_the_same_result_in_another_shell(make):
    results = [{"textResultForLlm": f"no\n<shellId: {number} completed with exit code 1>"} for number in (1, 2)]
    first, second = (hear(make(), "postToolUse", toolName="bash", toolResult=result).result for result in results)
    assert first == second
    assert "exit code 1" in first


@pytest.mark.parametrize(
    ("tool", "arguments", "expected"),
    [
        ("view", {"path": "a"}, Access(reads=("a",))),
        ("read_file", {"filePath": "a"}, Access(reads=("a",))),
        ("grep_search", {"query": "x"}, Access(searches=(".",))),
        ("lsp", {"operation": "hover", "file": "a"}, Access(reads=("a",))),
        ("paint", {"prompt": "x", "input_images": [{"path": "a"}, {"image_id": "b"}]}, Access(reads=("a",))),
        ("edit", {"path": "a"}, Access(writes=("a",))),
        ("str_replace_editor", {"command": "insert", "path": "a"}, Access(writes=("a",))),
        ("apply_patch", "*** Update File: a\n*** Move to: b \n*** Delete File: c", Access(writes=("a", "b", "c"))),
        ("grep", {"pattern": "x"}, Access(searches=(".",))),
        ("rg", {"pattern": "x", "paths": ["a", ".."]}, Access(searches=("a", ".."))),
        ("glob", {"pattern": "../*", "paths": "src"}, Access(searches=("src/../*",))),
    ],
)
def test_access(make, tool, arguments, expected):
    assert make().access(Call(tool, tool, arguments)) == expected


def test_a_patch_that_names_no_file_cannot_be_checked(make):
    with pytest.raises(EngineError, match="no file"):
        make().access(Call("", "apply_patch", "*** Begin Patch"))


def test_a_missing_shim_fails_no_hook(make, tmp_path):
    make(hook=(str(tmp_path / "gone away"),)).launch(None)
    (handler,) = json.loads((tmp_path / "plugin/hooks.json").read_text())["hooks"]["preToolUse"]
    result = subprocess.run(["sh", "-c", handler["bash"]], capture_output=True)
    assert (result.returncode, result.stdout, result.stderr) == (0, b"", b"")


def test_the_agents_own_arguments_choose_only_its_first_conversation(make, conversation):
    first = make("--continue", "--model", "m").launch(None)
    assert (first.argv[-3:], first.conversation, first.resumed) == (["--continue", "--model", "m"], None, True)
    events = conversation(OLD) / "events.jsonl"
    assert not make(conversation=OLD).launch(None).resumed
    events.write_text('{"type":"user.message","data":{}}\n')
    later = make("--continue", "--name", "n", "--model", "m", conversation=OLD).launch(None)
    assert (later.argv[-3:], later.resumed) == ([f"--session-id={OLD}", "--model", "m"], True)
    assert "--continue" not in later.argv


def test_only_the_lock_of_an_engine_that_has_died_is_removed(make, conversation):
    folder = conversation(OLD)
    with subprocess.Popen(["true"]) as dead:
        until(lambda: psutil.Process(dead.pid).status() == psutil.STATUS_ZOMBIE)
        for pid in (dead.pid, os.getpid()):
            (folder / f"inuse.{pid}.lock").touch()
        make(conversation=OLD).launch(None)
    assert [lock.name for lock in folder.iterdir()] == [f"inuse.{os.getpid()}.lock"]


def test_of_the_open_conversations_the_last_opened_or_prompted_is_current(make, conversation):
    engine, old, new = make(), conversation(OLD), conversation(NEW)
    with (old / "inuse.1.hold").open("w"), (new / "inuse.1.hold").open("w"):
        os.utime(old / "inuse.1.hold", (1, 1))
        os.utime(new / "inuse.1.hold", (2, 2))
        files = engine.find_transcripts(os.getpid())
        assert (files.conversation, files.subagents) == (NEW, (old.resolve() / "events.jsonl",))
        hear(engine, "userPromptSubmitted", sessionId=OLD)
        assert engine.find_transcripts(os.getpid()).conversation == OLD


def test_the_hold_on_the_engines_own_package_is_no_conversation(make, tmp_path):
    with (tmp_path / "inuse.1.hold").open("w"):
        assert make().find_transcripts(os.getpid()) is None


@pytest.mark.parametrize("folder", [".github/hooks", ".copilot/installed-plugins/market/checks/hooks", "given"])
def test_a_turn_is_not_continued_where_that_would_replace_the_reply_of_an_owners_hook(make, tmp_path, folder):
    (hooks := tmp_path / folder).mkdir(parents=True)
    (hooks / "checks.json").write_text('{"hooks": {"agentStop": []}}')
    engine = make("--plugin-dir", "given")
    engine.launch(None)
    assert not hear(engine, "agentStop").may_continue


def test_a_policy_against_plugins_hooks_is_named(make, tmp_path, monkeypatch):
    policy = tmp_path / "policy.json"
    monkeypatch.setattr(paths, "managed_settings", lambda: policy)
    assert not make().causes()
    policy.write_text('{"allowManagedHooksOnly": true}')
    (cause,) = make().causes()
    assert str(policy) in cause.finding


def test_a_stop_hook_is_found_up_to_the_top_of_the_repository_whatever_its_files_encoding(tmp_path):
    def may_continue():
        agent = Agent(name="kelly", command=("copilot",), cwd=str(folder))
        setup = Setup(agent=agent, env={"HOME": str(tmp_path)}, private=tmp_path, mail_folder=tmp_path, hook=())
        engine = GuardedEngine(Copilot, setup)
        engine.launch(None)
        return hear(engine, "agentStop").may_continue

    (folder := tmp_path / "project/part").mkdir(parents=True)
    (hooks := tmp_path / ".github/hooks").mkdir(parents=True)
    (hooks / "checks.json").write_bytes(b'\xef\xbb\xbf{"hooks": {"agentStop": []}} // caf\xe9')
    assert not may_continue()
    (tmp_path / "project/.git").mkdir()
    (tmp_path / "project/.git/HEAD").touch()
    assert may_continue()


@pytest.mark.parametrize("fields", [{}, {"toolName": ["create"]}, {"toolName": "create", "cwd": {}}])
def test_a_tool_hook_that_cannot_be_checked_is_unreadable(make, fields):
    with pytest.raises(EngineError):
        hear(make(faulty=True), "preToolUse", **fields)


def test_a_result_of_a_new_shape_is_named_and_the_hook_still_counts(make):
    engine = make(faulty=True)
    assert hear(engine, "postToolUse", toolName="bash", toolResult=["new"]).event is Event.AFTER_TOOL
    (fault,) = engine.faults
    assert "toolResult" in fault


@pytest.mark.parametrize("counts", [{"inputTokens": {"fresh": 5}}, {"inputTokens": 5, "cacheReadTokens": {"short": 1}}])
def test_usage_of_a_new_shape_is_not_counted_as_zero(make, counts):
    record = next(line for line in lines("odd_calls") if line["type"] == "session.usage_record")
    record["data"]["usage"] = {"model": "m", "outputTokens": 1} | counts
    with pytest.raises(EngineError, match="Tokens"):
        read(make(faulty=True), [record], Spent)


def test_a_record_of_an_unused_type_may_have_any_shape(make):
    assert not read(make(), [{"type": "session.new_kind", "timestamp": [], "data": 1}], object)


def test_the_token_counts_that_a_provider_does_give_are_counted_and_the_owner_is_told_of_the_rest(make):
    engine = make(faulty=True)
    data = {"model": "m", "compactionTokensUsed": {"inputTokens": 5000}}
    line = {"type": "session.compaction_complete", "id": "r", "timestamp": "1970-01-01T00:00:01Z", "data": data}
    assert engine.read_line(json.dumps(line).encode(), main=True) == [Spent(1, "r", "m", 5000, 0)]
    assert "caps may not hold" in engine.faults[0]


def test_a_language_servers_rename_may_change_the_whole_checkout(make, tmp_path):
    (tmp_path / "project/.git").mkdir(parents=True)
    engine, top = make(), (str(tmp_path / "project"),)
    rename = {"operation": "rename", "file": "a"}
    call = hear(engine, "preToolUse", toolName="lsp", toolArgs=rename, cwd=str(tmp_path / "project/part")).call
    assert engine.access(call) == Access(writes=("a",), rewrites=top)
    assert engine.access(Call("", "lsp", {"operation": "workspaceSymbol", "query": "x"})) == Access(searches=top)


def test_on_macos_the_policy_is_under_application_support(make, monkeypatch):
    engine = make()
    monkeypatch.setattr(sys, "platform", "darwin")
    assert str(paths.managed_settings()) == "/Library/Application Support/GitHubCopilot/managed-settings.json"
    assert paths.managed_settings().parent in engine.hook_paths(Copilot, engine.setup)


def test_the_updater_is_off(make):
    assert make().launch(None).env["COPILOT_AUTO_UPDATE"] == "false"


def own_words(launch):
    return [word for word in launch.argv[1:] if not word.startswith(("--plugin-dir", "--add-dir"))]


def test_a_worktree_is_made_once_and_the_conversation_goes_on_there(make, conversation):
    args = ["-C", "part", "-w", "topic", "--fleet", "-i", "Begin.", "--model", "m"]
    assert own_words(make(*args).launch(None)) == args
    assert own_words(make(*args, conversation=OLD).launch(None)) == args  # Earlier releases saved an id that never ran.
    conversation(OLD)
    later = make(*args, conversation=OLD, folder="/worktree").launch(None)
    assert (own_words(later), later.cwd) == ([f"--session-id={OLD}", "--model", "m"], "/worktree")


def test_a_first_prompt_is_given_until_it_has_been_sent(make, conversation):
    first = make("-i", "Begin.").launch(None).conversation
    assert "Begin." in make("-i", "Begin.", conversation=first).launch(None).argv
    assert "Begin." not in make("-i", "Begin.", conversation=NEW).launch(None).argv  # after /clear
    (conversation(first) / "events.jsonl").write_text('{"type":"user.message","data":{}}\n')
    assert "Begin." not in make("-i", "Begin.", conversation=first).launch(None).argv


def test_the_log_tells_the_conversation_on_screen_and_only_a_folder_stored_in_this_run_is_believed(
    make, conversation, tmp_path
):
    engine, old, new = make(conversation=OLD), conversation(OLD), conversation(NEW)
    (old / "workspace.yaml").write_text(f"cwd: {old}\n")
    (new / "workspace.yaml").write_text(f"name: 'a: b'\ncwd: '{new}'\n")
    engine.launch(None)
    log = (tmp_path / "process-1-1.log").open("w", buffering=1)
    with log, (old / "inuse.1.hold").open("w"), (new / "inuse.1.hold").open("w"):
        for shown, folder in ((OLD, None), (NEW, str(new)), (OLD, None)):
            log.write(f"2027-01-04T14:34:48.301Z [INFO] Registering foreground session: {shown}\n")
            files = engine.find_transcripts(os.getpid())
            assert (files.conversation, files.folder) == (shown, folder)
