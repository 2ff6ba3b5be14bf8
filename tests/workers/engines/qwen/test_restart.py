"""Qwen Code: restarts, worktrees and renamed folders."""

import json
from pathlib import Path

import pytest

from inview.workers.engines.fault_guard import EngineError
from support.qwen import OLD, stored, write


def test_a_restart_repeats_nothing_from_the_command_or_the_arguments(make, tmp_path):
    stored(tmp_path, tmp_path / "project")
    command, args = ("npx", "qwen", "-i", "Begin.", "-c"), ("--fork-session", "-y", "More.", "--worktree", "-m", "big")
    assert make(*args, command=command).launch(None).argv == [*command, *args]
    engine = make(*args, command=command, conversation=OLD)
    assert engine.launch(None).argv == ["npx", "qwen", f"--resume={OLD}", "-y", "-m", "big"]
    assert engine.resume_command(OLD) == f"npx qwen --resume {OLD}"


@pytest.mark.parametrize("known", [True, False], ids=["saved", "from the engine's record"])
def test_its_worktree_is_entered_from_the_project_so_that_the_projects_settings_hold(make, tmp_path, known):
    project = tmp_path / "project"
    worktree = write(project / ".qwen/worktrees/fox/.git", f"gitdir: {project}/.git/worktrees/fox").parent
    write(project / ".git/worktrees/fox/HEAD", "ref: refs/heads/worktree-fox\n")
    stored(tmp_path, worktree)
    launch = make("--worktree", conversation=OLD, folder=str(worktree) if known else None).launch(None)
    assert (launch.argv, launch.cwd) == (["qwen", f"--resume={OLD}", "--worktree=fox"], None)


def test_relative_paths_keep_their_meaning_in_another_folder(make, tmp_path):
    project, other = tmp_path / "project", str(tmp_path / "other")
    args = ("--worktree", "--add-dir=a,/b", "--mcp-config", "mcp.json", "--mcp-config", "{}")
    launch = make(*args, conversation=OLD, folder=other).launch(None)
    expected = ["--add-dir", f"{project}/a,/b", "--mcp-config", f"{project}/mcp.json", "--mcp-config", "{}"]
    assert (launch.argv[1:], launch.cwd) == (expected, other)


@pytest.mark.parametrize("name", ["before", "pro_ject"])
def test_a_conversation_follows_a_renamed_folder_and_is_not_taken_from_a_copied_one(make, tmp_path, name):
    (old := tmp_path / name).mkdir()
    (new := tmp_path / "pro-ject").mkdir()  # The engine files this under the same name as `pro_ject`.
    chat = stored(tmp_path, old)
    content = chat.read_bytes()
    launch = make(conversation=OLD, folder=str(new)).launch(None)
    assert (launch.resumed, f"belongs to {old}," in launch.why_not_resumed) == (False, True)
    assert list(chat.parent.iterdir()) == [chat]
    old.rmdir()
    assert make(conversation=OLD, folder=str(new)).launch(None).resumed
    (moved,) = tmp_path.glob(".qwen/projects/*/chats/*.jsonl")
    assert (moved.parents[1].name.endswith("-pro-ject"), moved.read_bytes()) == (True, content)
    assert json.loads(moved.with_suffix(".runtime.json").read_text())["work_dir"] == str(new)


@pytest.mark.parametrize("moves", [1, 2])
def test_a_move_that_was_cut_short_is_finished(make, tmp_path, monkeypatch, moves):
    chat = stored(tmp_path, tmp_path / "before")
    write(chat, {"type": "user", "cwd": str(tmp_path)})  # It began in a folder that is still there.
    write(chat.with_suffix(".runtime.json"), {"work_dir": str(tmp_path / "before")})
    write(chat.with_suffix(".pr.json"), {})
    renames = iter([Path.rename] * moves)
    with monkeypatch.context() as patch, pytest.raises(EngineError):
        patch.setattr(Path, "rename", lambda *paths: next(renames)(*paths))
        make(conversation=OLD, faulty=True).launch(None)
    assert make(conversation=OLD).launch(None).resumed
    assert list(tmp_path.glob(".qwen/projects/*-project/chats/*.pr.json"))


def test_a_conversation_in_a_folder_with_an_emoji_stays_where_the_engine_filed_it(make, tmp_path):
    (folder := tmp_path / "🚀shop").mkdir()
    chat = write(stored(tmp_path, tmp_path / "--shop"), {"type": "user", "cwd": str(folder)})
    assert make(conversation=OLD, folder=str(folder)).launch(None).resumed
    assert chat.exists()
