"""Finds the files of Gemini CLI's conversations, and tells which conversation is at the terminal."""

import contextlib
import json
import re
import time
from collections.abc import Callable, Iterable
from datetime import datetime
from pathlib import Path

import msgspec

from ..decoding import Payload, decode, decode_json
from ..facts import Json, Transcripts
from .paths import GeminiPaths, replace_link
from .records import Kind, Message, whole_records

_RESUME_TIMEOUT = 30  # This is how many seconds to wait for a sign that the history is loaded.
_SWITCH_COMMAND = re.compile(r"/(clear|new|resume|chat)( |$)")  # These may change the conversation.
_NEW_HEADER = re.compile(rb'^{"sessionId"', re.MULTILINE)
_HISTORY_TAKEN_UP = re.compile(rb'^{"\$set":{"sessionId".*\n.', re.MULTILINE)
_NOT_PROMPTS = ("/", "?", "<session_context>", "<hook_context>")


class _Header(Payload, frozen=True, rename="camel"):
    session_id: str | None = None
    start_time: datetime | None = None

    @property
    def started_at(self) -> float:
        return self.start_time.timestamp() if self.start_time else 0


class _TypedLine(Payload, frozen=True, rename="camel"):
    """An entry in `logs.json`, Gemini's log of what was typed at its terminal."""

    session_id: str
    timestamp: datetime
    message: str = ""


class _Removal(Payload, frozen=True, rename="camel"):
    remove_ids: tuple[str, ...] = ()


class _Replacement(Payload, frozen=True):
    messages: tuple[Json, ...] = ()


class _HistoryEdit(Payload, frozen=True):
    removal: _Removal = msgspec.field(default=_Removal(), name="$patch")
    replacement: _Replacement = msgspec.field(default=_Replacement(), name="$set")
    rewind_to: str | None = msgspec.field(default=None, name="$rewindTo")


class _HistoryMessage(Message, frozen=True, kw_only=True):
    id: str


class Conversations:
    def __init__(self, paths: GeminiPaths, report: Callable[[str], object]) -> None:
        self._paths, self._report = paths, report
        self._began = time.time()
        self._resumed: str | None = None
        self._loading: Path | None = None  # This is the resumed transcript, until Gemini has loaded it.
        self._size_at_resume = 0
        self._load_deadline: float | None = None
        self._named_files: dict[str, Path] = {}
        self._headers: dict[Path, _Header] = {}
        self._log_times: dict[Path, float] = {}
        self._typed: list[_TypedLine] = []

    # Resuming

    def prepare_resume(self, conversation: str) -> bool:
        """Make a conversation resumable here, wherever it began. False if it has had no turn, which Gemini refuses."""
        file = self.first_file(conversation) or self._first_file_in(self._paths.owner_config, conversation)
        if not file or not self._has_turn(file):
            return False
        here = self._paths.temp / "chats" / file.name
        if not here.exists():
            replace_link(here, file.resolve())
        self._resumed, self._loading, self._size_at_resume = conversation, here, here.stat().st_size
        return True

    def remove_stubs(self) -> None:
        """Older versions clear a resume's stub away at a later start, and the conversation with it."""
        for file in self._paths.chats.glob("session-*.jsonl"):
            first = (conversation := self._header(file).session_id) and self.first_file(conversation)
            with contextlib.suppress(OSError):
                if first and first.name != file.name and not file.is_symlink() and not self._has_turn(file):
                    file.unlink()

    def is_loading(self) -> bool:
        """Whether Gemini has yet to load the resumed history. It writes to the file when it has."""
        if self._loading:
            self._load_deadline = self._load_deadline or time.monotonic() + _RESUME_TIMEOUT
            is_written = _modified_times([self._loading]).get(self._loading, 0) >= self._began
            if (is_written and not self._has_only_a_stub(self._loading)) or time.monotonic() > self._load_deadline:
                self._loading = None
        return self._loading is not None

    def _has_only_a_stub(self, file: Path) -> bool:
        """In the minute of a conversation's start, its stub has the same name, and so goes in the same file."""
        with contextlib.suppress(OSError), file.open("rb") as lines:
            lines.seek(self._size_at_resume)
            added = lines.read()
            return bool(_NEW_HEADER.search(added)) and not _HISTORY_TAKEN_UP.search(added)
        return False

    def _has_turn(self, file: Path) -> bool:
        """Whether a prompt or response is left, after those that failed or were rewound are taken out."""
        counts_as_turn: dict[str, bool] = {}
        try:
            for record in whole_records(file.read_bytes().splitlines()):
                edit = decode(record, _HistoryEdit, self._report)
                for removed in edit.removal.remove_ids:
                    counts_as_turn.pop(removed, None)
                while edit.rewind_to in counts_as_turn:
                    counts_as_turn.popitem()
                for raw in edit.replacement.messages or [record]:
                    if kind := decode(raw, Kind, self._report).type:
                        message = decode(raw, _HistoryMessage, self._report)
                        is_turn = kind in ("user", "gemini") and not message.text.startswith(_NOT_PROMPTS)
                        counts_as_turn[message.id] = is_turn
        except msgspec.ValidationError:
            return True  # Gemini may know a format that inview does not, and starting anew would drop the history.
        return any(counts_as_turn.values())

    # Finding files

    def on_file_named(self, conversation: str, file: Path) -> None:
        """A hook has said which file a conversation is in."""
        self._named_files[conversation] = file

    def current_files(self) -> Transcripts | None:
        conversation = self._current()
        main = conversation and (self._named_files.get(conversation) or self.first_file(conversation))
        if not conversation or not main:
            return None
        return Transcripts(conversation, main, tuple(sorted((main.parent / conversation).glob("*.jsonl"))))

    def first_file(self, conversation: str) -> Path | None:
        """The first file has the conversation. Each resume leaves a stub with the same id."""
        return self._first_file_in(self._paths.agent_config, conversation)

    def _first_file_in(self, config: Path, conversation: str) -> Path | None:
        files = config.glob(f"tmp/*/chats/session-*-{conversation[:8]}.jsonl")
        files = [file for file in files if self._header(file).session_id == conversation]
        return min(files, key=lambda file: (self._header(file).started_at, file), default=None)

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

    def _header(self, file: Path) -> _Header:
        """It is empty until the file's first line is whole."""
        if file not in self._headers:
            with contextlib.suppress(OSError), file.open("rb") as lines:
                for record in whole_records([lines.readline()]):
                    self._headers[file] = decode(record, _Header, self._report)
        return self._headers.get(file, _Header())


def _modified_times(files: Iterable[Path]) -> dict[Path, float]:
    times = {}
    for file in files:
        with contextlib.suppress(OSError):
            times[file] = file.stat().st_mtime
    return times
