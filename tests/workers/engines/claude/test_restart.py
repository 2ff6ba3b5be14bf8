"""Claude Code: restarts, conversations and worktrees."""

import json
import os
import subprocess
import time

import pytest

from inview.workers.engines.facts import (
    Access,
    Call,
)
from support.claude import write

OLD = "11111111-1111-4111-8111-111111111111"


NEW = "22222222-2222-4222-8222-222222222222"


@pytest.mark.parametrize(
    ("record", "option", "same"),
    [({"type": "user"}, "--resume", True), (None, "--session-id", True), ({"type": "mode"}, "--session-id", False)],
)
def test_only_a_conversation_with_messages_is_resumed(make, tmp_path, record, option, same):
    if record:
        write(tmp_path / f"config/projects/elsewhere/{OLD}.jsonl", record)
    launch = make(
        "--continue", "-r", NEW, env={"CLAUDE_CONFIG_DIR": str(tmp_path / "config")}, conversation=OLD
    ).launch(None)
    assert launch.argv[-2:] == [option, launch.conversation]
    assert (launch.resumed, launch.conversation == OLD) == (option == "--resume", same)


def test_the_agents_arguments_may_choose_its_first_conversation(make):
    launch = make("--continue").launch(None)
    assert (launch.argv[-1], launch.conversation, launch.resumed) == ("--continue", None, True)
    assert "--session-id" not in launch.argv


@pytest.mark.parametrize(
    ("tied_to", "folder", "makes_one", "cwd"),
    [
        ("tree", "tree", False, "tree"),
        ("tree", None, False, None),
        ("", None, False, None),
        ("removed", None, True, None),
    ],
)
def test_a_resumed_conversation_does_nothing_twice(make, tmp_path, tied_to, folder, makes_one, cwd):
    def path(name):
        return name and str(tmp_path / name)

    (tmp_path / "tree").mkdir()
    (tmp_path / "project/lib").mkdir()
    tie = {"type": "worktree-state", "worktreeSession": {"worktreePath": path(tied_to)} if tied_to else None}
    with write(tmp_path / f".claude/projects/any/{OLD}.jsonl", tie).open("a") as file:
        file.write(json.dumps({"type": "user"}))
    args = ("--verbose", "Begin.", "-n", "first", "--file", "a:b", "c:d", "--worktree", "--add-dir", "lib")
    launch = make(*args, conversation=OLD, folder=path(folder)).launch(None)
    worktree, lib = ["--worktree"] if makes_one else [], path("project/lib") if cwd else "lib"
    assert launch.argv[launch.argv.index("--resume") :] == ["--resume", OLD, "--verbose", *worktree, "--add-dir", lib]
    assert launch.cwd == path(cwd)


def test_entering_a_worktree_by_a_name_in_use_is_a_write_to_it(make, tmp_path):
    (tree := tmp_path / "project/.claude/worktrees/fix+one").mkdir(parents=True)
    assert make().access(Call("1", "EnterWorktree", {"name": "fix/one"})) == Access(writes=(str(tree),))
    assert make().access(Call("2", "EnterWorktree", {"name": "new"})) == Access()
    assert "--worktree=fix/one" in make("-w", conversation=OLD, folder=str(tree)).launch(None).argv


@pytest.mark.parametrize(("args", "folder"), [((), "project"), (("--worktree",), "project/inner")])
def test_the_folder_that_a_wrapper_starts_it_in_is_no_move(make, tmp_path, args, folder):
    engine = make(*args)
    entry = {"sessionId": OLD, "startedAt": (time.time() + 1) * 1000}
    for cwd, expected in (("project/inner", folder), ("other", "other"), ("project/inner", folder)):
        write(tmp_path / f".claude/sessions/{os.getpid()}.json", entry | {"cwd": str(tmp_path / cwd)})
        assert engine.find_transcripts(os.getpid()).folder == str(tmp_path / expected)


def test_the_projects_settings_stay_guarded_while_it_works_in_a_worktree(make, tmp_path):
    engine = make(folder=str(tmp_path / "tree"))
    guarded = engine.hook_paths(engine.traits, engine.setup)
    assert {tmp_path / f"{name}/.claude/settings.json" for name in ("project", "tree")} < set(guarded)


def test_the_conversation_is_found_through_a_wrapper_but_not_from_a_dead_process(make, tmp_path):
    engine, entry = make(), tmp_path / f".claude/sessions/{os.getpid()}.json"
    write(entry, {"sessionId": OLD, "startedAt": 1000})
    assert engine.find_transcripts(os.getpid()) is None
    with subprocess.Popen(["cat"], stdin=subprocess.PIPE) as child:
        write(entry.with_stem(str(child.pid)), {"sessionId": NEW, "startedAt": (time.time() + 1) * 1000})
        main = write(tmp_path / f".claude/projects/any/{NEW}.jsonl", {})
        subagent = write(main.with_suffix("") / "subagents/agent-1.jsonl", {})
        found = engine.find_transcripts(os.getpid())
    assert (found.conversation, found.main, found.subagents) == (NEW, main, (subagent,))
