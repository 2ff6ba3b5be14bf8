"""Gemini CLI's package against recordings of version 0.72.0, with no engine running."""

import hashlib
import io
import json
import os
import shlex
import subprocess
import time
from collections import Counter
from datetime import UTC, datetime
from pathlib import Path

import pytest

import support
from inview.config.team import Agent
from inview.workers.engines.facts import (
    Access,
    ApiError,
    Call,
    Event,
    Hook,
    Prompted,
    Responded,
    ScreenState,
    Setup,
    Spent,
    ToolRan,
    TurnEnded,
)
from inview.workers.engines.fault_guard import EngineError, GuardedEngine
from inview.workers.engines.gemini import Gemini
from inview.workers.terminal.emulator import Terminal

RECORDINGS = support.RECORDINGS / "gemini"
RUN = [json.loads(line) for line in (RECORDINGS / "run.jsonl").read_text().splitlines()]
SCREENS = json.loads((RECORDINGS / "screens.json").read_text())
WAKE_LINE = "Act on the inview mail attached to this message."
FIRST, SECOND, THIRD = (f"{digit * 8}-0000-4000-8000-000000000000" for digit in "123")
PROMPT = {"id": "p", "type": "user", "content": [{"text": "Hello"}]}


@pytest.fixture
def owners(tmp_path):
    return tmp_path / "the owner" / ".gemini"


@pytest.fixture
def make(tmp_path, owners):
    """A test fails if one of its engines has had a fault, unless that was built with `faulty`."""
    (tmp_path / "project").mkdir()

    healthy = []

    def make(*args, command=("gemini",), faulty=False, conversation=None, env=None):
        agent = Agent(name="kelly", command=command, args=args, cwd=str(tmp_path / "project"))
        setup = Setup(
            agent=agent,
            env={"HOME": str(owners.parent), **(env or {})},
            private=tmp_path / "private",
            mail_folder=tmp_path / "mail",
            hook=(str(tmp_path / "no such shim"),),
            tools=("tools", "--serve"),
            conversation=conversation,
        )
        engine = GuardedEngine(Gemini, setup)
        if not faulty:
            healthy.append(engine)
        return engine

    yield make
    assert not [fault for engine in healthy for fault in engine.faults]


def write(file, *values):
    file.parent.mkdir(parents=True, exist_ok=True)
    file.write_text("".join(json.dumps(value) + "\n" for value in values))
    return file


def home_of(launch):
    return Path(launch.env["GEMINI_CLI_HOME"], ".gemini")


def stamp(seconds_ahead):
    return datetime.fromtimestamp(datetime.now().timestamp() + seconds_ahead, UTC).isoformat()


def session(project, conversation, started, *records, name="a"):
    file = project / "chats" / f"session-{name}-{conversation[:8]}.jsonl"
    return write(file, {"sessionId": conversation, "startTime": stamp(started)}, *records)


def hear(engine, payload):
    hook = engine.on_hook(*engine.parse(json.dumps(payload).encode(), ""))
    assert not engine.faults
    return hook


def read(engine, record, main=True):
    records = engine.read_line(json.dumps(record).encode(), main)
    assert not engine.faults
    return records


def replay(engine, entries):
    hooks, records = [], []
    for entry in entries:
        if "hook" in entry:
            hooks.append(hear(engine, entry["hook"]))
        else:
            records += read(engine, entry["record"], entry["main"])
    return hooks, records


def only(kind, records):
    return [record for record in records if isinstance(record, kind)]


def unheard_turns(hooks, records):
    return {record.turn for record in only(Responded, records)} - {hook.turn for hook in hooks}


def keys(hooks, event):
    return Counter(hook.call.key for hook in hooks if hook.event is event)


# Hooks against the transcript


@pytest.mark.parametrize("entries", [RUN, sorted(RUN, key=lambda entry: "record" in entry)], ids=["live", "read late"])
def test_a_healthy_run_matches_throughout(make, entries):
    hooks, records = replay(make(), entries)
    assert not unheard_turns(hooks, records)
    assert len(only(Prompted, records)) == 10
    ran = Counter(record.call.key for record in only(ToolRan, records))
    assert ran.total() == 7  # a subagent's too, and one whose command the owner's hook rewrote
    assert ran == keys(hooks, Event.BEFORE_TOOL) == keys(hooks, Event.AFTER_TOOL)


@pytest.mark.parametrize("prompt", ["work", "delegate", "More mail.", "fail", "long", "last"])
def test_the_first_response_after_hooks_die_is_unmatched(make, prompt):
    death = next(index for index, entry in enumerate(RUN) if entry.get("hook", {}).get("prompt") == prompt)
    engine = make()
    hooks, _ = replay(engine, RUN[:death])
    _, records = replay(engine, [entry for entry in RUN[death:] if "record" in entry])
    assert unheard_turns(hooks, only(Responded, records)[:1])
    assert not only(Prompted, records)


def test_a_later_hook_of_the_turn_makes_up_for_a_lost_prompt_hook(make):
    entries = [entry for entry in RUN if entry.get("hook", {}).get("hook_event_name") != "BeforeAgent"]
    first_turn = next(index for index, entry in enumerate(entries) if "prompt_response" in entry.get("hook", {}))
    assert not unheard_turns(*replay(make(), entries[: first_turn + 1]))


def test_usage_is_what_the_mock_reported(make):
    spent = only(Spent, replay(make(), RUN)[1])
    assert (spent[0].model, spent[0].input, spent[0].output, spent[0].cache_read) == ("gemini-2.5-pro", 112, 11, 31)
    assert sum(each.input + each.output + each.cache_read for each in spent) == 3056


def test_errors_and_escape_end_the_turn(make):
    _, records = replay(make(), RUN)
    assert [error.usage_limit for error in only(ApiError, records)] == [False, True]
    assert only(ApiError, records)[1].message == "Usage limit reached."
    outcomes = [record.outcome for record in only(TurnEnded, records) if record.outcome != "done"]
    assert outcomes == ["failed", "interrupted", "failed"]


def test_a_response_with_text_and_a_call_leaves_the_turn_open(make):
    first_tool = next(index for index, entry in enumerate(RUN) if "tool_name" in entry.get("hook", {}))
    engine = make()
    _, records = replay(engine, [entry for entry in RUN[: first_tool + 4] if "record" in entry])
    assert isinstance(records[-1], Responded)


@pytest.mark.parametrize(("last", "event"), [("error", Event.TURN_FAILED), ("gemini", Event.TURN_END)])
def test_the_transcript_tells_whether_a_turn_failed(make, tmp_path, last, event):
    file = write(tmp_path / "chat.jsonl", {"type": "gemini"}, {"type": last}, {"type": "info"}, {"$set": {}})
    payload = {"hook_event_name": "AfterAgent", "transcript_path": str(file), "prompt_response": "Partly."}
    assert hear(make(), payload).event is event


def test_a_turn_that_goes_on_is_no_new_prompt(make):
    engine = make()
    prompt = {"hook_event_name": "BeforeAgent", "timestamp": stamp(0), "prompt": "More mail."}
    reply = engine.context_reply(Hook(event=Event.TURN_END, name="AfterAgent"), "More mail.")
    assert reply == {"decision": "block", "reason": "More mail."}
    assert [hear(engine, prompt).event for _ in range(2)] == [Event.OTHER, Event.PROMPT]


@pytest.mark.parametrize("source", ["resume", "clear"])
def test_a_start_reply_that_gemini_would_drop_goes_with_the_next(make, source):
    engine = make()
    assert not engine.context_reply(
        hear(engine, {"hook_event_name": "SessionStart", "source": source}), "You are Kelly."
    )
    replies = [engine.context_reply(Hook(event=Event.PROMPT, name="BeforeAgent"), "Mail.") for _ in range(2)]
    assert [reply["hookSpecificOutput"]["additionalContext"] for reply in replies] == [
        "You are Kelly.\n\nMail.",
        "Mail.",
    ]


def test_equal_shell_results_are_equal_in_different_processes(make):
    results = [{"llmContent": f"Output: hi\nProcess Group PGID: {group}\n"} for group in (1, 2)]
    assert {hear(make(), {"tool_response": result}).result for result in results} == {"Output: hi\n"}


RESPONSE = {"id": "r", "type": "gemini", "timestamp": stamp(0), "tokens": {"input": 5, "output": 2, "cached": 0}}


@pytest.mark.parametrize(
    "change",
    [
        {"tokens": {"prompt": 5, "output": 2, "cached": 0}},
        {"tokens": 7},
        {"toolCalls": {"0": {}}},
        {"toolCalls": [{"id": "c", "name": "write_file", "args": {}, "state": "success"}]},
    ],
)
def test_usage_or_calls_of_a_new_shape_are_a_fault(make, change):
    engine = make(faulty=True)
    assert only(Spent, read(engine, RESPONSE))
    with pytest.raises(EngineError):
        read(engine, RESPONSE | change)
    assert engine.faults


def test_text_of_a_new_shape_costs_no_usage(make):
    engine = make(faulty=True)
    assert only(Spent, engine.read_line(json.dumps(RESPONSE | {"content": 7}).encode(), True))
    assert "`content`" in engine.faults[0]


def test_a_record_of_an_unknown_type_is_skipped(make):
    assert read(make(), {"type": "novel", "timestamp": 7, "content": 7}) == []


# The screen


@pytest.mark.parametrize("titled", [True, False])
@pytest.mark.parametrize(
    ("name", "look"),
    [
        ("idle", ScreenState("idle", "")),
        ("unfocused", ScreenState("idle", "")),
        ("wake-line", ScreenState("idle", WAKE_LINE)),
        ("unfocused-wake-line", ScreenState("idle", WAKE_LINE)),
        ("draft", ScreenState("idle", "draft second")),
        ("working", ScreenState("working", "")),
        ("shell-mode", ScreenState("idle")),
        ("owner-command", ScreenState("working", owner_command=True)),
        ("history-search", ScreenState()),
        ("resume-picker", ScreenState()),
        ("model-picker", ScreenState("blocked", dialog="a dialog")),
        ("question", ScreenState("blocked", dialog="a dialog")),
        ("permission", ScreenState("blocked", dialog="a permission prompt")),
        ("trust", ScreenState("blocked", dialog="a trust dialog")),
        ("key", ScreenState("blocked", dialog="an API key dialog")),
        ("sign-in", ScreenState("blocked", dialog="a sign-in dialog")),
        ("usage-limit", ScreenState("blocked", dialog="a usage limit dialog")),
    ],
)
def test_screens(make, name, look, titled):
    screen, terminal = SCREENS[name], Terminal(lambda _: None)
    column, row = screen["cursor"]
    title = f"\x1b]0;{screen['title']}\x07" if titled else ""
    terminal.feed((title + "\r\n".join(screen["rows"]) + f"\x1b[{row + 1};{column + 1}H").encode())
    seen = make().read_screen(terminal)
    assert (seen.state, seen.box, seen.dialog) == (look.state, look.box, look.dialog)
    assert seen.owner_command == look.owner_command
    assert bool(seen.limit) == (name == "usage-limit")


def test_the_usage_limit_dialog_tells_the_reset_time(make):
    terminal = Terminal(lambda _: None)
    terminal.feed("\r\n".join(SCREENS["usage-limit"]["rows"]).encode())
    limit = make().read_screen(terminal).limit
    assert limit.message == "Usage limit reached for all Pro models."
    assert time.localtime(limit.resets_at)[3:5] == (9, 18)
    assert -300 <= limit.resets_at - limit.at <= 25 * 3600


def test_it_is_not_idle_until_a_resumed_history_is_loaded(make, owners):
    file = session(owners / "tmp" / "project", FIRST, -60, PROMPT)
    os.utime(file, (0, 0))
    engine, terminal = make(conversation=FIRST), Terminal(lambda _: None)
    engine.launch(None)
    terminal.feed("\r\n".join(SCREENS["idle"]["rows"]).encode())
    assert engine.read_screen(terminal).state is None
    os.utime(file, (time.time() + 1,) * 2)
    assert engine.read_screen(terminal).state == "idle"


def test_a_stub_in_the_conversations_own_file_is_not_its_history(make, owners):
    file = session(owners / "tmp" / "project", FIRST, -60, PROMPT)
    engine, terminal = make(conversation=FIRST), Terminal(lambda _: None)
    engine.launch(None)
    terminal.feed("\r\n".join(SCREENS["idle"]["rows"]).encode())

    def state_after(*records):
        with file.open("a") as lines:
            lines.writelines(json.dumps(record, separators=(",", ":")) + "\n" for record in records)
        os.utime(file, (time.time() + 1,) * 2)
        return engine.read_screen(terminal).state

    assert state_after({"sessionId": FIRST}, {"$set": {"messages": []}}) is None
    assert state_after({"$set": {"sessionId": FIRST}}, {"$set": {"messages": [PROMPT]}}) == "idle"


def test_a_resumes_stub_is_removed_before_gemini_can_delete_the_conversation_with_it(make):
    (temp,) = (home_of(make().launch(None)) / "tmp").iterdir()
    kept = [
        session(temp, FIRST, -60, PROMPT),
        session(temp, FIRST, -20, PROMPT, name="more"),
        session(temp, SECOND, -9),
    ]
    stub = session(temp, FIRST, -30, name="stub")
    make().launch(None)
    assert not stub.exists()
    assert all(file.exists() for file in kept)


# Paths


@pytest.mark.parametrize(
    ("name", "arguments", "access"),
    [
        ("read_file", {"file_path": "a"}, Access(reads=("a",))),
        ("read_file", {"file_path": "%2e%2e/a"}, Access(reads=("%2e%2e/a", "../a"))),
        ("write_file", {"file_path": "@../a"}, Access(writes=("@../a", "../a"))),
        ("write_file", {"file_path": ".\0./a"}, Access(writes=("../a",))),
        ("replace", {"file_path": "/b/a", "old_string": "x"}, Access(writes=("/b/a",))),
        ("replace", {"file_path": "new", "old_string": ""}, Access(writes=("new",))),
        ("list_directory", {"dir_path": "/b"}, Access(reads=("/b",))),
        ("grep_search", {"pattern": "x", "dir_path": "/b"}, Access(searches=("/b",))),
        ("grep_search", {"pattern": "x"}, Access(searches=(".", "/more"))),
        ("glob", {"pattern": "../*", "dir_path": "b"}, Access(searches=("b/../*",))),
        ("read_many_files", {"include": ["*.md"]}, Access(searches=("*.md", "/more/*.md"))),
        ("run_shell_command", {"command": "ls"}, Access()),
    ],
)
def test_access(make, name, arguments, access):
    engine = make("--include-directories=/more")
    engine.launch(None)
    assert engine.access(Call("", name, arguments)) == access


def test_an_edit_whose_file_gemini_would_search_for_cannot_be_judged(make):
    with pytest.raises(EngineError, match="give the full path"):
        make().access(Call("", "replace", {"file_path": "somewhere.py", "old_string": "x"}))


@pytest.mark.parametrize("arguments", [None, {}, {"file_path": ["a"]}])
def test_a_write_that_names_no_file_cannot_be_judged(make, arguments):
    with pytest.raises(EngineError):
        make().access(Call("", "write_file", arguments))


# Starting


def test_building_it_and_naming_its_hook_files_opens_nothing(make, monkeypatch):
    setup = make().setup
    with monkeypatch.context() as patch:
        patch.setattr(io, "open", None)
        assert Gemini.launcher_type.hook_paths(setup)
        for name in ("stat", "lstat", "scandir"):
            patch.setattr(os, name, None)
        Gemini(setup)


def test_the_owners_files_are_kept_and_left_alone(make, owners):
    kept = ["oauth_creds.json", "policies/deny.toml", "extensions/theirs/gemini-extension.json", "../notes/a"]
    for name in kept:
        write(owners / name, name)
    text = '{"mcpServers": {"theirs": {"url": "http://x/*y*/"}}, // a comment\n "policyPaths": ["~/notes"]}'
    (owners / "settings.json").write_text(text)
    home = home_of(make().launch(None))
    assert [json.loads((home / name).read_text()) for name in kept] == kept
    assert json.loads((home / "settings.json").read_text())["mcpServers"] == {
        "theirs": {"url": "http://x/*y*/"},
        "inview": {"command": "tools", "args": ["--serve"], "trust": True},
    }
    assert (owners / "settings.json").read_text() == text
    assert [path.name for path in (owners / "extensions").iterdir()] == ["theirs"]


def test_a_refreshed_login_does_not_outlive_the_owners(make, owners):
    login = write(owners / "oauth_creds.json", "old")
    own = home_of(make().launch(None)) / login.name
    write(own.with_suffix(".tmp"), "refreshed").replace(own)
    login.unlink()
    make().launch(None)
    assert not own.exists()
    write(own, "signed in at the agent's terminal")
    make().launch(None)
    assert own.exists()


def test_broken_settings_are_named(make, owners):
    write(owners / "settings.json").write_text("{oops")
    with pytest.raises(EngineError, match=r"settings\.json is not valid JSON"):
        make(faulty=True).launch(None)


@pytest.mark.parametrize("name", ["the owner", "project"])
@pytest.mark.parametrize(
    "content",
    [
        b'// caf\xe9\n{"hooksConfig": {"enabled": false}}',
        b'{"hooksConfig": // why\r\n {"enabled": false}, "note": "caf\xe9"}\r\n',
        b'{"hooksConfig": {"enabled": false}} /* never closed',
        b'{"hooksConfig": {"enabled": false, "disabled": 1}, "mcpServers": null, "mcp": {"allowed": "a"}}',
        b'{"hooksConfig": {"enabled": false}, "context": {"includeDirectories": 1}, "note": "~/%b"}' % (b"x" * 300),
    ],
    ids=["Latin-1", "CRLF", "open comment", "odd shapes", "long name"],
)
def test_settings_are_read_as_gemini_reads_them(make, tmp_path, name, content):
    (file := write(tmp_path / name / ".gemini/settings.json")).write_bytes(content)
    engine = make()
    engine.launch(None)
    assert str(file) in engine.causes()[0].finding
    assert not engine.faults


@pytest.mark.parametrize("name", ["the owner", "project"])
@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b'/* a\n b */\n{"key": hunter2}', "line 3 column 9"),
        (b'\xef\xbb\xbf{"key": "hunter2"}', "byte order mark"),
        (b'["hunter2"]', "JSON object"),
        (b'{"hunter2": NaN}', "not finite"),
        (b"", "line 1 column 1"),
    ],
)
def test_settings_that_gemini_would_refuse_are_named_and_not_quoted(make, tmp_path, name, content, cause):
    (file := write(tmp_path / name / ".gemini/settings.json")).write_bytes(content)
    with pytest.raises(EngineError, match=cause) as raised:
        make(faulty=True).launch(None)
    assert str(file) in str(raised.value)
    assert "hunter2" not in str(raised.value)


def test_a_broken_system_file_that_gemini_skips_is_no_obstacle(make, tmp_path):
    (file := tmp_path / "system.json").write_text("{oops")
    file.chmod(0o666)
    make(env={"GEMINI_CLI_SYSTEM_SETTINGS_PATH": str(file)}).launch(None)


def test_a_missing_shim_refuses_nothing(make):
    hooks = json.loads((home_of(make().launch(None)) / "extensions/inview/hooks/hooks.json").read_text())["hooks"]
    done = subprocess.run(["bash", "-c", hooks["BeforeTool"][0]["hooks"][0]["command"]], capture_output=True)
    assert (done.returncode, done.stdout, done.stderr) == (0, b"", b"")


def test_a_list_of_extensions_gains_inviews(make):
    assert make("-e", "none").launch(None).argv == ["gemini", "-e", "none", "--extensions", "inview"]


def test_the_owners_conversation_is_adopted(make, owners):
    file = session(owners / "tmp" / "project", FIRST, -60, PROMPT)
    session(owners / "tmp" / "project", FIRST, -30, name="0-stub")
    engine = make("--resume", "latest", "-y", conversation=FIRST)
    launch = engine.launch(None)
    assert (launch.argv, launch.resumed) == (["gemini", "-y", "--resume", FIRST], True)
    assert engine.find_transcripts(0).main.resolve() == file
    assert shlex.split(engine.resume_command(FIRST)) == ["gemini", "--session-file", str(file)]


@pytest.mark.parametrize(
    "records",
    [
        [],
        [PROMPT | {"content": [{"text": "<hook_context>You are Kelly.</hook_context>"}]}],
        [PROMPT, {"$patch": {"removeIds": ["p"]}}, {"id": "e", "type": "error", "content": "[API Error: bad]"}],
        [PROMPT, {"id": "r", "type": "gemini", "content": "Hi"}, {"$rewindTo": "p"}],
    ],
)
def test_a_conversation_with_no_turn_starts_anew(make, owners, records):
    session(owners / "tmp" / "project", FIRST, -60, *records)
    launch = make(conversation=FIRST).launch(None)
    assert (launch.argv, launch.resumed) == (["gemini"], False)


def test_a_conversation_in_the_agents_state_folder_is_resumed(make, tmp_path):
    project = hashlib.sha256(bytes((tmp_path / "project").resolve())).hexdigest()[:12]
    file = write(tmp_path / f"private/gemini-chats/{project}/session-a-{FIRST[:8]}.jsonl", {"sessionId": FIRST}, PROMPT)
    engine = make(conversation=FIRST)
    assert engine.launch(None).resumed
    assert engine.find_transcripts(0).main.resolve() == file


def test_a_history_of_an_unknown_shape_is_left_to_gemini(make, owners):
    session(owners / "tmp" / "project", FIRST, -60, {"type": "user", "key": "p"})
    assert make(conversation=FIRST).launch(None).resumed


def test_half_written_files_are_read_once_they_are_whole(make):
    engine = make()
    (project,) = (home_of(engine.launch(None)) / "tmp").iterdir()
    typed = [{"sessionId": FIRST, "timestamp": stamp(2), "message": "Hello"}]
    files = {file: file.read_bytes() for file in (session(project, FIRST, 1), write(project / "logs.json", typed))}
    for cut in (b"", b'{"sessionId": "\xc3'):
        for file in files:
            file.write_bytes(cut)
        assert engine.find_transcripts(0) is None
    for file, content in files.items():
        file.write_bytes(content)
    assert engine.find_transcripts(0).conversation == FIRST
    assert not engine.faults


def test_the_transcript_follows_clear_but_not_a_nested_engine(make):
    engine = make()
    (project,) = (home_of(engine.launch(None)) / "tmp").iterdir()
    assert engine.find_transcripts(0) is None
    session(project, FIRST, 1)
    typed = [{"sessionId": FIRST, "timestamp": stamp(2), "message": "Run gemini -p."}]
    os.utime(write(project / "logs.json", typed), (2, 2))
    session(project, SECOND, 3)
    assert engine.find_transcripts(0).conversation == FIRST
    write(project / "logs.json", [*typed, {"sessionId": FIRST, "timestamp": stamp(4), "message": "/clear"}])
    session(project, THIRD, 5)
    subagent = write(project / "chats" / THIRD / "helper.jsonl")
    assert (engine.find_transcripts(0).conversation, engine.find_transcripts(0).subagents) == (THIRD, (subagent,))


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("project/.gemini/settings.json", {"hooksConfig": {"enabled": False}}),
        ("project/.gemini/settings.json", {"hooksConfig": {"disabled": ["inview"]}}),
        ("the owner/.gemini/settings.json", {"security": {"allowedExtensions": ["github"]}}),
        ("the owner/.gemini/extensions/extension-enablement.json", {"inview": {"overrides": ["!/*"]}}),
    ],
)
def test_a_cause_names_its_file(make, tmp_path, name, content):
    assert make().causes() == []
    file = write(tmp_path / name, content)
    (cause,) = make().causes()
    assert str(file) in cause.finding
    assert str(file) in cause.remedy
    assert file in Gemini.launcher_type.hook_paths(make().setup)


def test_a_switch_that_the_project_overrides_is_no_cause(make, tmp_path, owners):
    write(owners / "settings.json", {"hooksConfig": {"enabled": False}})
    write(tmp_path / "project/.gemini/settings.json", {"hooksConfig": {"enabled": True}})
    assert make().causes() == []


@pytest.mark.parametrize(
    ("command", "names_inview"),
    [(("op", "run", "--", "gemini", "-e", "mine"), True), (("sh", "-ec", 'exec gemini "$@"', "sh"), False)],
)
def test_a_wrappers_own_words_are_not_taken_for_geminis(make, command, names_inview):
    assert ("--extensions" in make(command=command).launch(None).argv) == names_inview


def test_folders_that_are_included_after_a_wrappers_dashes_are_part_of_a_search(make):
    engine = make(command=("op", "run", "--", "gemini", "--include-directories", "../other"))
    engine.launch(None)
    assert engine.access(Call("key", "grep_search", {"pattern": "x"})).searches == (".", "../other")
