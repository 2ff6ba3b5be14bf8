"""Tells which of Qwen Code's conversations is current, and where its transcript is."""

import contextlib
import os
import time
from collections.abc import Callable
from pathlib import Path

import psutil

from ..common.conversations import has_messages, outermost_first
from ..common.folder import FolderTracker
from ..common.settings import read_json
from ..decoding import Payload, decode
from ..facts import Transcripts
from . import chats
from .paths import QwenPaths
from .settings import Settings


class _Registration(Payload, frozen=True, rename="camel"):
    """What the engine keeps in `sessions/PID.json`. A file that is missing or half written reads as empty."""

    session_id: str | None = None
    cwd: str | None = None  # `--worktree` and `/cd` change it.
    started_at: float = 0  # It is in milliseconds.


class Conversations:
    def __init__(
        self, paths: QwenPaths, settings: Settings, folder: FolderTracker, report: Callable[[str], object]
    ) -> None:
        self.tracker = folder
        self._paths, self._settings, self._report = paths, settings, report
        self._began = time.time()
        self._current: str | None = None
        self._folder: Path | None = None
        self._named_files: dict[str, Path] = {}
        self._registered_process: psutil.Process | None = None

    @property
    def current(self) -> str | None:
        return self._current

    def last_folder(self, conversation: str) -> Path | None:
        """Where a stored conversation was working, by the engine's own record."""
        chat = chats.find_chat(self._settings.runtime_folder, conversation)
        return chat and chats.folder_of(chat)

    def prepare_resume(self, conversation: str, folder: Path) -> bool:
        """Make a conversation the current one, in this folder. False if Qwen Code would refuse it.

        It refuses one with no turn, or one of another folder. One whose folder was renamed or removed is moved here.
        """
        runtime = self._settings.runtime_folder
        chat = chats.chat_file(runtime, folder, conversation)
        if not chat.exists() and (other := chats.find_chat(runtime, conversation)):
            old_folder = chats.folder_of(other)
            if old_folder and (not old_folder.is_dir() or old_folder.samefile(folder)):
                chats.move_chat(other, chat)
        if not has_messages(chat) or chats.belongs_to_namesake(chat, folder):
            return False
        chats.assign_to(chat, folder)
        self._current, self._folder = conversation, folder
        return True

    def on_file_named(self, conversation: str, file: Path) -> None:
        """A hook has said which conversation is current, and which file it is in."""
        self._current = conversation
        known = self._file(conversation)
        # A file that is being followed is not given up for a name that leads nowhere.
        if file == known or os.path.exists(file) or not os.path.exists(known):
            self._named_files[conversation] = file

    def current_files(self, pid: int) -> Transcripts | None:
        """There is only one, since what subagents spend and do is in the main file too."""
        entry = self._registered(pid)
        self._current = entry.session_id or self._current
        if entry.cwd and Path(entry.cwd) != self._folder:
            if self._folder:
                self._named_files.clear()  # `/cd` takes the file along, with no hook.
            self._folder = Path(entry.cwd)
        folder = self.tracker.place_of(entry.cwd)
        return Transcripts(self._current, self._file(self._current), folder=folder) if self._current else None

    def _registered(self, pid: int) -> _Registration:
        """What the engine has registered under its process id. `pid` is that of an ancestor."""
        known = self._registered_process
        with contextlib.suppress(psutil.Error):
            for process in [known] if known and known.is_running() else outermost_first(pid):
                file = self._paths.home / "sessions" / f"{process.pid}.json"
                entry = decode(read_json(file), _Registration, self._report)
                if entry.started_at / 1000 >= self._began:  # A killed engine leaves its entry behind.
                    self._registered_process = process
                    return entry
        return _Registration()

    def _file(self, conversation: str) -> Path:
        usual = chats.chat_file(self._settings.runtime_folder, self._folder or self._paths.project, conversation)
        return self._named_files.get(conversation, usual)
