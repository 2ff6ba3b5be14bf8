"""Knows which conversation the engine is in, and where each conversation's file is."""

import contextlib
import glob
import json
from functools import cached_property
from pathlib import Path

from ..common.conversations import folder_slug
from ..common.folder import FolderTracker
from ..common.settings import dig
from ..facts import Setup
from . import paths


class Conversations:
    """The launch, the hooks and the engine's own register of sessions each tell it the current conversation."""

    def __init__(self, setup: Setup) -> None:
        self._setup = setup
        self._current: str | None = None
        self.folder = FolderTracker(setup)

    @property
    def current(self) -> str | None:
        return self._current

    def enter(self, conversation: str) -> None:
        self._current = conversation

    def file(self, conversation: str) -> Path:
        """The file may not exist yet."""
        name = f"{conversation}.jsonl"
        usual = self._usual_folder / name
        if usual.exists():
            return usual
        # Long paths and worktrees are filed under other names.
        return next(self._usual_folder.parent.glob(f"*/{glob.escape(name)}"), usual)

    @cached_property
    def _usual_folder(self) -> Path:
        return paths.config_folder(self._setup) / "projects" / folder_slug(Path(self._setup.agent.cwd).resolve())


def last_worktree(transcript: Path) -> str | None:
    """The worktree that a conversation is tied to. It is empty if that has been left, and None if it never had one."""
    found = None
    with transcript.open("rb") as lines:
        for line in lines:
            if b'"worktree-state"' in line:
                with contextlib.suppress(ValueError):
                    if dig(record := json.loads(line), "type") == "worktree-state":
                        found = str(dig(record, "worktreeSession", "worktreePath") or "")
    return found
