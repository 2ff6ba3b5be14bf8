"""OpenCode's module against recordings of version 1.19.5, with no engine running."""

import json
import os
import re
import sqlite3
import time
from collections import Counter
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
    ToolRan,
    TurnEnded,
)
from inview.workers.engines.opencode import OpenCode
from inview.workers.mail.delivery import WAKE_LINE
from inview.workers.sight import transcript_follower
from inview.workers.terminal.emulator import Terminal

RECORDINGS = support.RECORDINGS / "opencode"
EVENTS = [json.loads(line) for line in (RECORDINGS / "events.jsonl").read_text().splitlines()]
SCREENS = json.loads((RECORDINGS / "screens.json").read_text())
MAIN, SUBAGENT = dict.fromkeys(event["sessionID"] for event in EVENTS)


@pytest.fixture
def make(tmp_path):
    def make(*args, conversation=None, **env):
        setup = Setup(
            agent=Agent(name="kelly", command=("opencode",), args=args, cwd=str(tmp_path)),
            env={"XDG_DATA_HOME": str(tmp_path), **env},
            private=tmp_path / "private",
            mail_folder=tmp_path / "mail",
            hook=("shim",),
            tools=("tools",),
            conversation=conversation,
        )
        return OpenCode(setup)

    return make


@pytest.fixture
def database(tmp_path):
    (tmp_path / "opencode/log").mkdir(parents=True)
    with closing(sqlite3.connect(tmp_path / "opencode/opencode.db")) as database:
        database.executescript("CREATE TABLE session (id, parent_id); CREATE TABLE event (aggregate_id, seq, data)")
        database.executemany("INSERT INTO session VALUES (?, ?)", [(MAIN, None), (SUBAGENT, MAIN), ("ses_other", None)])
        rows = [(event["sessionID"], number, json.dumps(event)) for number, event in enumerate(EVENTS)]
        database.executemany("INSERT INTO event VALUES (?, ?, ?)", rows)
        database.commit()
        yield database


def follow(engine, offsets, started_at=0):
    engine.launch()
    reader = transcript_follower.TranscriptFollower(engine, offsets, started_at)
    reader.discover(1)
    return reader


def of(kind, records):
    return [record for record in records if isinstance(record, kind)]


def test_a_recorded_run_reads_as_what_happened(make):
    engine = make()
    records = [record for event in EVENTS for record in engine.read(event, event["sessionID"] == MAIN)]
    assert [record.call.name for record in of(ToolRan, records)] == ["bash", "invalid", "task"]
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
    assert not [record for event in copies for record in engine.read(event, True)]


def test_the_database_is_read_once_in_pieces_and_a_lock_is_not_waited_for(make, database, monkeypatch):
    whole = follow(make(conversation=MAIN), {}).poll()
    monkeypatch.setattr(transcript_follower, "CHUNK", 3000)
    reader = follow(make(conversation=MAIN), offsets := {})
    records = reader.poll()
    assert 0 < len(records) < len(whole)
    database.execute("BEGIN EXCLUSIVE")
    assert (reader.poll(), reader.behind, reader.problem) == ([], True, None)
    database.rollback()
    while reader.behind:
        records += reader.poll()
    assert records == whole
    assert not follow(make(conversation=MAIN), offsets).poll()

    later = follow(make(conversation=MAIN), {}, started_at=of(ApiError, whole)[0].at)
    assert len(of(Spent, [record for _ in range(20) for record in later.poll()])) == 2

    database.execute("DROP TABLE event")
    assert not reader.poll()
    assert "no such table" in reader.describe(proven=True)


def test_the_log_tells_its_sessions_from_a_neighbours_and_a_nested_engines(make, database, tmp_path):
    engine = make()
    marker = engine.launch().env["OPENCODE_CONFIG"]
    lines = [
        ("ours", f"loading path={marker}"),
        ("ours", f"created id={MAIN} slug=a"),
        ("ours", f"loop session.id={SUBAGENT} step=0"),
        ("nested", f"loading path={marker}"),
        ("nested", "loop session.id=ses_other step=0"),
    ]
    text = "".join(f"timestamp=2027-01-02T09:09:03.464Z level=INFO run={run} message={said}\n" for run, said in lines)
    (tmp_path / "opencode/log/opencode.log").write_text(text)
    found = engine.transcripts(1)
    assert (found.conversation, [feed.id for feed in found.subagents]) == (MAIN, [SUBAGENT])


def test_only_a_conversation_that_exists_is_resumed_and_it_replaces_the_flags_that_would_compete(make, database):
    args = ("-c", "--prompt", "Begin.", "--session=ses_other", "--fork", "--auto")
    assert make(*args, conversation=MAIN).launch().argv == ["opencode", "--auto", "--session", MAIN]
    launch = make(*args, conversation="ses_gone").launch()
    assert (launch.argv, launch.resumed) == (["opencode", *args], False)


def test_the_owners_variables_are_added_to_or_left_alone(make, tmp_path):
    inline = {"plugin": ["theirs"], "mcp": {"theirs": {}}, "permission": "ask"}
    env = make(OPENCODE_CONFIG_CONTENT=json.dumps(inline), OPENCODE_CONFIG="extra.json").launch().env
    config = json.loads(env["OPENCODE_CONFIG_CONTENT"])
    assert config["plugin"] == ["theirs", [(tmp_path / "private/plugin.js").as_uri(), {"hook": ["shim"]}]]
    assert list(config["mcp"]) == ["theirs", "inview"]
    assert list(config["permission"].items()) == [("*", "ask"), ("inview_*", "allow")]
    assert os.path.normpath(env["OPENCODE_CONFIG"]) == str(tmp_path / "extra.json")
    for text in ("{} // a comment", "[]"):
        engine = make(OPENCODE_CONFIG_CONTENT=text)
        launch = engine.launch()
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

    def hear(name, **fields):
        payload = {"hook_event_name": name, "cwd": "/", "sessionID": MAIN, **fields}
        return engine.heard(engine.parse(payload, ""), payload).event

    assert hear("session.idle") is Event.OTHER
    assert hear("chat.message", output={"message": {"id": "asked"}, "parts": []}) is Event.PROMPT
    if error:
        hear("session.error", error={"name": error})
    assert [hear("session.idle", answer={"parentID": "asked"} | answer) for _ in range(2)] == [event, Event.OTHER]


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
    assert [tool for tool in tools if re.match(OpenCode.mcp_rule[2], tool)] == ["github_push"]


def look(engine, name):
    screen = SCREENS[name]
    terminal = Terminal(lambda _: None, columns=screen["columns"])
    column, row = screen["cursor"]
    drawn = "".join(f"\x1b[{int(number) + 1};1H{text}" for number, text in screen["rows"].items())
    terminal.feed(f"{drawn}\x1b[{row + 1};{column + 1}H\x1b[?25{'h' if screen['visible'] else 'l'}".encode())
    return engine.look(terminal)


LOOKS = {
    **dict.fromkeys(["home", "idle", "wide", "transparent"], ScreenState("idle", "")),
    **dict.fromkeys(["draft", "draft_at_start"], ScreenState("idle", WAKE_LINE)),
    **dict.fromkeys(["busy", "esc1", "retry"], ScreenState("working")),
    **dict.fromkeys(["palette", "help"], ScreenState("blocked", dialog="a dialog")),
    **dict.fromkeys(["question", "question_typing"], ScreenState("blocked", dialog="a question")),
    "permission": ScreenState("blocked", dialog="a permission prompt"),
    "shell": ScreenState("idle"),
}


@pytest.mark.parametrize("name", LOOKS)
def test_screens(make, name):
    assert look(make(), name) == LOOKS[name]


def test_a_long_wait_on_the_screen_is_a_usage_limit(make):
    limit = look(make(), "narrow_wait").limit
    assert (limit.message, limit.usage_limit) == ("Usage limit reached.", True)
    assert limit.resets_at == pytest.approx(time.time() + 7300, abs=61)
