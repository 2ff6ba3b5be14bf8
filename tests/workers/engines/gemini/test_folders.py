"""The paths that Gemini CLI's tools name, and the folders that it is given."""

import json
import sys
from pathlib import Path

import pytest

from inview.config.team import Folders, Team
from inview.workers.engines.common.options import option_values
from inview.workers.engines.facts import (
    Access,
    Call,
)
from inview.workers.engines.fault_guard import EngineError
from inview.workers.launch.folder_limits import make_folder_limits
from support.gemini_files import FIRST, PROMPT, append, hear, save, session, write


@pytest.mark.parametrize(
    ("name", "arguments", "access"),
    [
        ("read_file", {"file_path": "a"}, Access(reads=("a",))),
        ("read_file", {"file_path": "%2e%2e/a"}, Access(reads=("%2e%2e/a", "../a"))),
        ("write_file", {"file_path": "@../a"}, Access(writes=("@../a", "../a"))),
        ("write_file", {"file_path": ".\0./a"}, Access(writes=("../a",))),
        ("replace", {"file_path": "/b/a", "old_string": "x"}, Access(writes=("/b/a",))),
        ("replace", {"file_path": "new", "old_string": ""}, Access(writes=("new",))),
        ("list_directory", {"dir_path": "/b"}, Access(reads=("/b",))),
        ("grep_search", {"pattern": "x", "dir_path": "/b"}, Access(searches=("/b",))),
        ("grep_search", {"pattern": "x"}, Access(searches=(".", "/more"))),
        ("glob", {"pattern": "../*", "dir_path": "b"}, Access(searches=("b/../*",))),
        ("read_many_files", {"include": ["*.md"]}, Access(searches=("*.md", "/more/*.md"))),
        ("run_shell_command", {"command": "ls"}, Access()),
    ],
)
def test_access(make, name, arguments, access):
    engine = make("--include-directories=/more")
    engine.launch(None)
    assert engine.access(Call("", name, arguments)) == access


def test_an_edit_whose_file_gemini_would_search_for_cannot_be_judged(make):
    with pytest.raises(EngineError, match="give the full path"):
        make().access(Call("", "replace", {"file_path": "somewhere.py", "old_string": "x"}))


@pytest.mark.parametrize("arguments", [None, {}, {"file_path": ["a"]}])
def test_a_write_that_names_no_file_cannot_be_judged(make, arguments):
    with pytest.raises(EngineError):
        make().access(Call("", "write_file", arguments))


def test_folders_that_are_included_after_a_wrappers_dashes_are_part_of_a_search(make):
    engine = make(command=("op", "run", "--", "gemini", "--include-directories", "../other"))
    engine.launch(None)
    assert engine.access(Call("key", "grep_search", {"pattern": "x"})).searches == (".", "../other")


@pytest.fixture
def folders(tmp_path):
    for name in ("docs", "a,b", "project/inside"):
        (tmp_path / name).mkdir(parents=True, exist_ok=True)
    read = ("docs", "a,b", "project/inside", "missing")
    return Folders(read=tuple(str(tmp_path / name) for name in read), write=(str(tmp_path / "out"),))


def included(launch):
    return [Path(folder).resolve().name for folder in option_values(launch.argv, "--include-directories")]


def searched(engine):
    return [Path(folder).name for folder in engine.access(Call("", "grep_search", {"pattern": "x"})).searches[1:]]


def test_the_configs_folders_join_the_workspace(make, folders):
    launch = (engine := make("--", "Begin.", folders=folders)).launch(None)
    assert included(launch) == searched(engine) == ["out", "docs", "a,b"]
    assert not any("," in word for word in launch.argv)


def test_a_sandbox_on_macos_gets_no_folder_that_is_only_to_be_read(make, owners, folders, monkeypatch):
    monkeypatch.setattr(sys, "platform", "darwin")
    write(owners / "settings.json", {"security": {"toolSandboxing": True}})
    assert included(make(folders=folders).launch(None)) == ["out"]


def may_write(engine, path):
    team = Team(config="/team/inview.yaml", state_dir="/team/state", agents={"kelly": engine.setup.agent})
    return not make_folder_limits(team, engine).objection(Access(writes=(str(path),)), None)


def test_a_folder_that_is_opened_for_reading_cannot_be_written(make, tmp_path):
    engine = make(folders=Folders(read=(str(tmp_path),)))
    assert [may_write(engine, tmp_path / name) for name in ("docs/a", "project/a")] == [False, True]
    engine = make(folders=Folders(read=(str(tmp_path),), write=(str(tmp_path / "docs"),)))
    assert [may_write(engine, tmp_path / name) for name in ("docs/a", "a")] == [True, False]


def test_a_folder_that_the_owner_included_by_hand_stays_as_it_was(make, tmp_path):
    engine = make("--include-directories", "../docs", folders=Folders(read=(str(tmp_path / "docs"),)))
    assert may_write(engine, tmp_path / "docs/a")


def test_the_folders_are_trusted_only_while_gemini_starts(make, tend, owners, folders, tmp_path):
    rules = {str(tmp_path / "project"): "TRUST_FOLDER"}
    file = write(owners / "trustedFolders.json", rules)
    given = Path((engine := make(folders=folders)).launch(None).env["GEMINI_CLI_TRUSTED_FOLDERS_PATH"])
    assert json.loads(given.read_text())[str(tmp_path / "docs")] == "TRUST_FOLDER"
    hear(engine, {"hook_event_name": "SessionStart", "source": "startup"})
    assert json.loads(given.read_text()) == json.loads(file.read_text()) == rules
    save(given, answered := rules | {"/other": "DO_NOT_TRUST"})
    tend(engine)
    assert json.loads(file.read_text()) == answered


def test_a_folder_around_the_agents_own_never_makes_that_trusted(make, owners, tmp_path):
    launch = make(folders=Folders(read=(str(tmp_path),))).launch(None)
    assert launch.env["GEMINI_CLI_TRUSTED_FOLDERS_PATH"] == str(owners / "trustedFolders.json")


def test_a_folder_that_the_owner_distrusts_is_left_out_and_named(make, owners, folders, tmp_path):
    write(owners / "trustedFolders.json", {"/": "TRUST_FOLDER", str(tmp_path / "docs"): "DO_NOT_TRUST"})
    assert "docs" not in included((engine := make(folders=folders, faulty=True)).launch(None))
    assert str(tmp_path / "docs") in engine.notices[0]


def test_folders_added_at_the_terminal_are_part_of_a_search(make, owners):
    append(session(owners / "tmp" / "project", FIRST, -60, PROMPT), {"$set": {"directories": ["/earlier"]}})
    (engine := make(conversation=FIRST)).launch(None)
    engine.read_line(b'{"$set":{"directories":["/now"]}}', True)
    assert searched(engine) == ["earlier", "now"]


@pytest.mark.parametrize("has_started_up", [False, True])
@pytest.mark.parametrize("noticed_by", ["its worker", "the next start"])
def test_only_the_answer_reaches_the_owners_trusted_folders(
    make, tend, owners, folders, tmp_path, has_started_up, noticed_by
):
    rules = {str(tmp_path / "project"): "TRUST_FOLDER"}
    file = write(owners / "trustedFolders.json", rules | {"/revoked": "TRUST_FOLDER"})
    given = Path((engine := make(folders=folders)).launch(None).env["GEMINI_CLI_TRUSTED_FOLDERS_PATH"])
    if has_started_up:
        hear(engine, {"hook_event_name": "SessionStart", "source": "startup"})
    save(given, json.loads(given.read_text()) | {"/answered": "DO_NOT_TRUST"})
    write(file, rules)
    tend(engine) if noticed_by == "its worker" else make(folders=folders).launch(None)
    assert json.loads(file.read_text()) == rules | {"/answered": "DO_NOT_TRUST"}


def test_an_agent_in_a_distrusted_folder_is_said_to_have_no_team_tools(make, owners, tmp_path):
    assert not make().launch(None).why_no_tools
    file = write(owners / "trustedFolders.json", {str(tmp_path): "DO_NOT_TRUST"})
    assert str(file) in make().launch(None).why_no_tools
    assert not make("--skip-trust").launch(None).why_no_tools
