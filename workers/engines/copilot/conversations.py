"""Finds which of the engine's open conversations is on screen, and the folder in which that one works."""

import contextlib
import os
import re
from pathlib import Path

import psutil
import yaml

from ..common.conversations import outermost_first
from ..common.folder import FolderTracker
from ..common.settings import dig
from ..facts import Transcripts
from .hook_notes import HookNotes
from .paths import EVENT_LOG

_BROUGHT_FORWARD = re.compile(rb"\[INFO\] Registering foreground session: (\S+)\n")
_CHUNK = 1 << 20


class Conversations:
    def __init__(self, notes: HookNotes, folder: FolderTracker) -> None:
        self._notes, self._folder = notes, folder
        self._process: psutil.Process | None = None  # the one that last had a conversation open
        self._log_offsets: dict[Path, int] = {}
        self._foreground: str | None = None
        self._stored: dict[Path, tuple[float, str | None]] = {}  # by conversation: when it was stored, and its folder
        self._outdated: tuple[str, str | None] | None = None

    def note_resumed(self, conversation: Path) -> None:
        """`--session-id` goes on wherever the engine is started, and leaves the stored folder as it was."""
        self._outdated = conversation.name, self._stored_folder(conversation)

    def find(self, pid: int) -> Transcripts | None:
        files = self._open_files(pid)
        opened_at = {hold.parent: _modified_at(hold) for hold in filter(_is_hold, files)}
        if not opened_at:
            return None
        for log in (file for file in files if file.match("process-*.log")):
            self._follow(log)

        def rank(folder: Path) -> tuple[bool, float]:
            """The log may be turned down. The last one that was opened or prompted is then the best guess."""
            return folder.name == self._foreground, max(opened_at[folder], self._notes.last_prompt_at(folder.name))

        current = max(opened_at, key=rank)
        others = tuple(folder / EVENT_LOG for folder in sorted(opened_at) if folder != current)
        return Transcripts(
            current.name, current / EVENT_LOG, others, self._folder.place_of(self._working_folder(current))
        )

    def _open_files(self, pid: int) -> list[Path]:
        """Those of the process that holds a conversation open. `pid` may be npm's launcher."""
        with contextlib.suppress(psutil.Error):
            for process in [self._process] if self._process else outermost_first(pid):
                files = [Path(file.path) for file in process.open_files()]
                if any(map(_is_hold, files)):
                    self._process = process
                    return files
        self._process = None  # `/restart` replaces the process.
        return []

    def _follow(self, log: Path) -> None:
        offset = self._log_offsets.get(log, 0)
        with contextlib.suppress(OSError), log.open("rb") as file:
            file.seek(offset)
            chunk = file.read(_CHUNK)
            # A half-written line is read again, unless it is too long ever to fit.
            self._log_offsets[log] = offset + (chunk.rfind(b"\n") + 1 or (_CHUNK if len(chunk) == _CHUNK else 0))
            if named := _BROUGHT_FORWARD.findall(chunk):
                self._foreground = named[-1].decode(errors="replace")

    def _working_folder(self, conversation: Path) -> str | None:
        folder = self._stored_folder(conversation)
        if (conversation.name, folder) == self._outdated:
            return None
        return folder if folder and os.path.isdir(folder) else None

    def _stored_folder(self, conversation: Path) -> str | None:
        file = conversation / "workspace.yaml"
        written_at, (read_at, folder) = _modified_at(file), self._stored.get(conversation, (0, None))
        if written_at != read_at:
            with contextlib.suppress(OSError, yaml.YAMLError):
                named = dig(yaml.load(file.read_bytes(), yaml.BaseLoader), "cwd")
                folder = named if isinstance(named, str) else folder
                self._stored[conversation] = written_at, folder
        return folder


def _is_hold(file: Path) -> bool:
    """The engine keeps one such file open in the folder of each conversation in its sidebar."""
    return file.match("session-state/*/inuse.*.hold")


def _modified_at(file: Path) -> float:
    try:
        return file.stat().st_mtime
    except OSError:
        return 0
