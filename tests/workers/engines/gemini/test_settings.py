"""Gemini CLI's settings, and the causes that they give."""

import json
import os
import sys
from pathlib import Path

import pytest

from inview.workers.engines.fault_guard import EngineError
from inview.workers.engines.gemini import Gemini, settings
from support.gemini_files import home_of, save, write


def test_broken_settings_are_named(make, owners):
    write(owners / "settings.json").write_text("{oops")
    with pytest.raises(EngineError, match=r"settings\.json is not valid JSON"):
        make(faulty=True).launch(None)


@pytest.mark.parametrize("name", ["the owner", "project"])
@pytest.mark.parametrize(
    "content",
    [
        b'// caf\xe9\n{"hooksConfig": {"enabled": false}}',
        b'{"hooksConfig": // why\r\n {"enabled": false}, "note": "caf\xe9"}\r\n',
        b'{"hooksConfig": {"enabled": false}} /* never closed',
        b'{"hooksConfig": {"enabled": false, "disabled": 1}, "mcpServers": null, "mcp": {"allowed": "a"}}',
        b'{"hooksConfig": {"enabled": false}, "context": {"includeDirectories": 1}, "note": "~/%b"}' % (b"x" * 300),
    ],
    ids=["Latin-1", "CRLF", "open comment", "odd shapes", "long name"],
)
def test_settings_are_read_as_gemini_reads_them(make, tmp_path, name, content):
    (file := write(tmp_path / name / ".gemini/settings.json")).write_bytes(content)
    engine = make()
    engine.launch(None)
    assert str(file) in engine.causes()[0].finding
    assert not engine.faults


@pytest.mark.parametrize("name", ["the owner", "project"])
@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b'/* a\n b */\n{"key": hunter2}', "line 3 column 9"),
        (b'\xef\xbb\xbf{"key": "hunter2"}', "byte order mark"),
        (b'["hunter2"]', "JSON object"),
        (b'{"hunter2": NaN}', "not finite"),
        (b"", "line 1 column 1"),
    ],
)
def test_settings_that_gemini_would_refuse_are_named_and_not_quoted(make, tmp_path, name, content, cause):
    (file := write(tmp_path / name / ".gemini/settings.json")).write_bytes(content)
    with pytest.raises(EngineError, match=cause) as raised:
        make(faulty=True).launch(None)
    assert str(file) in str(raised.value)
    assert "hunter2" not in str(raised.value)


def test_a_broken_system_file_that_gemini_skips_is_no_obstacle(make, tmp_path):
    (file := tmp_path / "system.json").write_text("{oops")
    file.chmod(0o666)
    make(env={"GEMINI_CLI_SYSTEM_SETTINGS_PATH": str(file)}).launch(None)


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("project/.gemini/settings.json", {"hooksConfig": {"enabled": False}}),
        ("project/.gemini/settings.json", {"hooksConfig": {"disabled": ["inview"]}}),
        ("the owner/.gemini/settings.json", {"security": {"allowedExtensions": ["github"]}}),
        ("the owner/.gemini/extensions/extension-enablement.json", {"inview": {"overrides": ["!/*"]}}),
    ],
)
def test_a_cause_names_its_file(make, tmp_path, name, content):
    assert make().causes() == []
    file = write(tmp_path / name, content)
    (cause,) = make().causes()
    assert str(file) in cause.finding
    assert str(file) in cause.remedy
    assert file in Gemini.launcher_type.hook_paths(make().setup)


def test_a_switch_that_the_project_overrides_is_no_cause(make, tmp_path, owners):
    write(owners / "settings.json", {"hooksConfig": {"enabled": False}})
    write(tmp_path / "project/.gemini/settings.json", {"hooksConfig": {"enabled": True}})
    assert make().causes() == []


def given(launch):
    return json.loads((home_of(launch) / "settings.json").read_text())


def test_the_agent_never_looks_for_an_update(make, owners):
    write(owners / "settings.json", {"general": {"enableAutoUpdate": True, "vimMode": True}})
    general = given(make().launch(None))["general"]
    assert general == {"enableAutoUpdate": False, "enableAutoUpdateNotification": False, "vimMode": True}


def test_a_project_that_forces_updates_is_named(make, tmp_path):
    file = write(tmp_path / "project/.gemini/settings.json", {"general": {"enableAutoUpdate": True}})
    make().launch(None)
    write(file, {"general": {"enableAutoUpdate": True, "enableAutoUpdateNotification": True}})
    (engine := make(faulty=True)).launch(None)
    assert str(file) in engine.notices[0]
    assert not engine.faults


def test_a_setting_changed_at_the_agents_terminal_holds_until_the_owner_changes_it(make, owners, tmp_path):
    write(owners / "settings.json", {"ui": {"theme": "a", "hideTips": True}, "model": {"name": "a"}, "key": "hunter2"})
    launch = make().launch(None)
    changes = {"ui": {"theme": "b", "hideTips": True}, "model": {"name": "b"}, "security": {"auth": {"type": "b"}}}
    copy = save(home_of(launch) / "settings.json", given(launch) | changes)
    write(owners / "settings.json", {"ui": {"theme": "a"}, "model": {"name": "c"}, "key": "hunter2"})
    for _ in range(2):
        now = given(make().launch(None))
        assert [now[key] for key in changes] == [{"theme": "b"}, {"name": "c"}, {"auth": {"type": "b"}}]
    assert [file for file in tmp_path.glob("private/**/*.json") if "hunter2" in file.read_text()] == [copy]
    assert copy.stat().st_mode & 0o777 == 0o600


def test_a_restart_brings_back_only_inviews_hooks_after_disable_all(make):
    launch = make().launch(None)
    save(home_of(launch) / "settings.json", given(launch) | {"hooksConfig": {"disabled": ["theirs", "inview"]}})
    assert given(make().launch(None))["hooksConfig"] == {"disabled": ["theirs"]}


@pytest.mark.parametrize(
    ("off", "opted_in"),
    [({"enabled": False}, {"enabled": True}), ({"disabled": ["a", "inview"]}, {"enabled": True, "disabled": ["a"]})],
)
def test_hooks_that_the_owner_turned_off_stay_off_until_they_opt_in(make, owners, off, opted_in):
    write(owners / "settings.json", {"hooksConfig": off})
    assert given(make().launch(None))["hooksConfig"] == off
    assert "enable_hooks: true" in make().causes()[0].remedy
    assert given(make(enable_hooks=True).launch(None))["hooksConfig"] == opted_in
    assert make(enable_hooks=True).causes() == []
    assert given(make().launch(None))["hooksConfig"] == off


@pytest.mark.parametrize(
    ("variable", "args", "setting", "named"),
    [
        ("docker", [], False, "GEMINI_SANDBOX"),
        ("false", ["-s"], True, None),
        ("", ["-s"], False, "--sandbox"),
        ("", ["--sandbox=false"], True, None),
        ("", [], "podman", "tools.sandbox"),
        ("", [], {"enabled": True}, "tools.sandbox"),
        ("", [], {"enabled": False, "command": "docker"}, None),
    ],
)
def test_the_switch_that_starts_a_sandbox_is_named(make, owners, variable, args, setting, named):
    write(owners / "settings.json", {"tools": {"sandbox": setting}})
    causes = make(*args, env={"GEMINI_SANDBOX": variable}).causes()
    assert [cause.finding.split()[0] for cause in causes] == ([named] if named else [])


def test_admin_controls_are_named_for_a_google_login(make, owners):
    write(owners / "settings.json", {"security": {"auth": {"selectedType": "oauth-personal"}}})
    (cause,) = make().causes()
    assert "administrator" in cause.finding


@pytest.mark.parametrize(
    ("platform", "folder"), [("darwin", "/Library/Application Support/GeminiCli"), ("linux", "/etc/gemini-cli")]
)
def test_the_system_settings_are_where_the_platform_has_them(make, monkeypatch, platform, folder):
    monkeypatch.setattr(sys, "platform", platform)
    files = {Path(folder, "settings.json"), Path(folder, "system-defaults.json")}
    assert files <= set(Gemini.launcher_type.hook_paths(make().setup))


@pytest.mark.parametrize("name", ["system.json", "system-defaults.json"])
def test_a_system_file_is_a_cause_only_if_gemini_reads_it(make, monkeypatch, tmp_path, name):
    (file := write(tmp_path / name, {"hooksConfig": {"enabled": False}})).chmod(0o666)
    engine = make(env={"GEMINI_CLI_SYSTEM_SETTINGS_PATH": str(tmp_path / "system.json")})
    assert engine.causes() == []
    monkeypatch.setattr(settings, "_only_root_can_write", os.path.exists)
    assert str(file) in engine.causes()[0].finding
