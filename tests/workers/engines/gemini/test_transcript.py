"""Gemini CLI's hooks against its transcript, from recordings of version 0.72.0."""

import json
from collections import Counter

import pytest

from inview.workers.engines.facts import (
    ApiError,
    Event,
    Hook,
    Prompted,
    Responded,
    Spent,
    ToolRan,
    TurnEnded,
)
from inview.workers.engines.fault_guard import EngineError
from support.gemini_files import RECORDINGS, hear, stamp, write

RUN = [json.loads(line) for line in (RECORDINGS / "run.jsonl").read_text().splitlines()]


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


def test_no_mail_follows_a_subagents_tool(make):
    engine = make()

    def takes_mail(event, tool):
        return hear(engine, {"hook_event_name": event, "tool_name": tool, "tool_input": {}}).may_continue

    takes_mail("BeforeTool", "invoke_agent")
    takes_mail("BeforeTool", "glob")
    assert [takes_mail("AfterTool", tool) for tool in ("glob", "invoke_agent", "glob")] == [False, True, True]
