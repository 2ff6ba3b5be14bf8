"""Recognises the worktrees that Qwen Code's `--worktree` makes."""

from pathlib import Path

from ....config.git_repository import nearest_checkout


def name_to_reattach(folder: Path, agents_folder: Path) -> str | None:
    """The name with which `--worktree` goes back to this folder. It refuses one that is on another branch by now."""
    root = nearest_checkout(agents_folder)
    if root is None or folder.parent != root / ".qwen/worktrees":
        return None
    try:
        git_folder = folder / (folder / ".git").read_text().removeprefix("gitdir:").strip()
        head = (git_folder / "HEAD").read_text().strip()
    except (OSError, ValueError):
        return None
    return folder.name if head == f"ref: refs/heads/worktree-{folder.name}" else None
