"""Tells which branch a folder has checked out. It reads git's own file, since `status` has no time to start git."""

import os
import stat

_LONGEST_FILE = 4096
_IN_REFTABLE = "ref: refs/heads/.invalid"  # Such a repository keeps HEAD in a binary table.


def branch_at(folder: str) -> str | None:
    """With no branch checked out, it is the commit's short id. None means that the folder is in no repository."""
    while True:
        if head := _head(os.path.join(folder, ".git")):
            if head == _IN_REFTABLE:
                return _ask_git(folder)
            return head.removeprefix("ref: ").removeprefix("refs/heads/") if head.startswith("ref: ") else head[:7]
        if folder == (parent := os.path.dirname(folder)):
            return None
        folder = parent


def _head(marker: str) -> str:
    """In a linked worktree or a submodule, `.git` is a file that names the git folder."""
    if (link := _read(marker)).startswith("gitdir:"):
        marker = os.path.join(os.path.dirname(marker), link.removeprefix("gitdir:").strip())
    return _read(os.path.join(marker, "HEAD"))


def _read(path: str) -> str:
    try:
        if not stat.S_ISREG(os.stat(path).st_mode):  # Opening a pipe would never return.
            return ""
        with open(path, "rb") as file:
            return os.fsdecode(file.read(_LONGEST_FILE)).strip()
    except (OSError, ValueError):
        return ""


def _ask_git(folder: str) -> str | None:
    import subprocess

    command = ["git", "--git-dir", os.path.join(folder, ".git"), "branch", "--show-current"]
    try:
        answer = subprocess.run(command, capture_output=True, stdin=subprocess.DEVNULL, timeout=2, check=False)
    except (OSError, subprocess.TimeoutExpired):
        return None
    return os.fsdecode(answer.stdout).strip() or None
