"""Kinds of change that an engine update may bring, and that must not pass unnoticed."""

import json
import os

import pytest

from inview.config.team import Agent
from inview.workers.engines import all_engines
from inview.workers.engines.facts import Call, Event, Setup, Spent, ToolFailed
from inview.workers.engines.fault_guard import EngineError, GuardedEngine

PATCH = "*** Begin Patch\n*** Add File: /theirs/a\n+text\n*** End Patch"
WRITES = {
    "claude": ("Write", {"file_path": "/theirs/a", "content": ""}),
    "codex": ("apply_patch", {"command": PATCH}),
    "gemini": ("write_file", {"file_path": "/theirs/a", "content": ""}),
    "qwen": ("write_file", {"file_path": "/theirs/a", "content": ""}),
    "copilot": ("create", {"path": "/theirs/a", "file_text": ""}),
    "opencode": ("write", {"filePath": "/theirs/a", "content": ""}),
}
STAMP = "2027-01-02T08:00:00Z"
USAGE = {"input_tokens": 7, "output_tokens": 3}


@pytest.fixture
def make(tmp_path):
    def make(name):
        agent, env = Agent(name="kelly", command=(name,), cwd=str(tmp_path)), {"HOME": str(tmp_path)}
        setup = Setup(agent=agent, env=env, private=tmp_path, mail_folder=tmp_path, hook=("shim",))
        return GuardedEngine(all_engines()[name], setup)

    return make


def read(engine, record):
    return engine.read_line(json.dumps(record).encode(), True)


def tokens(records):
    return sum(one.input + one.output + one.cache_read + one.cache_write for one in records if isinstance(one, Spent))


@pytest.mark.parametrize("name", WRITES)
def test_a_write_is_checked_under_another_name_and_with_a_url_for_its_path(make, name):
    engine, (tool, given) = make(name), WRITES[name]
    assert "/theirs/a" in engine.access(Call("1", "scribble", given)).writes
    as_url = json.loads(json.dumps(given).replace("/theirs", "file:///th%65irs"))
    assert "/theirs/a" in engine.access(Call("1", tool, as_url)).writes
    assert not engine.access(Call("1", "ponder", {"path": "/theirs/a", "depth": "deep"})).writes


@pytest.mark.parametrize(("name", "tool"), [("claude", "mcp__git__put"), ("gemini", "mcp_put"), ("copilot", "git-put")])
def test_the_paths_of_an_mcp_tool_are_not_guessed_at(make, name, tool):
    assert not make(name).access(Call("1", tool, WRITES[name][1])).writes


@pytest.mark.parametrize("name", WRITES)
@pytest.mark.parametrize("worked_before", [False, True])
def test_a_tool_whose_calls_can_never_be_read_is_a_fault_but_a_models_slips_are_not(make, name, worked_before):
    engine, (tool, given) = make(name), WRITES[name]
    if worked_before:
        engine.access(Call("1", tool, given))
    for _ in range(3):
        assert not engine.faults
        with pytest.raises(EngineError):
            engine.access(Call("1", tool, {field: [value] for field, value in given.items()}))
    assert any(tool in fault for fault in engine.faults) != worked_before


def claude_response(usage, *blocks):
    message = {"id": "1", "model": "m", "content": blocks, "usage": usage}
    return {"type": "assistant", "timestamp": STAMP, "message": message}


def test_claude_may_leave_out_all_that_is_about_the_cache_but_not_one_count(make):
    engine, cached = make("claude"), {"cache_creation": {}, "cache_creation_input_tokens": None}
    assert tokens(read(engine, claude_response(USAGE))) == 10
    assert tokens(read(engine, claude_response(USAGE | cached | {"cache_read_input_tokens": 5}))) == 15
    assert not engine.faults
    for usage in (USAGE | cached, USAGE | {"cache_read_input_tokens": "5"}):
        with pytest.raises(EngineError):
            read(engine, claude_response(usage))


def test_a_renamed_count_of_one_hour_cache_writes_is_a_fault(make):
    engine, split = make("claude"), {"ephemeral_5m_input_tokens": 0, "one_hour": 7}
    cached = {"cache_creation": split, "cache_creation_input_tokens": 7, "cache_read_input_tokens": 0}
    assert tokens(read(engine, claude_response(USAGE | cached))) == 17
    assert ["cache_creation" in fault for fault in engine.faults] == [True]


def test_a_call_that_cannot_be_read_does_not_take_its_responses_tokens_with_it(make):
    engine = make("claude")
    assert tokens(read(engine, claude_response(USAGE, {"type": "tool_use", "name": "Bash"}))) == 10
    assert "tool call" in engine.faults[0]


def test_gemini_counts_a_kind_of_token_that_it_does_not_know(make):
    counts = {"input": 7, "output": 3, "cached": 2, "musings": 20, "total": 30}
    assert tokens(read(make("gemini"), {"type": "gemini", "id": "1", "timestamp": STAMP, "tokens": counts})) == 30


def test_half_of_copilots_counts_do_not_pass_for_usage(make):
    engine = make("copilot")
    record = {"type": "session.usage_record", "id": "1", "timestamp": STAMP, "data": {"usage": {"outputTokens": 3}}}
    assert tokens(read(engine, record)) == 0
    assert engine.faults


@pytest.mark.parametrize(("status", "kinds"), [("declined", [ToolFailed]), ("succeeded", [])])
def test_a_status_that_codex_has_never_used_is_not_taken_for_a_failure(make, status, kinds):
    item = {"type": "CommandExecution", "id": "1", "status": status, "source": "agent", "command": ["true"]}
    body = {"type": "item_completed", "thread_id": "main", "item": item}
    assert list(map(type, read(make("codex"), {"type": "event_msg", "timestamp": STAMP, "payload": body}))) == kinds


@pytest.mark.parametrize(("session", "is_subagent"), [("one", False), ("parent", True)])
def test_codex_knows_its_conversation_when_the_source_has_a_new_shape(make, tmp_path, session, is_subagent):
    header = {"id": "one", "session_id": session, "source": {"client": "cli"}, "thread_source": "user"}
    (rollout := tmp_path / "rollout.jsonl").write_text(json.dumps({"payload": header}))
    event = {"hook_event_name": "Stop", "session_id": session, "transcript_path": str(rollout)}
    assert make("codex").parse(json.dumps(event).encode(), "")[0].subagent == is_subagent


def test_a_codex_transcript_that_cannot_be_read_does_not_make_its_hooks_unreadable(make, tmp_path):
    (rollout := tmp_path / "rollout.jsonl").write_text('{"payload": {}}')
    engine, event = make("codex"), {"hook_event_name": "Stop", "transcript_path": str(rollout)}
    assert engine.parse(json.dumps(event).encode(), "")[0].event is Event.TURN_END
    assert "first record" in engine.faults[0]


def test_qwens_transcript_is_kept_when_a_hook_names_it_in_a_form_that_leads_nowhere(make, tmp_path):
    engine = make("qwen")
    (file := tmp_path / "chat.jsonl").touch()
    for named in (str(file), file.as_uri()):
        event = {"hook_event_name": "Stop", "session_id": "one", "transcript_path": named}
        engine.on_hook(*engine.parse(json.dumps(event).encode(), ""))
        assert engine.find_transcripts(os.getpid()).main == file


def opencode_event(engine, name, message=None, **fields):
    payload = {"hook_event_name": name, "cwd": "/", "sessionID": "one", "output": {"message": {"id": message}}}
    return engine.on_hook(*engine.parse(json.dumps(payload | fields).encode(), "")).event


def test_an_opencode_prompt_that_nothing_can_be_added_to_is_unreadable(make):
    with pytest.raises(EngineError):
        opencode_event(make("opencode"), "chat.message")


def test_opencode_answers_that_keep_naming_unknown_messages_are_a_fault(make):
    engine = make("opencode")
    for message, parent in (("first", "from an earlier run"), ("second", "second"), ("third", "3"), ("fourth", "4")):
        assert not engine.faults
        opencode_event(engine, "chat.message", message)
        opencode_event(engine, "session.idle", answer={"parentID": parent, "finish": "stop"})
    assert "no event has named" in engine.faults[0]


def test_an_opencode_prompt_starts_a_turn_once_the_last_is_answered_even_with_no_idle_event(make):
    engine = make("opencode")
    assert opencode_event(engine, "chat.message", "first") is Event.PROMPT
    assert opencode_event(engine, "chat.message", "queued") is Event.OTHER
    response = {"role": "assistant", "id": "1", "parentID": "queued", "time": {"created": 1}}
    read(engine, {"info": response})
    read(engine, {"info": response | {"finish": "stop", "time": {"created": 1, "completed": 2}}})
    assert opencode_event(engine, "chat.message", "next") is Event.PROMPT


def test_the_prompt_that_continues_an_answered_opencode_turn_starts_no_new_one(make):
    engine = make("opencode")
    opencode_event(engine, "chat.message", "first")
    response = {"role": "assistant", "id": "1", "parentID": "first", "time": {"created": 1}}
    read(engine, {"info": response})
    read(engine, {"info": response | {"finish": "stop", "time": {"created": 1, "completed": 2}}})
    answer = {"parentID": "first", "finish": "stop", "providerID": "p", "modelID": "m", "agent": "build"}
    idle = {"hook_event_name": "session.idle", "cwd": "/", "sessionID": "one", "answer": answer}
    assert engine.context_reply(engine.on_hook(*engine.parse(json.dumps(idle).encode(), "")), "Mail.")
    assert opencode_event(engine, "chat.message", "continued") is Event.OTHER
