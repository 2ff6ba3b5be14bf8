"""Finds the folder in which a conversation was working, when that is not the agent's own."""

import os
import shlex
from pathlib import Path

from msgspec import Struct

from ...config.git_repository import nearest_checkout


class WorkingFolder(Struct, frozen=True):
    path: str
    agents_folder: str  # as it was then, which shows whether the project has been moved since

    def find(self, agents_folder: str) -> str | None:
        """Where it is now. None means that it is gone, or belongs to a folder that the agent no longer has."""
        places = [self.path]
        if agents_folder != self.agents_folder:
            moved_along = os.path.normpath(os.path.join(agents_folder, os.path.relpath(self.path, self.agents_folder)))
            # If the old folder is still there, this is a copy of the project, or the owner has given it another folder.
            if os.path.isdir(self.agents_folder):
                places = [moved_along] if moved_along != self.path else []
            else:
                places = [moved_along, self.path]
        return next(filter(os.path.isdir, places), None)


def trouble_with(last: WorkingFolder, found: str | None, agents_folder: str) -> str | None:
    """What the owner must be told, if the conversation cannot simply go on where it was."""
    if found is None:
        why = "does not belong to the agent's new folder" if os.path.isdir(last.path) else "is gone"
        return f"Its conversation was working in {last.path}, which {why}. It goes on without the files from there."
    if worktree := _cut_off_worktree(Path(found)):
        return (
            "Its worktree has lost its link to the repository, as happens when either is moved. "
            f"To mend it: `git -C {shlex.quote(agents_folder)} worktree repair {shlex.quote(str(worktree))}`."
        )
    return None


def _cut_off_worktree(folder: Path) -> Path | None:
    top = nearest_checkout(folder)
    try:
        link = top and (top / ".git").read_text().removeprefix("gitdir:").strip()
    except (OSError, ValueError):
        return None
    return top if top and link and not os.path.exists(top / link) else None
