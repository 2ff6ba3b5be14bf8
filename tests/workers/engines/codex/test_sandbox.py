"""Codex's sandbox gets the agent's limits, and is never wider than the owner has it."""

import json
import os
import subprocess

import pytest

from inview.workers.engines import codex
from inview.workers.engines.facts import Limits
from support.codex import (
    LIMITS,
    NETWORK,
    event,
    overrides,
    read,
    rollout_of,
)
from support.crew import alive, until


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


def extended(launch):
    return overrides(launch).get("permissions.inview", {}).get("extends")


def having(*profiles):
    return [{"active_permission_profile": {"id": name}} for name in profiles]


@pytest.mark.parametrize(
    ("args", "settings"), [((), {"sandbox_workspace_write": {"network_access": True}}), (("--add-dir", "/x"), {})]
)
def test_a_folder_with_no_repository_and_no_trust_stays_read_only(make, tmp_path, args, settings):
    assert extended(make(args, {"SETTINGS": json.dumps(settings)}).launch(LIMITS)) == ":read-only"
    trusted = settings | {"projects": {str(tmp_path.resolve()): {"trust_level": "trusted"}}}
    assert extended(make(args, {"SETTINGS": json.dumps(trusted)}).launch(LIMITS)) == ":workspace"


def test_a_project_that_sets_the_sandbox_once_it_is_trusted_is_not_overruled(make, tmp_path):
    subprocess.run(["git", "init", "--quiet", tmp_path], check=True)
    layer = {"name": {"type": "project"}, "config": {"sandbox_mode": "read-only"}, "disabledReason": "not trusted"}
    assert extended(make().launch(LIMITS)) == ":workspace"
    assert extended(make(env={"LAYERS": json.dumps([layer])}).launch(LIMITS)) is None


def test_a_worktree_gets_no_writes_in_the_folder_that_it_copies(make, tmp_path):
    limits = Limits(write=(own := str(tmp_path.resolve()),))
    assert overrides(make().launch(limits))["permissions.inview"]["filesystem"] == {own: "write"}
    for engine in (make(("--worktree",)), make(conversation="abc", folder=str(tmp_path / "copy"))):
        (tmp_path / "copy").mkdir(exist_ok=True)
        assert overrides(engine.launch(limits))["permissions.inview"]["filesystem"] == {}


@pytest.mark.parametrize(
    ("profiles", "expected"),
    [(("inview", ":read-only", "inview"), ":read-only"), ((":read-only", ":danger-full-access"), ":workspace")],
)
def test_only_a_narrower_choice_made_in_the_conversation_outlasts_a_restart(make, tmp_path, profiles, expected):
    rollout_of(tmp_path / "home", "abc", *having(*profiles))
    assert extended(make(conversation="abc").launch(LIMITS)) == expected


def test_a_conversation_that_had_inviews_profile_can_go_on_without_it(make, tmp_path):
    rollout_of(tmp_path / "home", "abc", *having("inview"))
    engine = make(env={"SETTINGS": '{"sandbox_mode": "workspace-write"}'}, conversation="abc")
    assert engine.launch(None).argv[-4:] == ["--sandbox", "workspace-write", "resume", "abc"]
    assert engine.resume_command("abc").endswith(" --sandbox workspace-write resume abc")


@pytest.mark.parametrize("source", ["project", "sessionFlags"])
def test_a_mode_outranks_a_profile_that_a_lower_source_chooses(make, source):
    layer = {"name": {"type": source}, "config": {"sandbox_mode": "read-only"}}
    env = {"SETTINGS": '{"default_permissions": ":workspace"}', "LAYERS": json.dumps([layer])}
    assert extended(make(env=env).launch(LIMITS)) == ":read-only"


def test_a_project_that_has_lost_its_trust_is_not_resumed_wider_than_it_asks(make, tmp_path):
    subprocess.run(["git", "init", "--quiet", tmp_path], check=True)
    rollout_of(tmp_path / "home", "abc", *having("inview"))
    layer = {"name": {"type": "project"}, "config": {"sandbox_mode": "read-only"}, "disabledReason": "not trusted"}
    engine = make(env={"LAYERS": json.dumps([layer])}, conversation="abc")
    assert engine.launch(LIMITS).argv[-4:] == ["--sandbox", "read-only", "resume", "abc"]
    assert engine.resume_command("abc").endswith(" --sandbox read-only resume abc")


def test_outside_a_project_no_command_may_ask_to_leave_the_sandbox_of_a_resumed_conversation(make, tmp_path):
    rollout_of(tmp_path / "home", "abc", *having("inview"))
    engine = make(conversation="abc")
    assert overrides(engine.launch(None))["approval_policy"]["granular"]["sandbox_approval"] is False
    assert '"sandbox_approval"=false' in engine.resume_command("abc")


def test_a_mode_that_is_given_to_a_wrapper_stays(make):
    engine = make(name="wrapper", in_command=("--sandbox", "read-only"))
    assert extended(engine.launch(LIMITS)) is None
    assert engine.resume_command("abc").endswith("wrapper.py --sandbox read-only resume abc")


def test_the_resume_command_keeps_a_narrower_choice_made_since_the_launch(make):
    engine = make(("-s", "workspace-write"))
    engine.launch(LIMITS)
    read(engine, event(type="thread_settings_applied", thread_settings=having(":read-only")[0]), main=True)
    assert engine.resume_command("abc").endswith(""".py -c 'default_permissions=":read-only"' resume abc""")
