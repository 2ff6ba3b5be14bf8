"""Puts a replay's transcript where the engine's package looks for it, so that the real search finds it or loses it.

Only the operating system's list of processes and OpenCode's database and log are stood in for.
"""

import json
import os
from pathlib import Path
from types import SimpleNamespace

import psutil

from inview.workers.engines.claude.paths import config_folder
from inview.workers.engines.qwen.paths import QwenPaths

PID = 1 << 30  # No real process can have it.


class Feed:
    def __init__(self):
        self.rows, self.is_subagent = [], False

    def __str__(self):
        return "the recorded feed"

    def folder(self):
        return None

    def position_at(self, at):
        return 0

    def entries(self, position, size):
        return list(enumerate(self.rows[position:], position + 1))


class Transcript:
    """One is used for all the replays of a recording, since making files is slow."""

    def __init__(self, engine, header):
        self._engine, self._header, self._path = engine, header, Path(header.transcript)
        self._feed = Feed()
        self._is_placed = False
        self.lines = self._feed.rows

    def clear(self):
        if self.lines and self._engine != "opencode":
            self._path.unlink()
        self.lines.clear()

    def write(self, lines, wall):
        self.lines += lines
        if lines and self._engine != "opencode":
            with self._path.open("ab", buffering=0) as file:
                file.write(b"\n".join(lines) + b"\n")
                os.utime(file.fileno(), (wall, wall))

    def connect(self, engine):
        """`engine` is the package's own object, from behind its guard."""
        header = self._header
        if self._engine == "opencode":
            sessions, unread = engine.transcript._sessions, [header.conversation]

            def opened_sessions():
                return [(header.began, unread.pop())] if self.lines and unread else []

            sessions._log = SimpleNamespace(opened_sessions=opened_sessions)
            sessions._databases.find_session = lambda name: self._feed if name == header.conversation else None
        elif not self._is_placed:
            self._is_placed = True
            self._path.parent.mkdir(parents=True, exist_ok=True)
            for path, contents in self._beside(engine.setup).items():
                path.parent.mkdir(parents=True, exist_ok=True)
                path.write_text(json.dumps(contents))

    def _beside(self, setup):
        """The other files by which this engine tells which conversation it is in."""
        conversation, started = self._header.conversation, self._header.began + 1
        registration = {"sessionId": conversation, "startedAt": started * 1000, "entrypoint": "cli"}
        match self._engine:
            case "claude":
                return {config_folder(setup) / f"sessions/{PID}.json": registration}
            case "qwen":
                return {QwenPaths(setup).home / f"sessions/{PID}.json": registration}
            case "gemini":
                typed = {"sessionId": conversation, "timestamp": "2100-01-01T00:00:00Z"}
                return {self._path.parents[1] / "logs.json": [typed]}
        return {}

    def process(self, pid):
        """Stands in for `psutil.Process`. A hook's own process is gone, so it is taken for the engine's."""
        if pid != PID:
            raise psutil.NoSuchProcess(pid)
        held = self._path.with_name("inuse.1.hold") if self._engine == "copilot" else self._path

        def open_files():
            return [SimpleNamespace(path=str(held), mode="a")] if self.lines else []

        return SimpleNamespace(pid=PID, children=lambda **_: [], is_running=lambda: True, open_files=open_files)
