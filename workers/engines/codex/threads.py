"""Tells Codex's threads apart, and knows which conversation the owner is in.

Each conversation, subagent, review and side chat is a thread, with a file of its own that Codex calls a rollout.
"""

import contextlib
import json
import time
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from ..decoding import Payload, decode, decode_json
from ..facts import Setup

UNHOOKED_THREADS = ("guardian_review", "memory_consolidation")  # Codex runs no hooks for their tools.


class Header(Payload, frozen=True):
    """The first record of a rollout."""

    id: str
    timestamp: str | None = None
    cwd: str | None = None  # where it began
    cli_version: str | None = None  # of the Codex that began it
    session_id: str | None = None  # the conversation that the thread belongs to
    source: Any = None  # a word for a conversation, and a table for a subagent or a review
    thread_source: Any = None
    attached_thread: Any = None  # Only a side chat has this.

    @property
    def is_conversation(self) -> bool:
        """Either sign is enough, since a conversation that is taken for a subagent is not followed at all."""
        return (isinstance(self.source, str) or self._is_its_own_session) and not self.attached_thread

    @property
    def _is_its_own_session(self) -> bool:
        return self.session_id == self.id and self.thread_source == "user"


class _FirstLine(Payload, frozen=True):
    payload: Header


class Threads:
    """The hooks, the screen reader and the transcript reader share this."""

    def __init__(self, setup: Setup) -> None:
        self._report = setup.report
        self._headers: dict[Path, Header] = {}
        self._others: set[str] = set()  # the threads that are known to be no conversation
        self._last_used: dict[str, float] = {}  # when each conversation was opened or last prompted
        self._locked: set[str] = set()  # Codex locks each thread that it will save, before it has a file.
        self._in_title: str | None = None  # the start of the id of the thread on screen
        self._shown: list[str] = []  # the threads that have been on screen, the latest last
        self.profile: str | None = None  # the conversation's permission profile, by its latest record

    def header(self, rollout: Path) -> Header | None:
        """None means that it cannot be read, which is usual until Codex has written the whole line."""
        if rollout not in self._headers:
            with contextlib.suppress(OSError, json.JSONDecodeError), rollout.open("rb") as file:
                header = self._headers[rollout] = decode(decode_json(file.readline()), _FirstLine, self._report).payload
                if not header.is_conversation:
                    self._others.add(header.id)
        return self._headers.get(rollout)

    def note_locked(self, threads: Iterable[str]) -> None:
        self._locked.update(threads)
        self.note_title(self._in_title)

    def note_title(self, start_of_id: str | None) -> None:
        self._in_title = start_of_id
        if not start_of_id:
            self._shown = []
        elif (thread := self._conversation_starting(start_of_id)) and self._shown[-1:] != [thread]:
            self._shown = [*(other for other in self._shown if other != thread), thread]

    @property
    def last_shown(self) -> str | None:
        """The conversation on screen, or the one behind a side chat, which passes for one until its file is read."""
        return next((thread for thread in reversed(self._shown) if thread not in self._others), None)

    @property
    def shows_conversation(self) -> bool | None:
        """False for a side chat or a subagent, and None if it cannot be told."""
        return not self.is_aside(self._in_title) if self._in_title and self._locked else None

    def is_aside(self, start_of_id: str) -> bool:
        """An older Codex saves no side chat, so a thread that it has not locked is one too."""
        return bool(self._locked) and not self._conversation_starting(start_of_id)

    def _conversation_starting(self, start_of_id: str) -> str | None:
        thread = next((thread for thread in self._locked if thread.startswith(start_of_id)), None)
        return None if thread in self._others else thread

    def note_open(self, conversation: str) -> None:
        self._last_used.setdefault(conversation, time.monotonic())

    def note_prompt(self, conversation: str, stamp: float | None = None) -> None:
        """`stamp` is the time in a record, which may be an old one. Only its age is used, as clocks get set back."""
        at = time.monotonic() - (0 if stamp is None else max(time.time() - stamp, 0))
        self._last_used[conversation] = max(self._last_used.get(conversation, at), at)

    def is_conversation(self, thread: str) -> bool:
        """Whether this run has opened or prompted it as one."""
        return thread in self._last_used

    def last_used(self, conversations: Iterable[str]) -> str:
        return max(conversations, key=lambda conversation: (self._last_used[conversation], conversation))
