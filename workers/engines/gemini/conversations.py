"""Finds the files of Gemini CLI's conversations, and tells which conversation is at the terminal."""

import contextlib
import json
import re
import time
from collections.abc import Callable, Iterable
from datetime import datetime
from pathlib import Path

from ..decoding import Payload, decode, decode_json
from ..facts import Transcripts
from . import history, projects
from .history import Header
from .paths import GeminiPaths

# These are the seconds to wait for a sign that the history is loaded: once Gemini has started up, and before that.
_RESUME_TIMEOUT, _START_TIMEOUT = 30, 120
_SWITCH_COMMAND = re.compile(r"/(clear|new|resume|chat)( |$)")  # These may change the conversation.
_NEW_HEADER = re.compile(rb'^{"sessionId"', re.MULTILINE)
_HISTORY_TAKEN_UP = re.compile(rb'^{"\$set":{"sessionId".*\n(.?)', re.MULTILINE)


class _TypedLine(Payload, frozen=True, rename="camel"):
    """An entry in `logs.json`, Gemini's log of what was typed at its terminal."""

    session_id: str
    timestamp: datetime
    message: str = ""


class Conversations:
    def __init__(self, paths: GeminiPaths, report: Callable[[str], object]) -> None:
        self._paths, self._report = paths, report
        self._began = time.time()
        self._resumed: str | None = None
        self._loading: Path | None = None  # This is the resumed transcript, until Gemini has loaded it.
        self._size_at_resume = 0
        self._load_deadline: float | None = None
        self._named_files: dict[str, Path] = {}
        self._headers: dict[Path, Header] = {}
        self._log_times: dict[Path, float] = {}
        self._typed: list[_TypedLine] = []
        self._searched: set[Path] = set()
        self.added_folders: set[str] = set()

    # Resuming

    def resumable_file(self, conversation: str) -> Path | None:
        """None if it has had no turn, which Gemini refuses. It may be on the owner's list and not on the agent's."""
        file = self.first_file(conversation) or self._first_file_in(self._paths.owner_config, conversation)
        return file if file and history.has_turn(file, self._report) else None

    def owners_choice(self, choice: str) -> str | None:
        """The conversation that `--resume CHOICE` would pick from the owner's list for this folder."""
        if choice != "latest" and not choice.isdecimal():
            return choice
        folder = projects.find_folder(self._paths.owner_config, self._paths.project)
        changed = _modified_times(folder.glob("chats/session-*.jsonl") if folder else ())
        files = [file for file in changed if history.has_turn(file, self._report)]
        if choice == "latest":
            file = max(files, key=changed.__getitem__, default=None)
        else:
            file = dict(enumerate(sorted(files, key=lambda file: self._header(file).started_at), 1)).get(int(choice))
        return self._header(file).session_id if file else None

    def on_resuming(self, conversation: str, file: Path) -> None:
        self._resumed, self._loading, self._size_at_resume = conversation, file, file.stat().st_size
        self._headers.clear()  # The file may just have moved.
        self._note_folders(file)

    def on_started_up(self) -> None:
        self._load_deadline = time.monotonic() + _RESUME_TIMEOUT

    def remove_stubs(self) -> None:
        """Older versions clear a resume's stub away at a later start, and the conversation with it."""
        for file in self._paths.chats.glob("session-*.jsonl"):
            first = (conversation := self._header(file).session_id) and self.first_file(conversation)
            with contextlib.suppress(OSError):
                if (
                    first
                    and first.name != file.name
                    and not file.is_symlink()
                    and not history.has_turn(file, self._report)
                ):
                    file.unlink()

    def is_loading(self) -> bool:
        """Whether Gemini has yet to load the resumed history. It writes the id to the file again when it has."""
        if self._loading:
            self._load_deadline = self._load_deadline or time.monotonic() + _START_TIMEOUT
            if self._is_taken_up(self._loading) or time.monotonic() > self._load_deadline:
                self._loading = None
        return self._loading is not None

    def _is_taken_up(self, file: Path) -> bool:
        """In the minute of a conversation's start, an older version first writes a stub to the same file."""
        with contextlib.suppress(OSError), file.open("rb") as lines:
            lines.seek(self._size_at_resume)
            added = lines.read()
            taken_up = _HISTORY_TAKEN_UP.search(added)
            return bool(taken_up and (taken_up[1] or not _NEW_HEADER.search(added)))
        return False

    # Folders that the owner has added to the workspace

    def on_folders_added(self, folders: Iterable[str]) -> None:
        """They stay in the workspace until Gemini ends, whichever conversation it is in."""
        self.added_folders.update(folders)

    def _note_folders(self, file: Path) -> None:
        if file not in self._searched:
            self._searched.add(file)
            self.on_folders_added(history.recorded_folders(file))

    # Finding files

    def on_file_named(self, conversation: str, file: Path) -> None:
        """A hook has said which file a conversation is in."""
        self._named_files[conversation] = file
        self._note_folders(file)

    def current_files(self) -> Transcripts | None:
        conversation = self._current()
        main = conversation and (self._named_files.get(conversation) or self.first_file(conversation))
        if not conversation or not main:
            return None
        subagents = tuple(sorted((main.parent / conversation).glob("*.jsonl")))
        return Transcripts(conversation, main, subagents, str(self._paths.project))

    def first_file(self, conversation: str) -> Path | None:
        """The first file has the conversation. Each resume leaves a stub with the same id."""
        return self._first_file_in(self._paths.agent_config, conversation)

    def _first_file_in(self, config: Path, conversation: str) -> Path | None:
        files = config.glob(f"tmp/*/chats/session-*-{conversation[:8]}.jsonl")
        files = [file for file in files if self._header(file).session_id == conversation]
        here = self._paths.temp / "chats"  # A conversation is also on the list of any folder that the agent had before.
        return min(files, key=lambda file: (self._header(file).started_at, file.parent != here, file), default=None)

    def _current(self) -> str | None:
        """A nested `gemini -p` writes a transcript here too, so this goes by what was typed at the terminal."""
        typed = self._typed_in_this_run()
        first = typed[-1].session_id if typed else self._resumed  # The log keeps a process's first id.
        switches = [line for line in typed if line.session_id == first and _SWITCH_COMMAND.match(line.message)]
        if first and not switches:
            return first
        since = switches[-1].timestamp.timestamp() if switches else self._began
        changed = _modified_times(self._paths.agent_config.glob("tmp/*/chats/session-*.jsonl"))
        started = {file: at for file in changed if (at := self._header(file).started_at)}
        if switches and not switches[-1].message.startswith(("/clear", "/new")):
            file = max((file for file in started if started[file] < since), key=changed.__getitem__, default=None)
        else:
            file = min((file for file in started if started[file] >= since), key=started.__getitem__, default=None)
        return self._header(file).session_id if file else None

    def _typed_in_this_run(self) -> list[_TypedLine]:
        times = _modified_times(self._paths.agent_config.glob("tmp/*/logs.json"))
        if times and times != self._log_times:
            with contextlib.suppress(OSError, json.JSONDecodeError):  # Gemini rewrites the log in place.
                entries = decode_json(max(times, key=times.__getitem__).read_bytes())
                lines = [decode(entry, _TypedLine, self._report) for entry in entries]
                self._log_times = times
                self._typed = [line for line in lines if line.timestamp.timestamp() >= self._began]
        return self._typed

    def _header(self, file: Path) -> Header:
        """It is empty until the file's first line is whole."""
        if file not in self._headers and (header := history.read_header(file, self._report)):
            self._headers[file] = header
        return self._headers.get(file, Header())


def _modified_times(files: Iterable[Path]) -> dict[Path, float]:
    times = {}
    for file in files:
        with contextlib.suppress(OSError):
            times[file] = file.stat().st_mtime
    return times
