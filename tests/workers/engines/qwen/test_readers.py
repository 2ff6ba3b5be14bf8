"""Qwen Code: its recorded hooks, records and screens, and formats that have changed."""

import json
import os
from datetime import datetime

import pytest

import support
from inview.workers.engines import qwen
from inview.workers.engines.facts import (
    ApiError,
    Event,
    Hook,
    Responded,
    ScreenState,
    Spent,
    ToolRan,
)
from inview.workers.engines.fault_guard import EngineError
from inview.workers.sight.evidence import EvidenceTracker
from inview.workers.terminal.emulator import Terminal
from support.qwen import hear, write

RECORDINGS = support.RECORDINGS / "qwen"


SCREENS = json.loads((RECORDINGS / "screens.json").read_text())


# Hooks and records in the order of their times: odd calls, subagents, a continued turn, compaction and API errors.
RUN = [json.loads(line) for line in (RECORDINGS / "run.jsonl").read_text().splitlines()]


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
