"""Finds the git repository that a path is in."""

import os
from pathlib import Path
from typing import NamedTuple


class Repository(NamedTuple):
    work_tree: Path  # the top of the checkout that holds the path
    shared_folder: Path  # the git folder that all the repository's worktrees share
    own_folder: Path  # a linked worktree's own git folder, and otherwise the shared one

    @property
    def main_work_tree(self) -> Path:
        """A bare repository has none, so its worktrees stand for themselves."""
        return self.shared_folder.parent if self.shared_folder.name == ".git" else self.work_tree


def nearest_checkout(path: Path) -> Path | None:
    """The nearest folder with a `.git` of any kind, a submodule included. Some engines file their notes under it."""
    return next((folder for folder in (path, *path.parents) if os.path.exists(folder / ".git")), None)


def find_repository(path: str | Path) -> Repository | None:
    """A submodule counts as part of the repository around it."""
    for folder in (Path(path), *Path(path).parents):
        marker = folder / ".git"
        if os.path.exists(marker / "HEAD"):  # Sandboxes leave empty .git folders behind, even in /tmp.
            return Repository(folder, marker, marker)
        if os.path.isfile(marker):
            try:
                own = (folder / marker.read_text().removeprefix("gitdir:").strip()).resolve()
                # An agent can write a .git file, so the repository must name this worktree too.
                if (own / (own / "gitdir").read_text().strip()).resolve() == marker:
                    return Repository(folder, (own / (own / "commondir").read_text().strip()).resolve(), own)
            except (OSError, ValueError):
                continue
    return None
