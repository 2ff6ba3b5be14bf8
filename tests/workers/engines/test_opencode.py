"""OpenCode's package against recordings of version 1.19.5, with no engine running."""

import json
import os
import re
import sqlite3
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest

import support
from inview.config.team import Agent
from inview.workers.engines.facts import (
    Access,
    ApiError,
    Call,
    Event,
    OwnerCommand,
    Responded,
    ScreenState,
    Setup,
    Spent,
    ToolFailed,
    ToolRan,
    TurnEnded,
)
from inview.workers.engines.fault_guard import EngineError, GuardedEngine
from inview.workers.engines.opencode import OpenCode
from inview.workers.sight import transcript_follower
from inview.workers.terminal.emulator import Terminal

RECORDINGS = support.RECORDINGS / "opencode"
EVENTS = [json.loads(line) for line in (RECORDINGS / "events.jsonl").read_text().splitlines()]
SCREENS = json.loads((RECORDINGS / "screens.json").read_text())
MAIN, SUBAGENT = dict.fromkeys(event["sessionID"] for event in EVENTS)


@pytest.fixture
def make(tmp_path):
    """A test fails if one of its engines has had a fault, unless that was built with `faulty`."""
    healthy = []

    def make(
        *args, conversation=None, faulty=False, cwd=tmp_path, enable_hooks=False, capped=False, resume=None, **env
    ):
        setup = Setup(
            agent=Agent(
                name="kelly", command=("opencode",), args=args, cwd=str(cwd), enable_hooks=enable_hooks, resume=resume
            ),
            env={"XDG_DATA_HOME": str(tmp_path), **env},
            private=tmp_path / "private",
            mail_folder=tmp_path / "mail",
            hook=("shim",),
            tools=("tools",),
            conversation=conversation,
            capped=capped,
        )
        engine = GuardedEngine(OpenCode, setup)
        if not faulty:
            healthy.append(engine)
        return engine

    yield make
    assert not [fault for engine in healthy for fault in engine.faults]


@pytest.fixture
def database(tmp_path):
    (tmp_path / "opencode/log").mkdir(parents=True)
    with closing(sqlite3.connect(tmp_path / "opencode/opencode.db")) as database:
        database.executescript("CREATE TABLE session (id, parent_id); CREATE TABLE event (aggregate_id, seq, data)")
        database.executemany("INSERT INTO session VALUES (?, ?)", [(MAIN, None), (SUBAGENT, MAIN), ("ses_other", None)])
        rows = [(event["sessionID"], number, json.dumps(event)) for number, event in enumerate(EVENTS)]
        database.executemany("INSERT INTO event VALUES (?, ?, ?)", rows)
        for column in ("directory", "path"):
            database.execute(f"ALTER TABLE session ADD {column}")
        database.execute("UPDATE session SET directory = ?1, path = ltrim(?1, '/')", [str(tmp_path)])
        database.commit()
        yield database


def follow(engine, offsets, started_at=0):
    with ThreadPoolExecutor() as pool:  # A worker launches in a thread, and reads on its loop.
        pool.submit(engine.launch, None).result()
    reader = transcript_follower.TranscriptFollower(engine, offsets, started_at, lambda *_: None)
    reader.discover(1)
    return reader


def read(engine, event, main):
    return engine.read_line(json.dumps(event).encode(), main)


def hear(engine, name, **fields):
    payload = {"hook_event_name": name, "cwd": "/", "sessionID": MAIN, **fields}
    return engine.on_hook(*engine.parse(json.dumps(payload).encode(), ""))


def of(kind, records):
    return [record for record in records if isinstance(record, kind)]


def test_a_recorded_run_reads_as_what_happened(make):
    engine = make()
    records = [record for event in EVENTS for record in read(engine, event, event["sessionID"] == MAIN)]
    assert [record.call.name for record in of(ToolRan, records)] == ["bash", "invalid", "task"]
    assert "read" in [record.call.name for record in of(ToolFailed, records)]
    assert list(Counter(record.turn for record in of(Responded, records)).values()) == [5, 1, 1]
    assert [record.outcome for record in of(TurnEnded, records)] == [
        "done",
        "done",
        "interrupted",
        "failed",
        "done",
        "done",
    ]
    assert [record.running for record in of(OwnerCommand, records)] == [True, False]
    assert [(record.message, record.usage_limit) for record in of(ApiError, records)] == [("Bad", False)]
    spent = [record.input + record.output + record.cache_read for record in of(Spent, records)]
    assert spent == [154, 163, 172, 190, 181, 199, 235, 2]

    # A fork writes each finished message again, and then its parts.
    copies = [event for event in EVENTS if "part" in event or "completed" in event["info"]["time"]]
    assert not [record for event in copies for record in read(engine, event, True)]


def test_the_database_is_read_once_in_pieces_and_a_lock_is_not_waited_for(make, database, monkeypatch):
    whole = follow(make(conversation=MAIN), {}).poll()
    monkeypatch.setattr(transcript_follower, "CHUNK", 3000)
    reader = follow(make(conversation=MAIN), {})
    records = reader.poll()
    assert 0 < len(records) < len(whole)
    database.execute("BEGIN EXCLUSIVE")
    assert (reader.poll(), reader.behind, reader.problem) == ([], True, None)
    database.rollback()
    while reader.behind:
        records += reader.poll()
    assert records == whole
    assert not follow(make(conversation=MAIN), reader.offsets).poll()

    later = follow(make(conversation=MAIN), {}, started_at=of(ApiError, whole)[0].at)
    assert len(of(Spent, [record for _ in range(20) for record in later.poll()])) == 2

    database.execute("DROP TABLE event")
    assert not reader.poll()
    assert "no such table" in reader.describe(proven=True)


def test_the_log_tells_its_sessions_from_a_neighbours_and_a_nested_engines(make, database, tmp_path):
    engine = make()
    marker = engine.launch(None).env["OPENCODE_CONFIG"]
    lines = [
        ("ours", f"loading path={marker}"),
        ("ours", f"created id={MAIN} slug=a"),
        ("ours", f"loop session.id={SUBAGENT} step=0"),
        ("nested", f"loading path={marker}"),
        ("nested", "loop session.id=ses_other step=0"),
    ]
    text = "".join(f"timestamp=2027-01-02T09:09:03.464Z level=INFO run={run} message={said}\n" for run, said in lines)
    (tmp_path / "opencode/log/opencode.log").write_text(text)
    found = engine.find_transcripts(1)
    assert (found.conversation, [feed.id for feed in found.subagents]) == (MAIN, [SUBAGENT])


def test_only_a_conversation_that_exists_is_resumed_and_it_replaces_the_flags_that_would_compete(make, database):
    args = ("-c", "--prompt", "Begin.", "--session=ses_other", "--fork", "--auto")
    assert make(*args, conversation=MAIN).launch(None).argv == ["opencode", "--auto", "--session", MAIN]
    assert make("pr", "12", conversation=MAIN).launch(None).argv == ["opencode", "--session", MAIN]
    launch = make(*args, conversation="ses_gone").launch(None)
    assert (launch.argv, launch.resumed) == (["opencode", "--auto"], False)
    assert make(*args).launch(None).argv == ["opencode", *args]


def test_the_owners_variables_are_added_to_or_left_alone(make, tmp_path):
    inline = {"plugin": ["theirs"], "mcp": {"theirs": {}}, "permission": "ask"}
    env = (
        make(OPENCODE_CONFIG_CONTENT=f"{json.dumps(inline)[:-1]},}} // mine", OPENCODE_CONFIG="extra.json")
        .launch(None)
        .env
    )
    config = json.loads(env["OPENCODE_CONFIG_CONTENT"])
    assert config["plugin"] == ["theirs", [(tmp_path / "private/plugin.js").as_uri(), {"hook": ["shim"]}]]
    assert list(config["mcp"]) == ["theirs", "inview"]
    assert list(config["permission"].items()) == [("*", "ask"), ("inview_*", "allow")]
    assert os.path.normpath(env["OPENCODE_CONFIG"]) == str(tmp_path / "extra.json")
    for text in ("{", "[]"):
        engine = make(OPENCODE_CONFIG_CONTENT=text)
        launch = engine.launch(None)
        assert launch.env["OPENCODE_CONFIG_CONTENT"] == text
        assert [cause.finding for cause in engine.causes()] == [launch.bridge_error]
    assert make(OPENCODE_PURE="true").causes()
    assert not make(OPENCODE_PURE="0").causes()


@pytest.mark.parametrize(
    ("error", "answer", "event"),
    [
        (None, {"finish": "stop"}, Event.TURN_END),
        ("ContextOverflowError", {"finish": "stop"}, Event.TURN_END),
        ("APIError", {}, Event.TURN_FAILED),
        ("MessageAbortedError", {}, Event.INTERRUPTED),
        (None, {}, Event.INTERRUPTED),  # Esc between retries
        (None, {"finish": "tool-calls"}, Event.INTERRUPTED),  # a rejected tool
        (None, {"finish": "stop", "parentID": "earlier"}, Event.INTERRUPTED),
    ],
)
def test_going_idle_ends_a_turn_once_and_well_only_if_the_model_answered(make, error, answer, event):
    engine = make()
    assert hear(engine, "session.idle").event is Event.OTHER
    assert hear(engine, "chat.message", output={"message": {"id": "asked"}, "parts": []}).event is Event.PROMPT
    if error:
        hear(engine, "session.error", error={"name": error})
    idles = [hear(engine, "session.idle", answer={"parentID": "asked"} | answer).event for _ in range(2)]
    assert idles == [event, Event.OTHER]


def test_text_is_added_to_a_prompt_or_a_result_and_goes_in_a_new_prompt_at_the_end_of_a_turn(make):
    engine = make()
    assert engine.context_reply(hear(engine, "plugin.init", pid=1), "Hello.") == {}
    output = {"message": {"id": "asked"}, "parts": [{"id": "prt_a", "type": "text", "text": "Go."}]}
    prompt = hear(engine, "chat.message", output=output)
    parts = engine.context_reply(prompt, "Mail.", "Shown.")["append"]["parts"]
    assert [(part["id"], part["text"]) for part in parts] == [("prt_a0", "Shown."), ("prt_a1", "Mail.")]
    for field, result in (("output", ""), ("content", [])):
        tool = hear(engine, "tool.execute.after", tool="some", callID="1", args={}, output={field: result})
        assert list(engine.context_reply(tool, "Stop.")["append"]) == [field]
    model = {"providerID": "p", "modelID": "m"}
    end = hear(engine, "session.idle", answer={"parentID": "asked", "finish": "stop", "agent": "plan", **model})
    body = engine.context_reply(end, "Mail.")["prompt"]["body"]
    assert (body["model"], body["agent"]) == (model, "plan")
    assert hear(engine, "chat.message", output=output).event is Event.OTHER


def test_mail_is_not_handed_to_a_prompt_of_a_new_shape(make):
    engine = make(faulty=True)
    prompt = hear(engine, "chat.message", output={"message": {"id": "asked"}, "parts": "Go."})
    assert prompt.event is Event.PROMPT
    assert engine.context_reply(prompt, "Mail.") is None
    assert "`parts`" in engine.faults[0]


def test_no_change_to_a_tool_hook_lets_its_call_go_unchecked(make):
    engine = make(faulty=True)
    call = hear(engine, "tool.execute.before", tool="write", output={"args": {"filePath": "a"}}).call
    assert engine.access(call) == Access(writes=("a",))
    with pytest.raises(EngineError, match="no tool"):
        hear(engine, "tool.execute.before", callID="1", toolName="write")
    with pytest.raises(EngineError):
        engine.access(hear(engine, "tool.execute.before", callID="1", tool="write", output=[]).call)
    with pytest.raises(EngineError, match="no file"):
        engine.access(Call("", "apply_patch", {"patchText": "*** Begin Patch"}))


def test_usage_of_a_new_shape_is_not_counted_as_zero(make):
    event = next(event for event in EVENTS if event.get("info", {}).get("finish"))
    with pytest.raises(EngineError, match="tokens"):
        read(make(faulty=True), event | {"info": event["info"] | {"tokens": {"prompt": 5}}}, True)


def test_access(make, tmp_path):
    access = make().access
    patch = (
        "*** Begin Patch\n*** Add File:a\n+*** Add File: no\n*** Update File: b \n*** Move to: c\n*** Delete File: d"
    )
    assert access(Call("", "apply_patch", {"patchText": patch})) == Access(writes=("a", "b", "c", "d"))
    assert access(Call("", "edit", {"filePath": "link/../a"})) == Access(writes=("link/../a", "a"))
    assert access(Call("", "glob", {"pattern": "*"})) == Access(searches=(".",))
    assert access(Call("", "grep", {"pattern": "x", "path": "a.txt"})) == Access(searches=(str(tmp_path),))
    tools = ("read", "apply_patch", "plan_exit", "github_push")
    assert [tool for tool in tools if re.match(make().mcp_rule.pattern, tool)] == ["github_push"]


def read_screen(engine, name):
    screen = SCREENS[name]
    terminal = Terminal(lambda _: None, columns=screen["columns"])
    column, row = screen["cursor"]
    drawn = "".join(f"\x1b[{int(number) + 1};1H{text}" for number, text in screen["rows"].items())
    terminal.feed(f"{drawn}\x1b[{row + 1};{column + 1}H\x1b[?25{'h' if screen['visible'] else 'l'}".encode())
    return engine.read_screen(terminal)


SCREEN_STATES = {
    **dict.fromkeys(["home", "idle", "wide", "transparent", "home40", "idle24"], ScreenState("idle", "")),
    **dict.fromkeys(
        ["draft", "draft_at_start"], ScreenState("idle", "Act on the inview mail attached to this message.")
    ),
    **dict.fromkeys(["busy", "esc1", "retry", "working40"], ScreenState("working")),
    **dict.fromkeys(["palette", "help"], ScreenState("blocked", dialog="a dialog")),
    **dict.fromkeys(["question", "question_typing"], ScreenState("blocked", dialog="a question")),
    "permission": ScreenState("blocked", dialog="a permission prompt"),
    "shell": ScreenState("idle"),
}


@pytest.mark.parametrize("name", SCREEN_STATES)
def test_screens(make, name):
    assert read_screen(make(), name) == SCREEN_STATES[name]


def test_a_long_wait_on_the_screen_is_a_usage_limit(make):
    limit = read_screen(make(), "narrow_wait").limit
    assert (limit.message, limit.usage_limit) == ("Usage limit reached.", True)
    assert limit.resets_at == pytest.approx(time.time() + 7300, abs=61)


def test_a_session_that_was_neither_announced_nor_stored_is_a_fault(make, database):
    engine = make(faulty=True)
    for name, session in (("session.idle", MAIN), ("session.created", "ses_new"), ("session.idle", "ses_new")):
        engine.on_hook(
            *engine.parse(json.dumps({"hook_event_name": name, "cwd": "/", "sessionID": session}).encode(), "")
        )
    assert not engine.faults
    engine.on_hook(*engine.parse(b'{"hook_event_name": "session.idle", "cwd": "/", "sessionID": "odd"}', ""))
    assert "neither announced nor stored" in engine.faults[0]


def test_the_updater_is_off_and_titles_are_asked_for_only_without_a_cap(make):
    free, capped = (make(capped=capped).launch(None).env for capped in (False, True))
    assert free["OPENCODE_DISABLE_AUTOUPDATE"] == "1"
    assert "agent" not in json.loads(free["OPENCODE_CONFIG_CONTENT"])
    assert json.loads(capped["OPENCODE_CONFIG_CONTENT"])["agent"] == {"title": {"disable": True}}


def test_plugins_that_the_owner_turned_off_stay_off_until_the_config_opts_in(make):
    engine = make("--pure", OPENCODE_PURE="1")
    launch = engine.launch(None)
    assert (launch.argv, launch.env["OPENCODE_PURE"]) == (["opencode", "--pure"], "1")
    assert ["enable_hooks: true" in cause.remedy for cause in engine.causes()] == [True, True]
    engine = make("--pure", "part", OPENCODE_PURE="1", enable_hooks=True)
    launch = engine.launch(None)
    assert (launch.argv, "OPENCODE_PURE" in launch.env, engine.causes()) == (["opencode", "part"], False, [])


def test_the_owners_interface_config_keeps_its_settings_and_its_relative_paths(make, tmp_path):
    theirs = {"theme": "{file:theme.txt}", "plugin": ["./a.js", "b"], "attention": {"sounds": {"done": "c.wav"}}}
    (tmp_path / "theirs.json").write_text(json.dumps(theirs))
    with open(make(OPENCODE_TUI_CONFIG="theirs.json").launch(None).env["OPENCODE_TUI_CONFIG"]) as file:
        config = json.load(file)
    assert config["theme"] == f"{{file:{tmp_path}/theme.txt}}"
    assert config["plugin"][:-1] == [f"{tmp_path}/./a.js", "b"]
    assert config["attention"] == {"sounds": {"done": f"{tmp_path}/c.wav"}}
    (tmp_path / "theirs.json").write_text("{")
    engine = make(OPENCODE_TUI_CONFIG="theirs.json", faulty=True)
    assert engine.launch(None).env["OPENCODE_TUI_CONFIG"] == "theirs.json"
    assert "OPENCODE_TUI_CONFIG" in engine.faults[0]


def test_the_conversation_is_the_one_on_screen_unless_that_is_a_subagents(make, database, tmp_path):
    engine = make(conversation=MAIN)
    engine.launch(None)
    found = []
    for number, shown in enumerate((SUBAGENT, "ses_other", ""), 1):
        with (tmp_path / "private/on_screen").open("a") as report:
            report.write(f"{number} {shown}\n")
        found.append(engine.find_transcripts(1).conversation)
    assert found == [MAIN, "ses_other", "new"]
    launch = make("--continue", "--prompt", "Begin.", conversation="new").launch(None)
    assert (launch.argv, launch.resumed, engine.resume_command("new")) == (["opencode"], False, None)


def test_a_session_follows_a_renamed_folder_and_stays_with_the_original_of_a_copy(make, database, tmp_path):
    def folders():
        return database.execute("SELECT directory, path FROM session").fetchall()

    database.execute("UPDATE session SET directory = '/gone', path = 'gone'")
    database.commit()
    assert make(conversation=MAIN).launch(None).resumed
    moved = [(str(tmp_path), str(tmp_path)[1:])] * 2 + [("/gone", "gone")]
    assert folders() == moved
    (copy := tmp_path / "copy").mkdir()
    for _ in range(2):  # A start that fails is tried again with the same conversation.
        assert not make(conversation=MAIN, cwd=copy).launch(None).resumed
    assert folders() == moved


def stored_folder(database, change_to=None):
    if change_to:
        with database:
            database.execute("UPDATE session SET directory = ?", [str(change_to)])
    return database.execute("SELECT directory FROM session WHERE id = ?", [MAIN]).fetchone()[0]


def test_a_copy_does_not_take_the_originals_session_whose_worktree_is_gone(make, database, tmp_path):
    make(conversation=MAIN).launch(None)
    worktree = stored_folder(database, change_to=tmp_path / "worktree")
    (copy := tmp_path / "copy").mkdir()
    assert not make(conversation=MAIN, cwd=copy).launch(None).resumed
    assert stored_folder(database) == worktree


def test_a_session_is_moved_neither_to_a_missing_folder_nor_from_one_that_cannot_be_reached(make, database, tmp_path):
    on_disk = stored_folder(database, change_to=tmp_path / "unmounted/part")
    make(conversation=MAIN, cwd=tmp_path / "unmounted").launch(None)
    assert stored_folder(database) == on_disk
    (tmp_path / "loop").symlink_to("loop")  # Even root gets an error from it.
    unreachable = stored_folder(database, change_to=tmp_path / "loop")
    assert make(conversation=MAIN).launch(None).resumed
    assert stored_folder(database) == unreachable


def test_the_owner_is_told_when_a_conversation_of_their_own_is_moved(make, database, tmp_path):
    stored_folder(database, change_to="/gone")
    engine = make(conversation=MAIN, resume=MAIN, faulty=True)
    assert engine.launch(None).resumed
    assert engine.faults[0].endswith(f"worked in /gone, which is gone. It now works in {tmp_path}.")


def test_a_database_of_another_shape_is_left_as_it_is(make, database):
    database.execute("ALTER TABLE session RENAME path TO subfolder")
    stored_folder(database, change_to="/gone")
    with pytest.raises(EngineError, match="could not be moved: no such column"):
        make(conversation=MAIN, faulty=True).launch(None)
    assert stored_folder(database) == "/gone"


def test_the_files_that_a_subagents_prompt_mentions_are_reads(make, tmp_path):
    (tmp_path / ".git").mkdir()
    prompt = "请看@books/a.txt\u3000@~/b\xa0and @/c. Tell me@example.com about `@d`."
    assert make().access(Call("", "task", {"prompt": prompt})).reads == (f"{tmp_path}/books/a.txt", "~/b", "/c")


def hear_in(engine, name, session, **fields):
    payload = {"hook_event_name": name, "cwd": "/proj", "sessionID": session} | fields
    return engine.on_hook(*engine.parse(json.dumps(payload).encode(), ""))


def requested(engine, tool, arguments, session=MAIN, call="call_1", **request):
    hear_in(engine, "tool.execute.before", session, tool=tool, callID="call_1", output={"args": arguments})
    request = {"permission": tool, "tool": {"callID": call}} | request
    return hear_in(engine, "permission.asked", session, request=request)


def test_a_request_is_quoted_with_the_arguments_that_only_its_call_has(make, database):
    engine = make()
    asked = requested(engine, "bash", {"command": "rm -r .", "workdir": "/far"}, metadata={"command": "rm -r ."}).asked
    assert (asked.quote, asked.answerable) == ("rm -r .\nworkdir: /far", True)
    hook = requested(engine, "db_run", {"command": "drop"}, session=SUBAGENT)
    assert (hook.event, hook.subagent, hook.asked.quote) == (Event.DIALOG, True, "db_run\ncommand: drop")


def test_a_request_whose_call_is_unknown_cannot_be_allowed(make, database):
    assert not requested(make(), "db_run", {"command": "drop"}, call="another").asked.answerable


def test_a_patch_says_what_it_moves_and_deletes(make, database):
    files = [{"filePath": "/a", "type": "move", "movePath": "/b"}, {"filePath": "/c", "type": "delete"}]
    details = {"filepath": "a, c", "diff": "Index: /a\n-old\n", "files": files}
    asked = requested(make(), "apply_patch", {}, permission="edit", metadata=details).asked
    assert asked.quote == "a, c\nmove /a to /b\ndelete /c\nIndex: /a\n-old"


def test_a_request_is_never_quoted_with_another_call_that_has_its_id(make, database):
    engine = make()

    def begin(session, command):
        hear_in(engine, "tool.execute.before", session, tool="bash", callID="0", output={"args": {"command": command}})

    def asked(session):
        request = {"permission": "bash", "tool": {"callID": "0"}}
        return hear_in(engine, "permission.asked", session, request=request).asked

    begin(MAIN, "rm -r .")
    begin(SUBAGENT, "ls")
    assert (asked(MAIN).quote, asked(SUBAGENT).quote) == ("rm -r .", "ls")
    begin(MAIN, "pwd")
    assert not asked(MAIN).answerable
    hear_in(engine, "chat.params", MAIN)
    begin(MAIN, "make")
    assert (asked(MAIN).quote, asked(MAIN).answerable, asked(SUBAGENT).quote) == ("make", True, "ls")
