"""A team's state follows its project, and is never shared with a copy."""

import json
import shutil
from pathlib import Path

import pytest

from inview.config import state_location
from inview.config.paths import Paths, replace_link


@pytest.fixture(autouse=True)
def home(tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path / "home"))
    monkeypatch.delenv("XDG_STATE_HOME", raising=False)


@pytest.fixture
def shop(tmp_path):
    return project(tmp_path / "code/shop")


def project(folder):
    folder.mkdir(parents=True)
    (folder / "inview.yaml").touch()
    return folder


def find(folder, name="inview.yaml", agents=("kelly",)):
    return state_location.default_state_dir(str(folder / name), agents)


def run(folder, name="inview.yaml", agents=("kelly",), released=False):
    """Leaves what `up` does."""
    config, paths = str(folder / name), Paths(find(folder, name, agents))
    Path(paths.state).mkdir(parents=True, exist_ok=True)
    Path(paths.team).write_text(json.dumps({"config": config, "state_dir": paths.state, "agents": agents}))
    replace_link(paths.config_link, config)
    if not released:
        state_location.record(config, paths.state)
    return paths.state


@pytest.mark.parametrize("to", ["code/store", "elsewhere/shop"])
def test_a_moved_project_keeps_its_state_even_after_git_clean(tmp_path, shop, to):
    state = run(shop)
    (tmp_path / to).parent.mkdir(exist_ok=True)
    moved = shop.rename(tmp_path / to)
    assert run(moved) == state
    shutil.rmtree(moved / ".inview-team")
    assert find(moved) == state


def test_a_move_to_another_disk_or_a_restored_backup_keeps_the_state(tmp_path, shop):
    state = run(shop)
    other = shutil.copytree(shop, tmp_path / "disk/shop")
    shutil.rmtree(shop)
    assert run(other) == state


@pytest.mark.parametrize("original_is", ["left", "renamed", "cleaned"])
def test_a_copy_is_another_team(tmp_path, shop, original_is):
    state = run(shop)
    copy = shutil.copytree(shop, tmp_path / "code/copy")
    if original_is == "renamed":
        shop = shop.rename(tmp_path / "code/store")
    elif original_is == "cleaned":
        shutil.rmtree(shop / ".inview-team")
    of_copy = run(copy)
    assert of_copy != state
    assert (find(shop), find(copy)) == (state, of_copy)


@pytest.mark.parametrize("moved_ran_first", [True, False])
def test_a_new_project_in_the_old_place_is_another_team(tmp_path, shop, moved_ran_first):
    state = run(shop)
    moved = shop.rename(tmp_path / "code/store")
    if moved_ran_first:
        run(moved)
    new = run(project(shop))
    assert new != state
    assert (find(shop), find(moved)) == (new, state)


def test_a_renamed_config_keeps_its_state_and_a_second_config_has_its_own(shop):
    state = run(shop)
    (shop / "night.yaml").touch()
    night = run(shop, "night.yaml")
    assert night != state
    (shop / "inview.yaml").rename(shop / "day.yaml")
    assert find(shop, "other.yaml", agents=["oscar"]) not in (state, night)
    assert (run(shop, "day.yaml"), find(shop, "night.yaml")) == (state, night)
    (shop / "inview.yaml").touch()
    assert find(shop) not in (state, night)


@pytest.mark.parametrize("released", [True, False])
def test_a_shell_that_sets_the_state_home_finds_the_same_team(tmp_path, shop, monkeypatch, released):
    state = run(shop, released=released)
    monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path / "state"))
    assert find(shop) == state


def test_a_shell_that_does_not_set_it_finds_the_same_team(tmp_path, shop, monkeypatch):
    monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path / "state"))
    state = run(shop)
    monkeypatch.delenv("XDG_STATE_HOME")
    assert find(shop) == state


@pytest.mark.parametrize("note", [b"", b"\xff\0", b"/", b"/home/other/.local/state/inview/shop-0123456789abcdef"])
def test_a_note_that_is_damaged_or_from_another_machine_is_passed_over(shop, note):
    state = run(shop)
    (shop / ".inview-team/inview.yaml.state").write_bytes(note)
    assert find(shop) == state
