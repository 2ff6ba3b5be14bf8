"""The branch that `status` shows, held against git's own answer."""

import os
import subprocess

import pytest

from inview.config.git_branch import branch_at


def git(folder, *args):
    command = ["git", "-C", folder, "-c", "user.name=k", "-c", "user.email=k@example.org", *args]
    return subprocess.run(command, check=True, capture_output=True, text=True).stdout.strip()


@pytest.fixture
def repository(tmp_path):
    (folder := tmp_path / "my shop" / "api").mkdir(parents=True)
    git(folder.parent, "init", "-b", "trunk")
    return folder.parent


def test_a_subfolder_and_a_worktree_have_their_own_checkouts_branch(repository):
    assert branch_at(str(repository / "api")) == "trunk"
    git(repository, "commit", "--allow-empty", "-m", "First")
    git(repository, "worktree", "add", "-b", "feature/añadir", "trees/one")
    assert branch_at(str(repository / "trees/one")) == "feature/añadir"
    git(repository, "checkout", "--detach")
    assert branch_at(str(repository)) == git(repository, "rev-parse", "HEAD")[:7]


def test_what_only_looks_like_a_repository_is_passed_over(repository):
    (repository / "api/.git").mkdir()
    os.mkfifo(repository / "api/.git/HEAD")
    assert branch_at(str(repository / "api/gone")) == "trunk"
    assert branch_at("/") is None
