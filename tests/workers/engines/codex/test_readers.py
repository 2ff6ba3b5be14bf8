"""Codex's readers against recordings of Codex 0.177.4, with no real engine."""

import json
from datetime import datetime

import pytest

from inview.workers.engines import facts
from inview.workers.engines.codex.models import TurnModels
from inview.workers.engines.facts import Access, Call, Event, ScreenState
from inview.workers.engines.fault_guard import EngineError
from support.codex import (
    RECORDINGS,
    SCREENS,
    drawn,
    event,
    hear,
    read,
)


def lines(name):
    return [json.loads(line) for line in (RECORDINGS / f"{name}.jsonl").read_text().splitlines()]


def only(kind, records):
    return [record for record in records if isinstance(record, kind)]


@pytest.fixture
def records(make):
    engine = make()
    names = ("main", "subagent", "review")
    return [record for name in names for line in lines(name) for record in read(engine, line, name == "main")]


@pytest.fixture
def hooks(make):
    engine = make()
    payloads = [
        hook | {"transcript_path": hook["transcript_path"].replace("/home/owner", str(RECORDINGS))}
        for hook in lines("hooks")
    ]
    return [hear(engine, payload) for payload in payloads]


def test_every_response_and_tool_of_a_healthy_run_has_its_hook(records, hooks):
    turns = {record.turn for record in only(facts.Responded, records)} - {None}
    assert len(turns) == 3
    assert turns <= {hook.turn for hook in hooks}
    calls = [record.call for record in only(facts.ToolRan, records)]
    assert [call.name for call in calls] == ["Bash", "apply_patch", "mcp__inview__send", "Bash", "Bash", "Bash"]
    assert {call.key for call in calls} <= {hook.call.key for hook in hooks if hook.event is Event.BEFORE_TOOL}


def test_tokens_add_up_to_what_the_model_reported(records):
    spent = only(facts.Spent, records)
    kinds = ("input", "output", "cache_read", "cache_write")
    assert [sum(getattr(record, kind) for record in spent) for kind in kinds] == [2275, 265, 545, 70]


def test_turns_end_with_their_outcome(records):
    outcomes = [record.outcome for record in only(facts.TurnEnded, records)]
    assert outcomes == ["done", "done", "failed", "interrupted", "done", "done", "done", "done", "failed"]
    assert [record.running for record in only(facts.OwnerCommand, records)] == [True, False]
    errors = [(error.usage_limit, error.resets_at) for error in only(facts.ApiError, records)]
    assert errors == [(False, None), (True, 1798900000)]


@pytest.mark.parametrize(
    ("words", "expected"),
    [
        ("Try again at May 18th, 2033 3:33 PM.", datetime(2033, 5, 18, 15, 34).timestamp()),
        ("Try again at 9:11 AM.", datetime(2027, 1, 2, 9, 12).timestamp()),
        ("Try again later.", None),
    ],
)
def test_a_reset_time_given_only_in_words(make, words, expected):
    error = {"message": words, "codex_error_info": "usage_limit_exceeded"}
    line = event(type="task_complete", turn_id="t", error=error) | {"timestamp": "2027-01-02T08:00:00"}
    assert read(make(), line, True)[0].resets_at == expected


def context(turn, model):
    return event(turn_id=turn, model=model) | {"type": "turn_context"}


def usage_with_no_model(turn):
    usage = {"input_tokens": 143, "cached_input_tokens": 31, "output_tokens": 11}
    return event(thread_id="main", turn_id=turn, response_id=turn, usage=usage) | {"type": "token_usage_record"}


def test_usage_that_names_no_model_takes_that_of_its_turn(make):
    engine = make()
    written = [context("a", "large"), context("b", "small"), *map(usage_with_no_model, "abc")]
    records = [record for line in written for record in read(engine, line, True)]
    assert [(spent.model, spent.input) for spent in only(facts.Spent, records)] == [
        ("large", 112),
        ("small", 112),
        ("unknown", 112),
    ]
    assert len(only(facts.Responded, records)) == 3


def test_the_model_of_a_turn_that_began_in_the_last_run_is_found_in_the_file(make, tmp_path):
    rollout = tmp_path / "rollout.jsonl"
    rollout.write_text("".join(json.dumps(context(*turn)) + "\n" for turn in (("a", "large"), ("b", "small"))))
    assert TurnModels(make().setup).of("b", rollout) == "small"


def test_with_no_attribution_a_turn_is_the_owners_command_until_it_is_given_to_the_model(make):
    engine = make()

    def is_running(line):
        return [record.running for record in only(facts.OwnerCommand, read(engine, line, True))]

    command = {"type": "CommandExecution", "id": "c", "status": "completed", "source": "user_shell", "command": ["ls"]}
    assert is_running(event(type="task_started", turn_id="a")) == [True]
    assert is_running(event(type="item_completed", thread_id="main", turn_id="a", item=command)) == []
    assert is_running(event(type="task_complete", turn_id="a")) == [False]
    assert is_running(event(type="task_started", turn_id="b")) == [True]
    assert is_running(context("b", "large")) == [False]
    assert [end.outcome for end in read(engine, event(type="turn_aborted", turn_id="b"), True)] == ["interrupted"]


def test_the_approval_reviewers_tools_need_no_hook(make):
    header, *rest = lines("review")
    header["payload"]["thread_source"] = "guardian_review"
    engine = make()
    kinds = {type(record) for line in (header, *rest) for record in read(engine, line, False)}
    assert kinds == {facts.Spent}


def test_a_review_takes_no_mail(hooks):
    [review] = [hook for hook in hooks if hook.prompt == "Look it over."]
    assert (review.event, review.subagent, review.conversation) == (Event.OTHER, True, None)


def test_steering_does_not_start_a_turn(make):
    engine, payload = make(), {"hook_event_name": "UserPromptSubmit", "turn_id": "t"}
    assert [hear(engine, payload).event for _ in range(2)] == [Event.PROMPT, Event.OTHER]


def test_results_are_compared_without_their_times(hooks):
    [patch] = [hook for hook in hooks if hook.event is Event.AFTER_TOOL and hook.call.name == "apply_patch"]
    assert patch.result == "Exit code: 0\nOutput:\nSuccess. Updated the following files:\nA a.txt\n"


def test_a_prompt_carries_what_stop_would_cut_or_escape(make):
    engine, texts = make(), ("plain", "a < b", "é" * 5000)
    for name, expected in (("UserPromptSubmit", [True, True, True]), ("Stop", [True, False, False])):
        payload = {"hook_event_name": name, "turn_id": "t"}
        hear(engine, payload)
        assert [engine.carries(text) for text in texts] == expected


def test_access_names_every_file_in_a_patch(make):
    patch = (
        "*** Begin Patch\n*** Add File: a b.txt\r\n+*** Add File: only text\n*** Update File: ../c\n"
        "*** Move to: /d\n@@\n-x\n+y\n  *** Delete File: e \n*** End Patch"
    )
    access = make().access
    assert access(Call("k", "apply_patch", {"command": patch})) == Access(writes=("a b.txt", "../c", "/d", "e"))
    assert access(Call("k", "view_image", {"path": "a.png"})) == Access(reads=("a.png",))
    with pytest.raises(EngineError, match="names no file"):
        access(Call("k", "apply_patch", {"command": "*** Rename File: a"}))


@pytest.mark.parametrize(
    ("name", "expected"),
    {
        "idle": ScreenState("idle", ""),
        "working": ScreenState("working", ""),
        "draft_cursor_at_start": ScreenState("idle", "half a line"),
        "draft_blank_first_line": ScreenState("idle", " second"),
        "draft_between_rules": ScreenState("idle", "half a line"),
        "shell_mode": ScreenState("idle", "!"),
        "history_search": ScreenState("idle"),
        "subagent_view": ScreenState("idle"),
        "permission_held_back": ScreenState("working", ""),
        "permission": ScreenState("blocked", dialog="a permission prompt"),
        "model_menu": ScreenState("blocked", dialog="a menu"),
        "trust": ScreenState("blocked", dialog="a trust dialog"),
        "hook_review": ScreenState("blocked", dialog="a review of new or changed hooks"),
        "sign_in": ScreenState("blocked", dialog="a sign-in dialog"),
        "new_model": ScreenState("blocked", dialog="a start-up dialog"),
    }.items(),
)
def test_screens(make, name, expected):
    assert make().read_screen(drawn(SCREENS[name])) == expected


@pytest.mark.parametrize(
    ("name", "title", "expected"),
    [
        ("idle", "", ScreenState(None, "")),
        ("idle", "kelly", ScreenState("idle", "")),
        ("idle", "⠙ kelly", ScreenState("working", "")),
        ("working", "kelly", ScreenState("working", "")),
        ("permission", "[ ! ] Action Required | kelly", ScreenState("blocked", dialog="a permission prompt")),
        ("model_menu", "kelly", ScreenState("blocked", dialog="a menu")),
        ("trust", "", ScreenState("blocked", dialog="a trust dialog")),
        ("hook_review", "", ScreenState("blocked", dialog="a review of new or changed hooks")),
    ],
)
def test_screens_of_a_version_that_reports_no_status(make, name, title, expected):
    terminal = drawn(SCREENS[name] | {"status": []})
    terminal.feed(f"\x1b]0;{title}\x07".encode())
    assert make().read_screen(terminal) == expected


def test_prompts_with_no_turn_id_each_start_a_turn(make):
    engine = make()
    assert [hear(engine, {"hook_event_name": "UserPromptSubmit"}).event for _ in range(2)] == [Event.PROMPT] * 2


@pytest.mark.parametrize(
    "line",
    [
        {"type": "response_item", "payload": 3},
        event(type="agent_message", turn_id=3),
        event(type="item_completed", thread_id="1", item={"type": "Reasoning", "status": 3}),
        event(type="token_count", rate_limits=None),
    ],
)
def test_records_of_no_use_are_skipped_whatever_they_hold(make, line):
    assert read(make(), line, True) == []


@pytest.mark.parametrize(("kind", "field"), [("token_usage_record", "usage"), ("CommandExecution", "status")])
def test_a_record_that_would_go_uncounted_or_unchecked_is_a_fault(make, kind, field):
    text = next(text for text in map(json.dumps, lines("main")) if kind in text)
    engine = make(healthy=False)
    with pytest.raises(EngineError):
        engine.read_line(text.replace(f'"{field}"', '"renamed"').encode(), True)
    assert [f"`{field}`" in fault for fault in engine.faults] == [True]
