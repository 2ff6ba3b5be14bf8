"""Qwen Code: its settings files, and what an agent does not get from them."""

import json
import subprocess
import sys
from pathlib import Path

import pytest

from inview.workers.engines import qwen
from inview.workers.engines.facts import (
    Call,
)
from inview.workers.engines.fault_guard import EngineError
from inview.workers.launch.environment import not_inherited
from support.qwen import injected, write

MACHINE_AND_OWNER_FILES = ["system/system-defaults.json", ".qwen/settings.json", "system/settings.json"]


@pytest.mark.parametrize("name", [*MACHINE_AND_OWNER_FILES, "project/.qwen/settings.json"])
@pytest.mark.parametrize(
    "content",
    [
        b'// caf\xe9\n{"disableAllHooks": true}',
        b'\xef\xbb\xbf{"disableAllHooks": true}',
        b'{"disableAllHooks": // why\r\n true, "note": "caf\xe9"}\r\n',
        b'{"disableAllHooks": true, "hooks": [1], "mcpServers": 1, "context": {"includeDirectories": 1}}',
    ],
    ids=["Latin-1", "byte order mark", "CRLF", "odd shapes"],
)
def test_settings_are_read_as_qwen_reads_them(make, tmp_path, name, content):
    (file := write(tmp_path / name, "")).write_bytes(content)
    engine = make()
    assert engine.scratch_paths()
    assert "Stop" in injected(engine)["hooks"]
    assert str(file) in engine.causes()[0].finding
    assert not engine.faults


@pytest.mark.parametrize("name", MACHINE_AND_OWNER_FILES)
@pytest.mark.parametrize(
    ("content", "cause"),
    [(b'// caf\xe9\n{"key": hunter2}', "line 2 column 9"), (b'["hunter2"]', "JSON object"), (b"", "line 1 column 1")],
)
def test_settings_that_qwen_would_refuse_are_named_and_not_quoted(make, tmp_path, name, content, cause):
    (file := write(tmp_path / name, "")).write_bytes(content)
    with pytest.raises(EngineError, match=cause) as raised:
        make(faulty=True).launch(None)
    assert str(file) in str(raised.value)
    assert "hunter2" not in str(raised.value)


def test_broken_project_settings_are_left_to_qwen_unless_it_would_refuse_them(make, tmp_path):
    write(tmp_path / "project/.qwen/settings.json", "{oops")
    make(faulty=True).launch(None)
    write(tmp_path / ".qwen/settings.json", {"tools": {"executionSandbox": {"backend": "auto"}}})
    with pytest.raises(EngineError, match="not valid JSON"):
        make(faulty=True).launch(None)


def test_settings_are_utf_8_in_any_locale(tmp_path):
    (file := tmp_path / "settings.json").write_bytes('{"name": "café"}'.encode())
    script = f"from {qwen.settings.__name__} import *; print(ascii(read_settings(Path({str(file)!r}))))"
    env = {"LC_ALL": "C", "PYTHONUTF8": "0", "PYTHONCOERCECLOCALE": "0"}
    assert subprocess.check_output([sys.executable, "-c", script], env=env, text=True) == "{'name': 'caf\\xe9'}\n"


def top_layer(launch):
    file = launch.env.get("QWEN_CODE_SYSTEM_SETTINGS_PATH")
    return file and json.loads(Path(file).read_text())


def test_messaging_between_sessions_is_off_whatever_the_owner_has_set(make, tmp_path):
    assert injected(make())["agents"] == {"crossSessionMessaging": False}
    assert top_layer(make().launch(None)) is None
    write(tmp_path / ".qwen/settings.json", {"agents": {"crossSessionMessaging": True}})
    write(tmp_path / "system/settings.json", policy := {"permissions": {"deny": ["WebFetch"]}})
    assert top_layer(make().launch(None)) == policy | {"agents": {"crossSessionMessaging": False}}


def test_only_enable_hooks_turns_hooks_back_on_and_never_against_the_machines_settings(make, tmp_path):
    write(tmp_path / ".qwen/settings.json", {"disableAllHooks": True})
    assert top_layer(make().launch(None)) is None
    assert "enable_hooks: true" in make().causes()[0].remedy
    assert top_layer(make(enable_hooks=True).launch(None)) == {"disableAllHooks": False}
    assert not make(enable_hooks=True).causes()
    file = write(tmp_path / "system/settings.json", {"disableAllHooks": True})
    assert top_layer(make(enable_hooks=True).launch(None)) is None
    assert str(file) in make(enable_hooks=True).causes()[0].finding


def test_no_agent_checks_for_updates_or_inherits_an_ide(make):
    assert make().launch(None).env["QWEN_CODE_SKIP_UPDATE_CHECK_ONCE"] == "true"
    assert all(not_inherited().match(f"QWEN_CODE_IDE_{name}") for name in ("SERVER_PORT", "WORKSPACE_PATH"))


def test_a_search_covers_a_directory_that_was_added_after_the_start(make, tmp_path):
    engine = make("--add-dir", "/a", "/b")
    engine.launch(None)
    write(tmp_path / "project/.qwen/settings.json", {"context": {"includeDirectories": ["/c"]}})
    assert engine.access(Call("key", "grep_search", {})).searches == (".", "/a", "/b", "/c")


def test_system_settings_are_under_library_on_macos(monkeypatch):
    monkeypatch.setattr(sys, "platform", "darwin")
    assert qwen.paths.system_folder() == Path("/Library/Application Support/QwenCode")
