"""Gemini CLI's command line, at a first start and a later one."""

import os

import pytest

from support.gemini_files import FIRST, PROMPT, SECOND, THIRD, session, temp_of, write


def test_a_list_of_extensions_gains_inviews(make):
    assert make("-e", "none").launch(None).argv == ["gemini", "-e", "none", "--extensions", "inview"]


@pytest.mark.parametrize(
    ("command", "names_inview"),
    [(("op", "run", "--", "gemini", "-e", "mine"), True), (("sh", "-ec", 'exec gemini "$@"', "sh"), False)],
)
def test_a_wrappers_own_words_are_not_taken_for_geminis(make, command, names_inview):
    assert ("--extensions" in make(command=command).launch(None).argv) == names_inview


@pytest.mark.parametrize(
    "once",
    [
        ["-i", "Begin."],
        ["--prompt-interactive=Begin."],
        ["Begin", "now."],
        ["--", "Begin."],
        ["--session-id", FIRST],
        ["--session-file", "old.json"],
        ["--resume"],
    ],
)
@pytest.mark.parametrize("place", ["args", "command"])
def test_a_restart_does_nothing_twice(make, tend, once, place):
    words = ["gemini", "-m", "pro", "-y", *once]
    command, args = (words, []) if place == "command" else (words[:1], words[1:])
    assert make(*args, command=command).launch(None).argv == words
    (engine := make()).launch(None)
    session(temp_of(engine), FIRST, 1, PROMPT)
    tend(engine)
    assert make(*args, command=command, conversation=FIRST).launch(None).argv == [*words[:4], "--resume", FIRST]
    assert make(*args, command=command, conversation=SECOND).launch(None).argv == words[:4]  # after /clear


def test_a_first_prompt_that_was_never_sent_is_given_again(make):
    assert make("--session-id", FIRST, "-i", "Begin.", conversation=FIRST).launch(None).argv == [
        "gemini",
        "-i",
        "Begin.",
    ]


@pytest.mark.parametrize(("choice", "chosen"), [([], FIRST), (["latest"], FIRST), (["2"], SECOND), ([SECOND], SECOND)])
def test_resume_in_args_picks_from_the_owners_conversations(make, owners, tmp_path, choice, chosen):
    folder = owners / "tmp" / "project"
    os.utime(session(folder, SECOND, -30, PROMPT), (1, 1))
    session(folder, FIRST, -60, PROMPT)
    session(folder, THIRD, -10)
    (folder / ".project_root").write_text(str(tmp_path / "project"))
    assert make("-r", *choice).launch(None).argv == ["gemini", "--resume", chosen]


@pytest.mark.parametrize("args", [["--worktree"], ["-w", "feature/x"]])
def test_a_worktree_is_made_once(make, tend, tmp_path, args):
    write(tmp_path / "project/.git/HEAD")
    launch = (engine := make(*args)).launch(None)
    *_, name = launch.argv
    assert (launch.argv, launch.cwd) == (["gemini", "--worktree", args[1] if args[1:] else name], None)
    (worktree := tmp_path / "project/.gemini/worktrees" / name).mkdir(parents=True)
    assert (temp_of(engine) / ".project_root").read_text() == str(worktree)  # So it can read its mail there.
    session(temp_of(engine), FIRST, 1, PROMPT)
    assert tend(engine).folder == str(worktree)
    launch = make(*args, conversation=FIRST, folder=str(worktree)).launch(None)
    assert (launch.argv, launch.cwd) == (["gemini", "--resume", FIRST], str(worktree))


def test_a_named_worktree_that_exists_is_used(make, tmp_path):
    write(tmp_path / "project/.git/HEAD")
    (worktree := tmp_path / "project/.gemini/worktrees/x").mkdir(parents=True)
    launch = make("--worktree=x").launch(None)
    assert (launch.argv, launch.cwd) == (["gemini"], str(worktree))
