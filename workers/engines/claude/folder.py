"""Tells a move of the conversation from a wrapper's `cd`, which the wrapper will do again at the next start."""

from ....config.git_repository import find_repository
from ..common.options import given_words, has_option
from ..facts import Setup


class FolderTracker:
    def __init__(self, setup: Setup) -> None:
        self._setup = setup
        self._first: str | None = None
        self._first_is_home = False

    def place_of(self, reported: str | None) -> str | None:
        """The conversation's folder, given the one that the engine says it is in."""
        if not reported:
            return None
        if self._first is None:
            self._first, self._first_is_home = reported, not self._may_be_a_move(reported)
        return self._setup.agent.cwd if reported == self._first and self._first_is_home else reported

    def _may_be_a_move(self, folder: str) -> bool:
        """The engine may enter a worktree before it first says where it is."""
        agent, there = self._setup.agent, find_repository(folder)
        is_worktree = there and there.own_folder != there.shared_folder and there != find_repository(agent.cwd)
        return bool(self._setup.folder or is_worktree or has_option(given_words(agent), "--worktree", "-w"))
