"""Finds the conversation on screen, and its rollouts, among the files that Codex holds open."""

import contextlib
import time
from pathlib import Path
from typing import NamedTuple

import psutil

from ..common.conversations import seconds
from ..facts import Setup, Transcripts
from .arguments import GRAMMAR, makes_worktree, working_folder
from .rollouts import worktree_of
from .settings import codex_home
from .threads import Threads


class _Held(NamedTuple):
    rollouts: list[Path]
    locked: set[str]  # threads


class RolloutFinder:
    def __init__(self, setup: Setup, threads: Threads) -> None:
        self._setup, self._threads, self._began = setup, threads, time.time()
        self._agent = GRAMMAR.gathered(setup.agent)
        self._writer: psutil.Process | None = None  # the process that writes the rollouts
        self.rollouts: dict[str, Path] = {}  # all that this run has had open, by thread

    def find(self, pid: int) -> Transcripts | None:
        held, threads = self._held_files(pid), self._threads
        for path in held.rollouts:
            if header := threads.header(path):
                self.rollouts[header.id] = path
                if header.is_conversation:
                    threads.note_open(header.id)
        threads.note_locked(held.locked)
        conversations = set(filter(threads.is_conversation, self.rollouts))
        # The old file stays open after /clear, and a background command can still add to it.
        current = threads.last_shown or (threads.last_used(conversations) if conversations else None)
        if current is None:
            return None
        folder = self._folder_of(current)
        if not (conversations or folder):  # A restart has nothing to continue, and nothing to leave behind.
            return None
        # A quick subagent's file is closed again before it can be seen open.
        today = (codex_home(self._setup) / time.strftime("sessions/%Y/%m/%d")).resolve()
        for path in today.glob("rollout-*.jsonl"):
            if (header := threads.header(path)) and header.session_id in conversations:
                self.rollouts[header.id] = path
        others = tuple(path for thread, path in self.rollouts.items() if thread != current)
        # Before its first turn a conversation has no file, and the file's name is not known.
        return Transcripts(current, self.rollouts.get(current, today / f"rollout-{current}.jsonl"), others, folder)

    def _folder_of(self, thread: str) -> str | None:
        """Codex starts a new thread when it changes folder. An older thread may have been resumed anywhere."""
        if thread not in self.rollouts:
            return worktree_of(thread, working_folder(self._agent)) if makes_worktree(self._agent) else None
        header = self._threads.header(self.rollouts[thread])
        return header.cwd if header and header.timestamp and seconds(header.timestamp) >= self._began else None

    def _held_files(self, pid: int) -> _Held:
        """Those of the outermost process that has any. npm's launcher is above it, and a nested Codex is below."""
        with contextlib.suppress(psutil.Error):
            queue = [self._writer or psutil.Process(pid)]
            for process in queue:
                held = _held_by(process)
                if held.rollouts or held.locked or self._writer:
                    self._writer = process
                    return held
                queue += process.children()
        return _Held([], set())


def _held_by(process: psutil.Process) -> _Held:
    """Codex also opens other conversations' rollouts, to list them. macOS gives no mode, so there the lock tells."""
    files = [(Path(file.path), getattr(file, "mode", None)) for file in process.open_files()]
    locked = {path.stem for path, _ in files if path.match("thread-writer-locks/[!.]*.lock")}
    written = (path for path, mode in files if (mode != "r" if mode else path.stem.endswith(tuple(locked))))
    return _Held([path for path in written if path.match("rollout-*.jsonl")], locked)
