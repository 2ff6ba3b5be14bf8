"""What Gemini CLI's requests quote. The payloads have the shapes of version 0.72.0."""

import pytest

from support.gemini_files import hear, temp_of

WIDER = {"command": "curl x", "additional_permissions": {"network": True}}
DIFF = "Index: a.txt\n=====\n--- a.txt\tCurrent\n+++ a.txt\tProposed\n@@ -1,1 +1,1 @@\n-old\n+new\n"
QUESTIONS = {"questions": [{"question": "Colour?", "options": [{"label": "Teal", "description": "cool"}]}]}


def call(engine, tool, tool_input, event="BeforeTool", **more):
    return hear(engine, {"hook_event_name": event, "tool_name": tool, "tool_input": tool_input, **more})


def notify(engine, **details):
    return hear(engine, {"hook_event_name": "Notification", "session_id": "talk", "details": details})


@pytest.mark.parametrize(
    ("tool", "tool_input", "details", "quote"),
    [
        (
            "run_shell_command",
            {"command": "ls", "dir_path": "/etc"},
            {"type": "exec", "command": "ls"},
            "ls\nfolder: /etc",
        ),
        ("run_shell_command", WIDER, {"type": "sandbox_expansion"}, 'additional_permissions: {"network": true}'),
        (
            "replace",
            {"file_path": "a.txt"},
            {"type": "edit", "filePath": "/p/a.txt", "fileDiff": DIFF},
            "/p/a.txt\n@@ -1,1 +1,1 @@\n-old\n+new",
        ),
        (
            "web_fetch",
            {"prompt": "Read a.test"},
            {"type": "info", "prompt": "Read a.test", "urls": ["http://a.test"]},
            "http://a.test\nprompt: Read a.test",
        ),
        ("ask_user", QUESTIONS, {"type": "ask_user"}, "Colour?\n- Teal: cool"),
    ],
)
def test_a_request_is_quoted_with_its_call_and_is_never_held(make, tool, tool_input, details, quote):
    engine = make()
    before = call(engine, tool, tool_input)
    call(engine, "run_shell_command", {"command": "another"})
    hook = notify(engine, **details)
    assert hook.asked.quote.endswith(quote)
    assert (hook.call, hook.asked.answerable) == (before.call, False)


def test_each_call_of_an_mcp_tool_is_quoted_once_and_a_finished_one_never(make):
    engine, context = make(), {"server_name": "own", "tool_name": "knock", "args": ["--token", "secret"]}
    for door in (1, 2, 3):
        call(engine, "mcp_own_knock", {"door": door}, mcp_context=context)
    call(engine, "mcp_own_knock", {"door": 3}, "AfterTool")
    quotes = {notify(engine, type="mcp", serverName="own", toolName="knock").asked.quote for _ in range(2)}
    assert quotes == {f"knock, of the MCP server own\ndoor: {door}" for door in (1, 2)}


@pytest.mark.parametrize("kind", ["sandbox_expansion", "ask_user", "exit_plan_mode", "of a later version"])
def test_a_request_that_no_hook_spells_out_is_left_to_the_screen(make, kind):
    assert notify(make(), type=kind).asked is None


def test_a_plan_is_read_only_from_the_folder_for_plans(make):
    engine = make()
    engine.launch(None)
    (plans := temp_of(engine) / "talk" / "plans").mkdir(parents=True)
    for file in (plans / "plan.md", plans.parent / "other.md"):
        file.write_text("1. Begin.\n")
    call(engine, "exit_plan_mode", {"plan_filename": "plan.md"})
    assert notify(engine, type="exit_plan_mode").asked.quote == "1. Begin."
    call(engine, "exit_plan_mode", {"plan_filename": "../other.md"})
    assert notify(engine, type="exit_plan_mode").asked is None
