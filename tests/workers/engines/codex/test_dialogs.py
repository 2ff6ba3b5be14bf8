"""What Codex's requests quote, and which of them may be held."""

import json

import pytest

from inview.workers.engines.facts import Event
from support.codex import drawn, event, hear, overrides, read

FOR_OWNER = {"approval_policy": "on-request", "approvals_reviewer": "user"}
REVIEWED = {"approvals_reviewer": "auto_review"}
FOR_REVIEWER = FOR_OWNER | REVIEWED
COMMAND = {"command": "make", "description": "To build it."}


def turn(settings):
    return {"timestamp": "2027-01-02T08:00:00Z", "type": "turn_context", "payload": settings}


def changed(settings):
    return event(type="thread_settings_applied", thread_settings=settings)


def patch(*files):
    return {"command": "".join(["*** Begin Patch\n", *(f"*** Add File: {f}\n+x\n" for f in files), "*** End Patch"])}


@pytest.fixture
def start(make, tmp_path):
    """Gives an engine, and a function that sends it a hook of a conversation with these records."""

    def start(*lines, version="0.177.4", **options):
        header = {"type": "session_meta", "payload": {"id": "main", "source": "cli", "cli_version": version}}
        rollout = tmp_path / "rollout.jsonl"
        rollout.write_text("".join(json.dumps(line) + "\n" for line in (header, *(lines or [turn(FOR_OWNER)]))))
        engine = make(**options)
        engine.launch(None)

        def send(tool, tool_input, name="PermissionRequest", **more):
            payload = {"session_id": "main", "turn_id": "1", "cwd": "/shop", "transcript_path": str(rollout)}
            payload |= {"tool_name": tool, "tool_input": tool_input} | more
            if name == "PermissionRequest":
                hear(engine, payload | {"hook_event_name": "PreToolUse", "tool_use_id": "call"})
            return hear(engine, payload | {"hook_event_name": name})

        return engine, send

    return start


def test_only_the_hooks_that_wait_for_the_owner_have_a_long_timeout(make):
    hooks = {key: value for key, value in overrides(make().launch(None)).items() if key.startswith("hooks.P")}
    long = [key for key, groups in hooks.items() if groups[0]["hooks"][0]["timeout"] > 86400]
    assert long == ["hooks.PermissionRequest", "hooks.PreModelRequest"]


def test_a_command_is_quoted_with_its_folder_and_any_field_that_is_new(start):
    hook = start()[1]("Bash", COMMAND | {"as_user": "root"})
    assert hook.asked.quote == "make\nfolder: /shop\nreason: To build it.\nas_user: root"
    assert hook.asked.answerable and "description" not in hook.call.input
    assert "or another" in start(version="0.160.0")[1]("Bash", COMMAND).asked.quote


def test_a_patch_in_a_shell_command_is_left_to_codexs_dialog_as_its_folder_is_unknown(start, tmp_path):
    engine, send = start()
    assert send("apply_patch", patch("a")).asked.quote == patch("a")["command"] + "\nfolder: /shop"
    payload = {"hook_event_name": "PermissionRequest", "tool_name": "apply_patch", "tool_input": patch("b")}
    asked = hear(engine, payload | {"cwd": "/shop", "transcript_path": str(tmp_path / "rollout.jsonl")}).asked
    assert (asked.quote, asked.answerable) == (patch("b")["command"], False)


def test_a_patch_that_is_tried_again_in_a_shell_command_is_not_taken_for_the_first_try(start):
    _, send = start()
    send("apply_patch", patch("a"), "PreToolUse")
    send("Bash", {"command": f"cd /elsewhere && apply_patch <<'EOF'\n{patch('a')['command']}\nEOF"}, "PreToolUse")
    asked = send("apply_patch", patch("a")).asked
    assert (asked.quote, asked.answerable) == (patch("a")["command"], False)
    assert send("apply_patch", patch("b")).asked.answerable


@pytest.mark.parametrize(
    ("lines", "is_held"),
    [
        ([turn(FOR_REVIEWER), turn(FOR_OWNER), *[event(type="x", text="y" * 90_000)] * 5], True),
        ([turn(FOR_OWNER), turn(FOR_REVIEWER)], False),
        ([turn(FOR_OWNER), changed(FOR_REVIEWER)], False),
        ([turn(FOR_REVIEWER), changed(FOR_OWNER)], False),  # The change may count only from the next turn.
        ([turn(FOR_REVIEWER | {"approval_policy": "untrusted"})], True),
        ([turn(FOR_OWNER | {"approval_policy": "never"})], False),
        ([turn({"approval_policy": "on-request"})], False),
        ([event(type="task_started")], False),
    ],
)
def test_a_request_is_held_only_if_its_turn_is_known_to_ask_the_owner(start, lines, is_held):
    assert start(*lines)[1]("Bash", COMMAND).asked.answerable == is_held


@pytest.mark.parametrize(
    ("listed", "held"),
    [
        ({}, []),
        ({"matcher": "*"}, []),
        ({"matcher": "^Bash$"}, ["apply_patch"]),
        ({"matcher": "Edit|Write"}, ["Bash"]),
        ({"async": True}, ["Bash", "apply_patch"]),
        ({"enabled": False}, ["Bash", "apply_patch"]),
        ({"eventName": "stop"}, ["Bash", "apply_patch"]),
    ],
)
def test_a_request_that_the_owners_hook_may_settle_is_not_held(start, listed, held):
    owners = {"key": "k", "eventName": "permissionRequest", "currentHash": "h", "command": "decide"} | listed
    _, send = start(env={"HOOKS": json.dumps([owners])})
    calls = {"Bash": COMMAND, "apply_patch": patch("a")}
    assert [tool for tool, tool_input in calls.items() if send(tool, tool_input).asked.answerable] == held


@pytest.mark.parametrize("app", [REVIEWED, {"links": {"work": REVIEWED}}], ids=["app", "account"])
def test_an_apps_request_is_not_held_if_apps_have_a_reviewer_of_their_own(start, app):
    _, send = start(env={"SETTINGS": json.dumps({"apps": {"mail": app}})})
    assert [send(tool, {}).asked.answerable for tool in ("mcp__codex_apps__send", "mcp__own__send")] == [False, True]


@pytest.mark.parametrize(("keys", "is_held"), [(b"y", True), (b"\x1b[13u", True), (b"a", False), (b"\x1b[B", False)])
def test_files_that_the_owner_may_have_allowed_for_the_session_are_not_held(start, keys, is_held):
    engine, send = start()
    send("apply_patch", patch("a", "b"))
    engine.on_owner_keys(keys)
    send("apply_patch", patch("a", "b"), "PostToolUse")
    engine.on_owner_keys(b"and now a prompt")
    assert send("apply_patch", patch("/shop/./b")).asked.answerable == is_held
    assert send("apply_patch", patch("a", "c")).asked.answerable
    assert send("apply_patch", patch("a"), agent_id="errand").asked.answerable


def test_a_subagents_dialog_may_be_answered_for_the_session_after_the_main_turn_has_ended(start):
    engine, send = start()
    send("apply_patch", patch("a"), agent_id="errand")
    send("apply_patch", patch("b"))
    send(None, None, "Stop")
    engine.on_owner_keys(b"a")
    assert not send("apply_patch", patch("a"), agent_id="errand").asked.answerable
    assert send("apply_patch", patch("b")).asked.answerable


def test_nothing_that_a_grant_of_permissions_may_settle_is_held(start):
    _, send = start()
    send("request_permissions", {}, "PreToolUse")
    assert not send("Bash", COMMAND).asked.answerable
    assert not send("apply_patch", patch("a"), turn_id="2").asked.answerable
    assert send("Bash", COMMAND, turn_id="2").asked.answerable


def test_a_model_request_names_the_thread_of_the_requests_that_it_waits_for(start):
    engine, send = start()
    for thread, more in (("main", {}), ("errand", {"agent_id": "errand"})):
        payload = {"hook_event_name": "PreModelRequest", "session_id": "main", "thread_id": thread}
        hook = hear(engine, payload | {"kind": "sampling"})
        assert (hook.event, hook.thread) == (Event.BEFORE_MODEL, send("Bash", COMMAND, **more).thread)
        assert hear(engine, payload | {"kind": "compaction"}).thread is None
        as_in_0_164 = {"hook_event_name": "PreModelRequest", "session_id": "main", **more}
        assert hear(engine, as_in_0_164).thread == hook.thread


@pytest.mark.parametrize("output", ["Script running with cell ID 1", [{"text": "Script running with cell ID 1"}]])
@pytest.mark.parametrize("is_old", [True, False])
def test_a_version_that_cannot_stop_its_model_gives_the_request_up_when_the_script_yields(start, output, is_old):
    engine, send = start(env={"UNKNOWN_EVENT": "PreModelRequest"} if is_old else {})
    hook = send("Bash", COMMAND)
    assert engine.may_keep_holding(hook)
    read(engine, {"type": "response_item", "payload": {"type": "custom_tool_call_output", "output": output}}, True)
    assert engine.may_keep_holding(hook) != is_old


@pytest.mark.parametrize(
    ("args", "policy", "is_hooked"),
    [
        (["--yolo"], "on-request", False),
        (["-a", "never"], "on-request", False),
        ([], "never", False),
        (["--ask-for-approval=on-request"], "never", True),
        (["--sandbox", "danger-full-access"], "on-request", True),
    ],
)
def test_model_requests_have_no_hook_where_codex_never_asks(start, args, policy, is_hooked):
    engine, send = start(args=args, env={"SETTINGS": json.dumps({"approval_policy": policy})})
    assert ("hooks.PreModelRequest" in overrides(engine.launch(None))) == is_hooked
    hook = send("Bash", COMMAND)  # The owner has changed the policy since.
    read(engine, {"type": "response_item", "payload": {"output": "Script running with cell ID 1"}}, True)
    assert engine.may_keep_holding(hook) == is_hooked


def blocked(engine, *rows):
    status = [{"state": "blocked", "kind": "permission"}]
    terminal = drawn({"rows": dict(enumerate(rows)), "status": status, "cursor": [0, 20], "faint": False})
    return engine.read_screen(terminal)


def test_a_dialog_is_quoted_without_the_conversation_above_it(make):
    screen = blocked(make(), "Ran echo one", "  Would you like to grant these permissions?", "", "› 1. Yes")
    assert screen.quote == "Would you like to grant these permissions?\n1. Yes"


def test_every_question_is_quoted_although_the_screen_has_only_the_first(start):
    engine, send = start()
    questions = {"questions": [{"question": "Colour?", "options": [{"label": "Teal"}]}, {"question": "Size?"}]}
    send("request_user_input", questions, "PreToolUse")
    assert blocked(engine, "  Question 1/2", "  Colour?").quote == "Colour?\n- Teal\nSize?"
    send("request_user_input", questions, "PostToolUse")
    assert blocked(engine, "  Question 1/1", "  Another?").quote == "Question 1/1\nAnother?"
