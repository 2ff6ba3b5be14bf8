"""Tells a move of the conversation from a wrapper's `cd`, which the wrapper will do again at the next start."""

import contextlib
import json
import os
from pathlib import Path

from ....config.git_repository import find_repository
from ....config.paths import replace_file
from ..facts import Setup
from .options import given_words, has_option
from .settings import read_json


class FolderTracker:
    def __init__(self, setup: Setup, program: str | None = None) -> None:
        """If the command is `program` itself, there is no wrapper, and every report is taken at its word."""
        self._setup, self._note = setup, setup.private / "first-folder.json"
        self._is_bare = Path(setup.agent.command[0]).name == program
        self._first: str | None = None
        self._first_is_home = False

    def place_of(self, reported: str | None) -> str | None:
        """The conversation's folder, given the one that the engine says it is in."""
        if not reported or self._is_bare:
            return reported or None
        if self._first is None:
            self._first, self._first_is_home = reported, not self._may_be_a_move(reported)
            if self._first_is_home:
                self._remember(reported)
        return self._setup.agent.cwd if reported == self._first and self._first_is_home else reported

    def wrappers_folder(self) -> Path | None:
        """Where the same command took the engine in an earlier run, unless the conversation has moved since."""
        agent, noted = self._setup.agent, read_json(self._note)
        if self._setup.folder or noted.get("command") != list(agent.command):
            return None
        return Path(agent.cwd, noted["folder"]).resolve()

    def _remember(self, folder: str) -> None:
        """A folder inside the agent's own is noted relative to that, so that it follows a rename."""
        agent = self._setup.agent
        path, own = Path(folder).resolve(), Path(agent.cwd).resolve()
        note = {"command": agent.command, "folder": os.path.relpath(path, own) if path.is_relative_to(own) else folder}
        with contextlib.suppress(OSError):  # The state folder may have been deleted.
            replace_file(str(self._note), json.dumps(note).encode())

    def _may_be_a_move(self, folder: str) -> bool:
        """The engine may enter a worktree before it first says where it is."""
        agent, there = self._setup.agent, find_repository(folder)
        is_worktree = there and there.own_folder != there.shared_folder and there != find_repository(agent.cwd)
        return bool(self._setup.folder or is_worktree or has_option(given_words(agent), "--worktree", "-w"))
