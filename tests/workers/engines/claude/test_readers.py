"""Claude Code: its hooks and its transcript."""

import json

import pytest

from inview.workers.engines.facts import (
    Access,
    ApiError,
    Call,
    Event,
    Prompted,
    Responded,
    Spent,
    ToolRan,
    TurnEnded,
)
from inview.workers.engines.fault_guard import EngineError
from support.claude import RECORDINGS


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


def test_a_background_task_of_an_unknown_shape_is_reported_and_the_turn_still_ends(make):
    engine = make(healthy=False)
    hook = hear(engine, {"hook_event_name": "Stop", "background_tasks": [{"kind": "shell"}]})
    assert (hook.event, hook.background) == (Event.TURN_END, False)
    assert engine.context_reply(hook, "Mail.")["hookSpecificOutput"]["additionalContext"] == "Mail."
    assert ["`background_tasks`" in fault for fault in engine.faults] == [True]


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
