"""The owner's files in the home that Gemini CLI is given."""

import errno
import io
import json
import os
import shutil
import subprocess
from pathlib import Path

import pytest

from inview.config.paths import Paths
from inview.workers.engines.gemini import Gemini
from inview.workers.launch.environment import not_inherited
from support.gemini_files import FIRST, home_of, save, temp_of, write


def test_building_it_and_naming_its_hook_files_opens_nothing(make, monkeypatch):
    setup = make().setup
    with monkeypatch.context() as patch:
        patch.setattr(io, "open", None)
        assert Gemini.launcher_type.hook_paths(setup)
        for name in ("stat", "lstat", "scandir"):
            patch.setattr(os, name, None)
        Gemini(setup)


def test_the_owners_files_are_kept_and_left_alone(make, owners):
    kept = ["oauth_creds.json", "policies/deny.toml", "extensions/theirs/gemini-extension.json", "../notes/a"]
    for name in kept:
        write(owners / name, name)
    text = '{"mcpServers": {"theirs": {"url": "http://x/*y*/"}}, // a comment\n "policyPaths": ["~/notes"]}'
    (owners / "settings.json").write_text(text)
    home = home_of(make().launch(None))
    assert [json.loads((home / name).read_text()) for name in kept] == kept
    assert json.loads((home / "settings.json").read_text())["mcpServers"] == {
        "theirs": {"url": "http://x/*y*/"},
        "inview": {"command": "tools", "args": ["--serve"], "trust": True},
    }
    assert (owners / "settings.json").read_text() == text
    assert [path.name for path in (owners / "extensions").iterdir()] == ["theirs"]


def test_a_missing_shim_refuses_nothing(make):
    hooks = json.loads((home_of(make().launch(None)) / "extensions/inview/hooks/hooks.json").read_text())["hooks"]
    done = subprocess.run(["bash", "-c", hooks["BeforeTool"][0]["hooks"][0]["command"]], capture_output=True)
    assert (done.returncode, done.stdout, done.stderr) == (0, b"", b"")


@pytest.fixture(params=["while it runs", "at the next start"])
def settle(request, make, tend):
    return lambda engine: tend(engine) if request.param == "while it runs" else make().launch(None)


def login(account, token="expired"):
    return {"refresh_token": account, "access_token": token}


def read(file):
    return json.loads(file.read_text())


@pytest.mark.parametrize("name", ["GEMINI.md", "policies/auto-saved.toml", "extensions/new/gemini-extension.json"])
def test_what_gemini_saves_outlasts_the_state_folder(make, settle, owners, tmp_path, name):
    home = home_of((engine := make()).launch(None))
    write(home / name, "Saved.")
    settle(engine)
    assert read(home / name) == "Saved."
    shutil.rmtree(tmp_path / "private")
    assert read(owners / name) == "Saved."


def test_the_owners_later_policy_arrives(make, settle, owners):
    home = home_of((engine := make()).launch(None))
    write(owners / "policies/deny.toml", "Deny.")
    settle(engine)
    assert read(home / "policies/deny.toml") == "Deny."


def test_policies_that_both_have_are_joined(make, owners):
    home = home_of(make().launch(None))
    write(home / "policies/auto-saved.toml", "Allow.")
    write(owners / "policies/deny.toml", "Deny.")
    make().launch(None)
    assert (home / "policies").resolve() == owners / "policies"
    assert sorted(map(read, (home / "policies").iterdir())) == ["Allow.", "Deny."]


def test_a_file_that_both_have_is_kept_and_the_owner_is_told(make, tend, owners):
    home = home_of((engine := make()).launch(None))
    write(home / "GEMINI.md", "The agent's.")
    write(owners / "GEMINI.md", "The owner's.")
    tend(engine)
    (engine := make(faulty=True)).launch(None)
    (kept,) = owners.glob("kept-by-inview/*/GEMINI.md")
    assert (read(home / "GEMINI.md"), read(kept)) == ("The owner's.", "The agent's.")
    assert str(kept) in engine.notices[0]


def test_a_file_saved_over_its_link_goes_through_the_owners_own_link(make, tend, owners):
    dotfile = write(owners.parent / "dotfiles/GEMINI.md", "Before.")
    owners.mkdir()
    (owners / "GEMINI.md").symlink_to(dotfile)
    save(home_of((engine := make()).launch(None)) / "GEMINI.md", "After.")
    tend(engine)
    assert (read(dotfile), (owners / "GEMINI.md").is_symlink()) == ("After.", True)


@pytest.mark.parametrize("owners_login", [login("old"), None])
def test_a_login_made_at_the_agents_terminal_is_kept(make, settle, owners, owners_login):
    if owners_login:
        write(owners / "oauth_creds.json", owners_login)
    own = home_of((engine := make()).launch(None)) / "oauth_creds.json"
    save(own, login("new")).chmod(0o600)
    settle(engine)
    assert read(own) == read(owners / own.name) == login("new")
    assert (owners / own.name).stat().st_mode & 0o777 == 0o600


@pytest.mark.parametrize("owners_next", [login("old"), login("new"), None])
def test_a_refreshed_token_never_replaces_or_outlives_the_owners_login(make, settle, owners, owners_next):
    file = write(owners / "oauth_creds.json", login("old"))
    own = home_of((engine := make()).launch(None)) / file.name
    file.unlink()
    if owners_next:
        write(file, owners_next)
    save(own, login("old", "refreshed"))
    settle(engine)
    make().launch(None)
    assert [read(each) if each.exists() else None for each in (file, own)] == [owners_next] * 2


def test_signing_out_at_the_agents_terminal_holds(make, tend, owners):
    write(owners / "oauth_creds.json", login("old"))
    (own := home_of((engine := make()).launch(None)) / "oauth_creds.json").unlink()
    tend(engine)
    assert not own.exists()


def test_a_login_of_the_first_release_that_differs_from_the_owners_is_set_aside(make, owners, tmp_path):
    write(owners / "oauth_creds.json", login("the owner's"))
    write(tmp_path / "private/gemini/.gemini/oauth_creds.json", login("the agent's"))
    make(faulty=True).launch(None)
    assert read(owners / "oauth_creds.json") == login("the owner's")
    assert list(map(read, owners.glob("kept-by-inview/*/*"))) == [login("the agent's")]


def test_project_memory_and_plans_are_shared_with_the_owner(make, tend, owners, tmp_path):
    theirs = write(owners / "tmp/project/memory/MEMORY.md", "First.")
    (owners / "tmp/project/.project_root").write_text(str(tmp_path / "project"))
    (engine := make()).launch(None)
    own = temp_of(engine) / "memory/MEMORY.md"
    assert (read(own), own.resolve()) == ("First.", own)  # Gemini's tools would refuse a link.
    for second, (changed, other) in enumerate([(own, theirs), (theirs, own)]):
        os.utime(write(changed, second), (second + 1,) * 2)
        tend(engine)
        assert read(other) == second
    write(temp_of(engine) / FIRST / "plans/plan.md", "A plan.")
    theirs.unlink()
    tend(engine)
    assert not own.exists()
    assert read(owners / "tmp/project" / FIRST / "plans/plan.md") == "A plan."
    assert not (owners / "tmp/project/mail").exists()


def test_no_agent_inherits_an_editors_connection():
    assert all(not_inherited().match(f"GEMINI_CLI_IDE_{name}") for name in ("SERVER_PORT", "WORKSPACE_PATH", "PID"))


@pytest.mark.parametrize("owners_next", ["The owner's.", None])
def test_a_file_saved_over_its_link_never_undoes_the_owners_change(make, tend, owners, owners_next):
    file = owners / "mcp-oauth-tokens.json"
    for settle in (tend, lambda _: make(faulty=True).launch(None)):
        os.utime(write(file, "Before."), (1, 1))
        save(home_of((engine := make(faulty=True)).launch(None)) / file.name, "The agent's.")
        write(file, owners_next) if owners_next else file.unlink()
        settle(engine)
        assert (read(file) if file.exists() else None) == owners_next
    assert list(map(read, owners.glob("kept-by-inview/*/*"))) == ["The agent's."] * 2


def test_a_change_of_the_owners_that_the_agent_has_seen_is_no_clash(make, tend, owners):
    os.utime(file := write(owners / "GEMINI.md", "First."), (1, 1))
    home = home_of((engine := make()).launch(None))
    write(file, "Second.")
    tend(engine)
    save(home / file.name, "Third.")
    tend(engine)
    assert read(file) == "Third."


def test_a_private_file_stays_private(make, tend, owners):
    (file := write(owners / "GEMINI.md", "Before.")).chmod(0o600)
    save(home_of((engine := make()).launch(None)) / file.name, "After.").chmod(0o644)
    tend(engine)
    assert (read(file), file.stat().st_mode & 0o777) == ("After.", 0o600)


@pytest.mark.parametrize("name", ["GEMINI.md", "policies/auto-saved.toml"])
def test_a_move_to_another_disk_that_fails_leaves_no_part_behind(make, owners, tmp_path, monkeypatch, name):
    own, rename = write(home_of(make().launch(None)) / name, "Whole."), os.rename

    def rename_on_one_disk(old, new):
        if Path(old).is_relative_to(owners) != Path(new).is_relative_to(owners):
            raise OSError(errno.EXDEV, "Invalid cross-device link")
        rename(old, new)

    def fill_the_disk(_, new, **__):
        Path(new).write_text("Wh")
        raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr(os, "rename", rename_on_one_disk)
    with monkeypatch.context() as patch:
        patch.setattr(shutil, "copyfile", fill_the_disk)
        make(faulty=True).launch(None)
    assert (list(owners.iterdir()), read(own)) == ([], "Whole.")
    make().launch(None)
    assert (own.resolve(), read(own)) == (owners / name, "Whole.")


@pytest.mark.parametrize(("agents", "owners_next"), [(login("second"), "third"), ({"access_token": "bare"}, "first")])
def test_the_owners_login_gives_way_to_no_earlier_one_and_no_bare_token(make, tend, owners, agents, owners_next):
    file = write(owners / "oauth_creds.json", login("first"))
    save(home_of((engine := make(faulty=True)).launch(None)) / file.name, agents)
    write(file, login(owners_next))
    tend(engine)
    assert read(file) == login(owners_next)


def test_an_agents_home_in_the_owners_variables_is_not_taken_for_the_owners(make, owners, tmp_path):
    write(owners / "GEMINI.md", "The owner's.")
    other = Paths(str(tmp_path)).agent("kelly", "engine/gemini")
    env = {"GEMINI_CLI_HOME": other, "GEMINI_CLI_TRUSTED_FOLDERS_PATH": f"{other}/.gemini/trustedFolders.json"}
    launch = make(env=env).launch(None)
    assert read(home_of(launch) / "GEMINI.md") == "The owner's."
    assert launch.env["GEMINI_CLI_TRUSTED_FOLDERS_PATH"] == str(owners / "trustedFolders.json")
