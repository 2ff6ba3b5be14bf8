"""The Codex package against recordings of Codex 0.177.4, with no real engine."""

import json
import os
import subprocess
import sys
import time
import tomllib
from datetime import datetime

import pytest

import support
from inview.config.errors import UserError
from inview.config.team import Agent, Folders
from inview.workers.engines import codex, facts
from inview.workers.engines.codex.models import TurnModels
from inview.workers.engines.facts import Access, Call, Event, Limits, ScreenState, Setup
from inview.workers.engines.fault_guard import EngineError, GuardedEngine
from inview.workers.terminal.emulator import Terminal
from support.crew import alive, until

RECORDINGS = support.RECORDINGS / "codex"
SCREENS = json.loads((RECORDINGS / "screens.json").read_text())
SECRET = "sk-made-up-secret"

# Answers what `launch` asks of Codex, from the flags it is given.
STAND_IN = """
import json, os, subprocess, sys, tomllib
if os.environ.get("HANGS_IN") in sys.argv:  # as under npm's launcher, whose child is the real program
    subprocess.run(["/bin/sh", "-c", "echo $$ > child; exec sleep 600"])
if "sandbox" in sys.argv:
    sys.exit(os.environ.get("SANDBOX_ERROR"))
if "SERVER_ERROR" in os.environ:
    sys.exit(os.environ["SERVER_ERROR"])
settings = [tomllib.loads(word) for word in sys.argv if word.startswith("hooks.")]
hooks = [
    {"key": f"{event}:{at}", "eventName": event[0].lower() + event[1:], "currentHash": "sha256:1", **group["hooks"][0]}
    for setting in settings for event, groups in setting["hooks"].items() for at, group in enumerate(groups)
]
results = {
    "hooks/list": {"data": [{"hooks": [] if "MANAGED_ONLY" in os.environ else hooks}]},
    "config/read": {"config": json.loads(os.environ.get("SETTINGS", "{}"))},
}
for request in map(json.loads, sys.stdin):
    if "REPLY_ERROR" in os.environ:
        print(json.dumps({"id": request.get("id"), "error": {"message": os.environ["REPLY_ERROR"]}}), flush=True)
    elif "id" in request:
        print(json.dumps({"id": request["id"], "result": results.get(request["method"], {})}), flush=True)
"""


@pytest.fixture
def make(tmp_path):
    """An engine that is `healthy` must have had no fault by the end of the test."""
    healthy_engines = []
    (tmp_path / "stand_in.py").write_text(STAND_IN)

    def make(args=(), env=None, write=None, healthy=True, **setup):
        command = (sys.executable, str(tmp_path / "stand_in.py"))
        agent = Agent(name="kelly", command=command, cwd=str(tmp_path), args=args, folders=Folders(write=write))
        env = {"HOME": str(tmp_path / "home")} | (env or {})
        hook = ("/my python", "shim.py")
        engine = GuardedEngine(
            codex.ENGINE,
            Setup(agent=agent, env=env, private=tmp_path, mail_folder=tmp_path / "mail", hook=hook, **setup),
        )
        if healthy:
            healthy_engines.append(engine)
        return engine

    yield make
    assert [fault for engine in healthy_engines for fault in engine.faults] == []


def hear(engine, payload):
    return engine.on_hook(*engine.parse(json.dumps(payload).encode(), ""))


def read(engine, line, main):
    return engine.read_line(json.dumps(line).encode(), main)


def lines(name):
    return [json.loads(line) for line in (RECORDINGS / f"{name}.jsonl").read_text().splitlines()]


def overrides(launch):
    """Each `-c` as Codex takes it: the last for a key wins."""
    pairs = [value.split("=", 1) for flag, value in zip(launch.argv, launch.argv[1:], strict=False) if flag == "-c"]
    return {key: tomllib.loads(f"value={value}")["value"] for key, value in pairs}


def only(kind, records):
    return [record for record in records if isinstance(record, kind)]


def event(**payload):
    return {"timestamp": "2027-01-02T08:00:00Z", "type": "event_msg", "payload": payload}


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


def drawn(screen):
    terminal = Terminal(lambda reply: None)
    column, cursor_row = screen["cursor"]
    for report in screen["status"]:
        terminal.feed(f"\x1b]7501;{':'.join(map('='.join, report.items()))}\x1b\\".encode())
    for row, text in screen["rows"].items():
        style = 2 if screen["faint"] and int(row) == cursor_row else 0
        terminal.feed(f"\x1b[{int(row) + 1};1H\x1b[{style}m{text}\x1b[0m".encode())
    terminal.feed(f"\x1b[{cursor_row + 1};{column + 1}H".encode())
    return terminal


def test_transcripts_follow_the_files_that_the_process_holds(make, tmp_path):
    today = (tmp_path / "elsewhere" / time.strftime("sessions/%Y/%m/%d")).resolve()
    today.mkdir(parents=True)

    def rollout(thread, session=None):
        header = {"id": thread, "session_id": session or thread, "source": {"subagent": "review"} if session else "cli"}
        path = today / f"rollout-{thread}.jsonl"
        path.write_text(json.dumps({"payload": header}) + "\n")
        return path

    first, cleared, closed_subagent, _teammates = rollout("1"), rollout("2"), rollout("3", "1"), rollout("4")
    engine = make(env={"CODEX_HOME": str(tmp_path / "elsewhere")})
    holder = "import sys; held = [(open(line.strip(), 'a'), print(flush=True)) for line in sys.stdin]"
    pipe = subprocess.PIPE
    with subprocess.Popen(["sh", "-c", '"$@"; true', "sh", sys.executable, "-c", holder], 0, None, pipe, pipe) as run:

        def after_opening(path):
            run.stdin.write(f"{path}\n".encode())
            run.stdout.readline()
            return engine.find_transcripts(run.pid)

        assert engine.find_transcripts(run.pid) is None
        assert after_opening(first) == facts.Transcripts("1", first, (closed_subagent,))
        assert after_opening(cleared) == facts.Transcripts("2", cleared, (first, closed_subagent))
        prompt = event(type="item_completed", thread_id="1", item={"type": "UserMessage"})
        read(engine, prompt | {"timestamp": datetime.now().isoformat()}, False)
        assert engine.find_transcripts(run.pid).conversation == "1"


def test_launch_trusts_its_own_hooks_and_keeps_those_in_the_agents_flags(make):
    theirs = ("-c", 'hooks.Stop=[{hooks=[{command="mine"}]}]', "-c", 'hooks.state={"Stop:0"={enabled=false}}')
    launch = make(args=theirs, tools=("/my python", "-m", "tools")).launch(None)
    settings = overrides(launch)
    assert launch.bridge_error is None
    assert "--no-daemon" in launch.argv
    assert [group["hooks"][0]["command"] for group in settings["hooks.Stop"]] == [
        "mine",
        "'/my python' shim.py || true",
    ]
    assert settings["hooks.state"]["Stop:0"] == {"enabled": False}
    assert settings["hooks.state"]["Stop:1"] == {"trusted_hash": "sha256:1", "enabled": True}
    assert settings["hooks.PreToolUse"][0]["hooks"][0]["onFailure"] == "block"
    assert settings["mcp_servers.inview"]["command"] == "/my python"


@pytest.mark.parametrize(
    ("env", "words"), [({"SERVER_ERROR": "bad config.toml"}, "bad config.toml"), ({"MANAGED_ONLY": "1"}, "left them")]
)
def test_hooks_that_codex_refuses_are_reported_and_left_out(make, env, words):
    launch = make(env=env).launch(None)
    assert words in launch.bridge_error
    assert overrides(launch) == {}


def test_only_a_conversation_with_a_file_is_resumed(make, tmp_path):
    day = tmp_path / "codex home/sessions/2027/01/02"
    day.mkdir(parents=True)
    (day / "rollout-2027-01-02T08-00-00-abc.jsonl").touch()
    env = {"CODEX_HOME": str(tmp_path / "codex home")}
    known, unknown = (make(env=env, conversation=name).launch(None) for name in ("abc", "xyz"))
    assert (known.resumed, known.argv[-2:]) == (True, ["resume", "abc"])
    assert (unknown.resumed, unknown.conversation, "resume" in unknown.argv) == (False, None, False)


LIMITS = Limits(no_read=("/team/jim",), no_write=("/team/jim", "/team/pam"), write=("/team/docs", "/team/.git"))
NETWORK = {"sandbox_workspace_write": {"network_access": True, "writable_roots": ["/cache"]}}


def test_the_sandbox_gets_the_limits_on_top_of_the_owners_settings(make):
    engine = make(("-s", "workspace-write"), {"SETTINGS": json.dumps(NETWORK)}, ("/team/docs",))
    launch = engine.launch(LIMITS)
    assert launch.sandboxed
    assert "-s" not in launch.argv
    assert overrides(launch)["permissions.inview"] == {
        "extends": ":workspace",
        "network": {"enabled": True},
        "filesystem": {"/cache": "write", "/team/jim": "deny", "/team/pam": "read", "/team/docs": "write"},
    }


def test_reads_stay_open_where_denying_them_would_cut_approved_commands_off_the_network(make):
    launch = make().launch(LIMITS)
    assert not launch.sandboxed
    assert overrides(launch)["permissions.inview"]["filesystem"] == {"/team/jim": "read", "/team/pam": "read"}


def test_a_read_only_sandbox_is_not_opened(make):
    launch = make(("--sandbox=read-only", "-a", "never"), write=("/team/docs",)).launch(LIMITS)
    assert overrides(launch)["permissions.inview"] == {
        "extends": ":read-only",
        "filesystem": {"/team/jim": "deny", "/team/pam": "read"},
    }


def test_the_way_to_an_opened_folder_stays_open(make, tmp_path):
    for name in ("jim/public", "jim/private"):
        (tmp_path / name).mkdir(parents=True)
    jim = str(tmp_path / "jim")
    launch = make(("-a", "never")).launch(Limits(no_read=(jim,), no_write=(jim,), read=(f"{jim}/public",)))
    expected = {jim: "read", f"{jim}/public": "read", f"{jim}/private": "deny"}
    assert overrides(launch)["permissions.inview"]["filesystem"] == expected


@pytest.mark.parametrize(
    ("args", "env"),
    [
        (("--dangerously-bypass-approvals-and-sandbox",), {}),
        (("-s", "danger-full-access"), {}),
        ((), {"SETTINGS": '{"sandbox_mode": "danger-full-access"}'}),
        ((), {"SETTINGS": '{"default_permissions": "my-own"}'}),
        (("-s", "workspace-write"), {"SANDBOX_ERROR": "no user namespaces"}),
    ],
)
def test_a_sandbox_that_is_off_or_cannot_run_is_left_alone(make, args, env):
    launch = make(args, env).launch(LIMITS)
    assert not launch.sandboxed
    assert "default_permissions" not in overrides(launch)
    assert tuple(launch.argv[2 : 2 + len(args)]) == args


def test_causes_name_the_flag_or_the_file(make, tmp_path, monkeypatch):
    managed = tmp_path / "requirements.toml"
    monkeypatch.setattr(codex.launch, "MANAGED_FILES", (managed,))
    assert make(("--disable", "apps")).causes() == []
    managed.write_text("allow_managed_hooks_only = true")
    flag, file = make(("--disable=hooks",)).causes()
    assert "--disable hooks" in flag.finding
    assert str(managed) in file.finding
    assert flag.remedy and file.remedy


def test_an_app_server_that_hangs_is_ended_with_its_child_and_the_launch_goes_on(make, tmp_path, monkeypatch):
    monkeypatch.setattr(codex.app_server, "ANSWER_TIMEOUT", 3)
    launch = make(env={"HANGS_IN": "app-server", "PATH": os.defpath}).launch(LIMITS)
    assert "its app server did not answer within 3 s" in launch.bridge_error
    assert (overrides(launch), launch.sandboxed) == ({}, False)
    until(lambda: not alive(int((tmp_path / "child").read_text())))


def test_a_sandbox_trial_that_hangs_is_ended_and_reported_and_costs_no_hooks(make, tmp_path, monkeypatch):
    monkeypatch.setattr(codex.sandbox, "TRIAL_TIMEOUT", 3)
    engine = make(("-a", "never"), {"HANGS_IN": "sandbox", "PATH": os.defpath}, healthy=False)
    launch = engine.launch(LIMITS)
    assert (launch.bridge_error, launch.sandboxed, "hooks.Stop" in overrides(launch)) == (None, False, True)
    assert ["not held to the agent's folder limits" in fault for fault in engine.faults] == [True]
    until(lambda: not alive(int((tmp_path / "child").read_text())))


@pytest.mark.parametrize(
    "settings",
    [{"sandbox_mode": {"kind": "read-only"}}, {"projects": []}, {"sandbox_workspace_write": {"exclude_slash_tmp": 1}}],
)
def test_sandbox_settings_of_an_unknown_shape_are_not_restated(make, settings):
    engine = make(env={"SETTINGS": json.dumps(settings)}, healthy=False)
    launch = engine.launch(LIMITS)
    assert (launch.bridge_error, launch.sandboxed, "default_permissions" in overrides(launch)) == (None, False, False)
    assert ["sandbox settings" in fault for fault in engine.faults] == [True]


@pytest.mark.parametrize("through", ["SERVER_ERROR", "REPLY_ERROR"])
@pytest.mark.parametrize(
    ("said", "kept"),
    [
        (f'invalid configuration: invalid type: string "{SECRET}", expected a map\nin `x.env`\n', "(in `x.env`)"),
        (f"/home/config.toml:1:16: unknown variant `{SECRET}`, expected one of `read-only`", "/home/config.toml:1:16"),
        (f"Error: TOML parse error at line 1, column 7\n  |\n1 | key = {SECRET}\n  |       ^\n", "line 1, column 7"),
        (f"Error: couldn't use '{SECRET}'", "couldn't use"),
        (f"WARNING: no aliases\n\x1b[2m2027-01-02T08:00:00Z\x1b[0m ERROR {SECRET}\nout of memory", "out of memory"),
        ("error: unexpected argument '--enable' found\n\nUsage: codex", "unexpected argument '--enable' found"),
    ],
    ids=range(6),
)
def test_codexs_errors_are_passed_on_without_what_they_quote_from_settings(make, through, said, kept):
    problem = make(env={through: said}).launch(None).bridge_error
    assert kept in problem
    assert SECRET not in problem


@pytest.mark.parametrize("given", [f"hooks.Stop={SECRET}", "hooks.Stop=3", "hooks=3", "hooks.state=3"])
def test_bad_hooks_in_the_agents_arguments_fail_the_bridge(make, given):
    problem = make(("-c", given)).launch(None).bridge_error
    assert "`-c hooks`" in problem
    assert SECRET not in problem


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


# In a running team


def test_an_app_server_that_hangs_gives_a_card_and_the_worker_lives(crew):
    (script := crew.folder / "stand_in.py").write_text(STAND_IN)
    env = {"HOME": str(crew.folder.parent / "home"), "HANGS_IN": "app-server"}
    crew.up({"kelly": {"preset": "codex", "command": [sys.executable, str(script)], "folder": "kelly", "env": env}})
    child = crew.folder / "kelly/child"
    until(child.exists)
    worker = crew.client.pid("kelly")
    crew.card("out_of_sight", saying="its app server did not answer")
    assert not alive(int(child.read_text()))
    assert alive(until(lambda: crew.row("kelly")["pid"]))
    assert crew.client.pid("kelly") == worker


def test_an_app_server_that_loses_the_race_for_its_database_is_asked_again(make, monkeypatch):
    errors = [UserError("Error: failed to initialize sqlite state runtime under /home"), UserError("It is broken.")]

    def exchange(*_):
        raise errors.pop(0)

    monkeypatch.setattr(codex.app_server, "_exchange", exchange)
    assert "It is broken" in make().launch(LIMITS).bridge_error
