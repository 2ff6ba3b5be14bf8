"""Claude Code: its launch, its settings and its version."""

import json
import runpy
import subprocess
import sys
from pathlib import Path

import pytest

from inview.workers.engines import claude
from inview.workers.engines.common import programs
from inview.workers.engines.facts import (
    Limits,
)
from support.claude import write

SECRET = "sk-made-up-secret"


def settings_of(launch):
    assert launch.argv.count("--settings") == 1
    return json.loads(Path(launch.argv[launch.argv.index("--settings") + 1]).read_text())


def test_the_agents_own_settings_are_merged_and_keep_their_meaning(make, tmp_path):
    own = {"hooks": [{"type": "command", "command": "mine"}]}
    given = {
        "model": "opus",
        "hooks": {"Stop": [own]},
        "permissions": {"deny": ["Read(/secret)", "Read(//etc/**)", "Read(./here)"]},
        "sandbox": {"filesystem": {"denyWrite": ["./out", "~/out"]}},
    }
    write(tmp_path / "project/team/settings.json", given)
    launch = make("--settings", '{"effortLevel": "low"}', "--settings=team/settings.json", "--verbose").launch(None)
    settings, folder = settings_of(launch), tmp_path.resolve() / "project/team"
    assert (settings["model"], launch.argv[-1]) == ("opus", "--verbose")
    assert "effortLevel" not in settings
    assert [entry == own for entry in settings["hooks"]["Stop"]] == [True, False]
    assert settings["permissions"]["deny"] == [f"Read(/{folder}/secret)", "Read(//etc/**)", "Read(./here)"]
    assert settings["sandbox"]["filesystem"]["denyWrite"] == [f"{folder}/out", "~/out"]


@pytest.mark.parametrize("given", ["missing.json", "{broken", '{"permissions": 3}'])
def test_bad_settings_fail_the_bridge_and_are_a_cause(make, given):
    engine = make("--settings", given)
    launch = engine.launch(None)
    assert "--settings" in launch.bridge_error
    assert launch.argv[-2:] == ["--settings", given]
    assert ["--settings" in cause.finding for cause in engine.causes()] == [True]


@pytest.mark.parametrize(("version", "subscribed"), [("2.1.200", False), ("unknown", False), ("2.2.0", True)])
def test_no_version_is_given_an_event_it_may_not_know(make, version, subscribed):
    engine = make(version=version, healthy=version != "unknown")
    assert ("Interrupt" in settings_of(engine.launch(None))["hooks"]) == subscribed


def test_a_missing_shim_blocks_nothing(make):
    settings = settings_of(make(hook=(sys.executable, "no such shim.py")).launch(None))
    ran = subprocess.run(settings["hooks"]["Stop"][0]["hooks"][0]["command"], shell=True, capture_output=True)
    assert (ran.returncode, ran.stderr) == (0, b"")


def test_limits_only_narrow_the_owners_sandbox(make):
    limits = Limits(no_read=("/office", "/billing"), no_write=("/state",), read=("/docs",), write=("/office/kelly",))
    launch = make().launch(limits)
    paths = {"denyRead": ["/office", "/billing"], "allowRead": ["/office/kelly"], "denyWrite": ["/billing", "/state"]}
    assert settings_of(launch)["sandbox"] == {"filesystem": paths}
    assert not launch.sandboxed


OFF, ON = {"disableAllHooks": True}, {"disableAllHooks": False}


USER, PROJECT, LOCAL = ".claude/settings.json", "project/.claude/settings.json", "project/.claude/settings.local.json"


@pytest.mark.parametrize(
    ("files", "args", "named"),
    [
        ({USER: OFF, PROJECT: ON}, (), USER),
        ({USER: ON, PROJECT: OFF}, (), PROJECT),
        ({PROJECT: OFF, LOCAL: ON}, (), None),
        ({LOCAL: OFF}, (), LOCAL),
        ({LOCAL: OFF}, ("--setting-sources", "user,project"), None),
        ({USER: OFF}, ("--settings", json.dumps(ON)), None),
        ({"project/given.json": OFF}, ("--settings", "given.json"), "project/given.json"),
        ({USER: OFF, "managed/managed-settings.json": ON}, (), None),
    ],
)
def test_hooks_that_are_turned_off_stay_off_unless_the_config_opts_in(make, tmp_path, files, args, named):
    for name, content in files.items():
        write(tmp_path / name, content)
    launch, causes = make(*args).launch(None), make(*args).causes()
    assert bool(launch.bridge_error) == bool(causes) == bool(named)
    if named:
        assert settings_of(launch).get("disableAllHooks") is not False
        assert str(tmp_path / named) in causes[0].finding
        assert "enable_hooks: true" in causes[0].remedy
    opted_in = make(*args, enable_hooks=True)
    launch = opted_in.launch(None)
    assert (settings_of(launch)["disableAllHooks"], launch.bridge_error, opted_in.causes()) == (False, None, [])


@pytest.mark.parametrize(
    ("name", "policy", "has_tools"),
    [
        ("managed-mcp.json", {"mcpServers": {}}, False),
        ("managed-settings.json", {"disableSideloadFlags": True}, False),
        ("managed-settings.json", {"deniedMcpServers": [{"serverName": "inview"}]}, False),
        ("managed-settings.json", {"allowedMcpServers": []}, False),
        ("managed-settings.json", {"allowedMcpServers": [{"serverName": "inview"}]}, True),
    ],
)
def test_a_policy_against_mcp_servers_is_obeyed_and_told(make, tmp_path, name, policy, has_tools):
    file = write(tmp_path / "managed" / name, policy)
    launch = make(tools=("server",)).launch(None)
    assert ("--mcp-config" in launch.argv) is has_tools
    assert launch.why_no_tools is None if has_tools else str(file) in launch.why_no_tools


def test_managed_settings_on_macos(monkeypatch):
    monkeypatch.setattr(sys, "platform", "darwin")
    module = runpy.run_path(claude.paths.__file__, run_name=claude.paths.__name__)
    assert module["managed_settings"]() == [Path("/Library/Application Support/ClaudeCode/managed-settings.json")]


def test_causes_name_the_flag_variable_or_file(make, tmp_path):
    write(tmp_path / "project/.claude/settings.json", {"env": {"CLAUDE_CODE_SIMPLE": "1"}})
    assert make(env={"CLAUDE_CODE_SIMPLE": "0"}).causes() == []
    user = write(tmp_path / "config/settings.json", {"env": {"CLAUDE_CODE_SAFE_MODE": "1"}})
    managed = write(tmp_path / "managed/managed-settings.d/it.json", {"allowManagedHooksOnly": True})
    causes = make("--bare", env={"CLAUDE_CODE_SIMPLE": "true", "CLAUDE_CONFIG_DIR": str(user.parent)}).causes()
    for cause, name in zip(causes, ["--bare", "CLAUDE_CODE_SIMPLE", str(user), str(managed)], strict=True):
        assert name in cause.finding
        assert cause.remedy


def test_a_worktree_shares_its_repositorys_memory(make, tmp_path):
    (own := tmp_path / "home/owner/shop/.git/worktrees/project").mkdir(parents=True)
    (own / "gitdir").write_text(f"{tmp_path}/project/.git\n")
    (own / "commondir").write_text("../..\n")
    (tmp_path / "project/.git").write_text(f"gitdir: {own}\n")
    memory = [path for path in make().scratch_paths() if path.name == "memory"]
    assert [path.parent.name.endswith("-home-owner-shop") for path in memory] == [True]


def test_a_submodule_has_a_memory_of_its_own(make, tmp_path):
    write(tmp_path / ".git/HEAD", "")
    (tmp_path / "project/.git").write_text("gitdir: ../.git/modules/project\n")
    assert make().scratch_paths()[-1].parent.name.endswith("-project")


def test_a_slow_version_keeps_the_interrupt_hook(make):
    assert "Interrupt" in settings_of(make(version="$(sleep 5.5) 2.1.358").launch(None))["hooks"]


@pytest.mark.parametrize("version", ["unknown", "$(sleep 60) 2.1.358"])
def test_a_version_that_cannot_be_told_says_what_is_left_out(make, monkeypatch, version):
    monkeypatch.setattr(programs, "VERSION_TIMEOUT", 0.5)
    engine = make(version=version, healthy=False)
    assert engine.launch(None).bridge_error is None
    assert ["left out the Interrupt hook" in fault for fault in engine.faults] == [True]


@pytest.mark.parametrize(
    "content",
    [f'{{"env": "{SECRET}"}}', f'{{"env": {SECRET}', f'["{SECRET}"]', f'{{"permissions": {{"deny": "{SECRET}"}}}}'],
)
@pytest.mark.parametrize("inline", [False, True])
def test_bad_settings_are_never_quoted(make, tmp_path, content, inline):
    (tmp_path / "project/given.json").write_text(content)
    engine = make("--settings", content if inline and content.startswith("{") else "given.json")
    problem, [cause] = engine.launch(None).bridge_error, engine.causes()
    assert SECRET not in problem + cause.finding


def test_a_byte_that_is_not_utf8_in_the_agents_settings_costs_no_hooks(make, tmp_path):
    (tmp_path / "project/given.json").write_bytes(b'{"model": "opus", "note": "caf\xe9"}')
    settings = settings_of(make("--settings", "given.json").launch(None))
    assert (settings["model"], "Stop" in settings["hooks"]) == ("opus", True)


def test_user_settings_of_an_odd_shape_hide_no_other_cause(make, tmp_path):
    write(tmp_path / ".claude/settings.json", {"env": [], "autoMemoryDirectory": 3})
    engine = make("--bare")
    assert ["--bare" in cause.finding for cause in engine.causes()] == [True]
    assert engine.scratch_paths()[-1].name == "memory"


def test_the_files_that_hooks_depend_on_are_named_without_being_there(make, tmp_path):
    engine = make("--settings", "missing.json", "--settings", "{}")
    expected = [tmp_path / ".claude/settings.json", tmp_path / "managed", tmp_path / "project/missing.json"]
    expected += [tmp_path / f"project/.claude/{name}.json" for name in ("settings.local", "settings")]
    assert engine.hook_paths(claude.ENGINE, engine.setup) == expected
