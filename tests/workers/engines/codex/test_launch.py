"""How Codex is given inview's hooks, and what is said when it cannot be."""

import base64
import json
import os
import plistlib
import sys

import pytest

from inview.config.errors import UserError
from inview.workers.engines import codex
from support.codex import (
    LIMITS,
    STAND_IN,
    overrides,
)
from support.crew import alive, until

SECRET = "sk-made-up-secret"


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
    assert not [key for key in overrides(launch) if key.startswith("hooks")]
    assert overrides(launch)["check_for_update_on_startup"] is False


def test_causes_name_the_flag_or_the_file(make, tmp_path, monkeypatch):
    managed = tmp_path / "requirements.toml"
    monkeypatch.setattr(codex.causes, "MANAGED_FILES", (managed,))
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
    assert ("hooks.state" in overrides(launch), launch.sandboxed) == (False, False)
    until(lambda: not alive(int((tmp_path / "child").read_text())))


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


THEIRS = {"key": "theirs", "eventName": "stop", "currentHash": "sha256:2"}
HOOKS_OFF = json.dumps({"features": {"hooks": False}, "hooks": {"state": {"elsewhere": {"trusted_hash": "sha256:3"}}}})


def test_where_the_owner_turned_hooks_off_only_inviews_run(make):
    launch = make(env={"SETTINGS": HOOKS_OFF, "HOOKS": json.dumps([THEIRS])}).launch(None)
    state = overrides(launch)["hooks.state"]
    assert launch.bridge_error is None
    assert {key for key in state if not state[key]["enabled"]} == {"theirs", "elsewhere"}
    assert state["PreToolUse:0"]["enabled"]


def test_the_older_name_of_the_switch_turns_hooks_off_too(make):
    launch = make(("--disable", "codex_hooks"), {"HOOKS": json.dumps([THEIRS])}).launch(None)
    assert overrides(launch)["hooks.state"]["theirs"]["enabled"] is False


@pytest.mark.parametrize("is_refused", [False, True])
def test_a_project_that_awaits_trust_turns_hooks_off_and_one_that_was_refused_does_not(make, tmp_path, is_refused):
    layer = {"name": {"type": "project"}, "config": {"features": {"hooks": False}}, "disabledReason": "not trusted"}
    settings = {"projects": {str(tmp_path.resolve()): {"trust_level": "untrusted"}}} if is_refused else {}
    env = {"SETTINGS": json.dumps(settings), "LAYERS": json.dumps([layer]), "HOOKS": json.dumps([THEIRS])}
    assert ("theirs" not in overrides(make(env=env).launch(None))["hooks.state"]) is is_refused


def test_trust_in_hooks_is_bypassed_only_while_hooks_are_on(make):
    flag = "--dangerously-bypass-hook-trust"
    assert flag in make((flag,)).launch(None).argv
    assert flag not in make((flag,), {"SETTINGS": HOOKS_OFF}).launch(None).argv


def test_a_profile_turns_hooks_off_too(make, tmp_path):
    (tmp_path / "work.config.toml").write_text("features.hooks = false")
    launch = make(("-p", "work"), {"CODEX_HOME": str(tmp_path), "HOOKS": json.dumps([THEIRS])}).launch(None)
    assert overrides(launch)["hooks.state"]["theirs"]["enabled"] is False


def test_a_managed_hook_that_cannot_stay_off_needs_the_owners_word(make):
    env = {"SETTINGS": HOOKS_OFF, "HOOKS": json.dumps([THEIRS | {"isManaged": True}])}
    refused, opted_in = (make(env=env, enable_hooks=choice).launch(None) for choice in (False, True))
    assert "`features.hooks = false`" in refused.bridge_error
    assert "`enable_hooks: true`" in refused.bridge_error
    assert "--enable" not in refused.argv
    assert opted_in.bridge_error is None
    assert all(entry["enabled"] for entry in overrides(opted_in)["hooks.state"].values())


def test_a_macos_device_profile_that_shuts_hooks_out_is_named(make, tmp_path, monkeypatch):
    (profile := tmp_path / "owner/com.openai.codex.plist").parent.mkdir()
    requirements = base64.b64encode(b"allow_managed_hooks_only = true").decode()
    profile.write_bytes(plistlib.dumps({"requirements_toml_base64": requirements}))
    monkeypatch.setattr(codex.causes, "MACOS_PREFERENCES", tmp_path)
    monkeypatch.setattr(sys, "platform", "darwin")
    (cause,) = make().causes()
    assert str(profile) in cause.finding


@pytest.mark.parametrize(
    ("chosen", "given"), [([], ["thread-id"]), (["thread-id", "git-branch"], ["git-branch", "thread-id"])]
)
def test_the_owners_title_ends_with_the_threads_id(make, chosen, given):
    launch = make(env={"SETTINGS": json.dumps({"tui": {"terminal_title": chosen}})}).launch(None)
    assert overrides(launch)["tui.terminal_title"] == given
