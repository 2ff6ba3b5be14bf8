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


class Header(Payload, frozen=True):
    """The first record of a rollout."""

    id: str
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
    """The hooks and the transcript reader share this."""

    def __init__(self, setup: Setup) -> None:
        self._report = setup.report
        self._headers: dict[Path, Header] = {}
        self._last_used: dict[str, float] = {}  # when each conversation was opened or last prompted

    def header(self, rollout: Path) -> Header | None:
        """None means that it cannot be read, which is usual until Codex has written the whole line."""
        if rollout not in self._headers:
            with contextlib.suppress(OSError, json.JSONDecodeError), rollout.open("rb") as file:
                self._headers[rollout] = decode(decode_json(file.readline()), _FirstLine, self._report).payload
        return self._headers.get(rollout)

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
