"""Qwen Code: which of its requests are held, and which are only quoted."""

import json

import pytest

from inview.workers.engines.facts import (
    Event,
)
from support.qwen import OLD, write


def hear_at(engine, second, name, **fields):
    payload = {"hook_event_name": name, "session_id": OLD, "timestamp": f"2027-01-04T10:00:{second:02}Z"} | fields
    return engine.on_hook(*engine.parse(json.dumps(payload).encode(), ""))


def request_at(engine, second, command, **fields):
    call = {"tool_name": "run_shell_command", "tool_input": {"command": command}}
    return hear_at(engine, second, "PermissionRequest", **call, **fields)


def test_a_request_is_held_for_less_than_the_minute_that_the_engine_waits(make):
    asked = request_at(make(), 1, "make").asked
    assert (asked.quote, asked.answerable) == ("make", True)
    assert asked.longest_hold < 60


@pytest.mark.parametrize(
    ("tool", "fields"),
    [
        ("exit_plan_mode", {"plan": "The words."}),
        ("propose_goal", {"objective": "The words."}),
        ("ask_user_question", {"questions": [{"question": "The words."}]}),
    ],
)
def test_what_a_hook_cannot_allow_is_only_quoted(make, tool, fields):
    asked = hear_at(make(), 1, "PermissionRequest", tool_name=tool, tool_input=fields).asked
    assert (asked.quote, asked.answerable) == ("The words.", False)


def test_only_a_subagent_in_the_foreground_is_held(make):
    engine = make()

    def start(key, **fields):
        hear_at(engine, 1, "PreToolUse", tool_name="agent", tool_call_id=key, **fields)

    start("front", tool_input={"run_in_background": False})
    start("back", tool_input={})
    start("inner", tool_input={"run_in_background": False}, agent_id="helper-back")
    assert request_at(engine, 2, "make", agent_id="helper-front").asked.answerable
    for agent in ("helper-back", "helper-inner"):
        hook = request_at(engine, 2, "make", agent_id=agent)
        assert (hook.event, hook.asked) == (Event.OTHER, None)


@pytest.mark.parametrize("file", [".qwen/settings.json", ".qwen/extensions/guard/hooks/hooks.json"])
def test_beside_the_owners_hook_a_request_counts_once_its_dialog_is_open(make, tmp_path, file):
    write(tmp_path / file, {"hooks": {"PermissionRequest": [{"hooks": []}]}})
    engine = make()
    for second, command in ((1, "settled"), (2, "asked"), (4, "overtaking")):
        assert request_at(engine, second, command).asked is None
    shown = [hear_at(engine, second, "Notification", notification_type="permission_prompt") for second in (3, 5)]
    assert [(hook.asked.quote, hook.asked.answerable) for hook in shown] == [("asked", False), ("overtaking", False)]


@pytest.mark.parametrize("file", [".qwen/skills/a/SKILL.md", "project/.qwen/agents/a.md", "linked/hooks/hooks.json"])
def test_the_hook_of_a_skill_a_subagent_or_a_linked_extension_is_not_held_up(make, tmp_path, file):
    link = {"type": "link", "source": str(tmp_path / "linked")}
    write(tmp_path / ".qwen/extensions/guard/.qwen-extension-install.json", link)
    (path := tmp_path / file).parent.mkdir(parents=True)
    path.write_text("Some words about the PermissionRequest hook.")
    engine = make()
    assert request_at(engine, 1, "make").asked.answerable
    path.write_text('{"PermissionRequest": []}' if path.suffix == ".json" else "---\nhooks:\n  PermissionRequest:\n---")
    assert request_at(engine, 2, "make").asked is None
