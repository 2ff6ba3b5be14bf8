"""Tells which of Qwen Code's conversations is current, and where its transcript is."""

import contextlib
import os
import time
from collections.abc import Callable
from pathlib import Path

import psutil

from ..common.conversations import folder_slug, has_messages, outermost_first
from ..common.settings import read_json
from ..decoding import Payload, decode
from ..facts import Transcripts
from .paths import QwenPaths
from .settings import Settings


class _Registration(Payload, frozen=True, rename="camel"):
    """What the engine keeps in `sessions/PID.json`. A file that is missing or half written reads as empty."""

    session_id: str | None = None
    started_at: float = 0  # It is in milliseconds.


class Conversations:
    def __init__(self, paths: QwenPaths, settings: Settings, report: Callable[[str], object]) -> None:
        self._paths, self._settings, self._report = paths, settings, report
        self._began = time.time()
        self._current: str | None = None
        self._named_files: dict[str, Path] = {}
        self._registered_process: psutil.Process | None = None

    @property
    def current(self) -> str | None:
        return self._current

    def prepare_resume(self, conversation: str) -> bool:
        """Make a conversation the current one. False if it has had no turn, which Qwen Code refuses."""
        if not has_messages(self._file(conversation)):
            return False
        self._current = conversation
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
        self._current = self._registered(pid) or self._current
        return Transcripts(self._current, self._file(self._current)) if self._current else None

    def _registered(self, pid: int) -> str | None:
        """The conversation that the engine has registered under its process id. `pid` is that of an ancestor."""
        known = self._registered_process
        with contextlib.suppress(psutil.Error):
            for process in [known] if known and known.is_running() else outermost_first(pid):
                file = self._paths.home / "sessions" / f"{process.pid}.json"
                entry = decode(read_json(file), _Registration, self._report)
                if entry.started_at / 1000 >= self._began:  # A killed engine leaves its entry behind.
                    self._registered_process = process
                    return entry.session_id
        return None

    def _file(self, conversation: str) -> Path:
        chats = self._settings.runtime_folder / "projects" / folder_slug(self._paths.project) / "chats"
        return self._named_files.get(conversation, chats / f"{conversation}.jsonl")
