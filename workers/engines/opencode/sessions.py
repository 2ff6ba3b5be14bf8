"""Keeps track of the agent's sessions, which is OpenCode's word for both conversations and subagents.

The launch, the hooks, the log and the screen each tell which session is the current conversation.
"""

import contextlib
import time
from pathlib import Path

from ..facts import Setup, Transcripts
from .database import Databases, SessionFeed, data_folder
from .log import LogFollower
from .screen_report import last_shown

NEW_CONVERSATION = "new"  # This stands for one that has had no prompt, since OpenCode gives it no id until then.
_MOST_FOLLOWED = 32


class SessionTracker:
    def __init__(self, setup: Setup) -> None:
        self._setup = setup
        self._databases = Databases(setup)
        self._log: LogFollower | None = None
        self._screen_report: Path | None = None
        self._feeds: dict[str, SessionFeed | None] = {}  # the latest last; None until it is in a database
        self._subagents: set[str] = set()
        self._created: set[str] = set()
        self._answered_message: str | None = None
        self._current: str | None = None
        self._current_since = 0.0
        self._in_turn = False

    @property
    def current(self) -> str | None:
        return self._current

    @property
    def in_turn(self) -> bool:
        """Whether a turn has begun in the current conversation, and not ended."""
        return self._in_turn

    # From the launch

    def watch_log(self, marker: str) -> None:
        """`marker` is text that the agent's process will be the first to log."""
        self._log = LogFollower.from_end(data_folder(self._setup) / "log/opencode.log", marker)

    def watch_screen(self, report: Path) -> None:
        self._screen_report = report

    def find(self, session: str) -> SessionFeed | None:
        """Raises BlockingIOError when a database is too busy to say."""
        return self._databases.find_session(session)

    def resume(self, session: str) -> None:
        self._current = session
        self.follow(session)

    # From hooks and the log

    def follow(self, session: str) -> None:
        self._feeds[session] = self._feeds.pop(session, None)
        self._feed(session)
        for old in list(self._feeds)[:-_MOST_FOLLOWED]:
            if old != self._current:
                del self._feeds[old]

    def note_created(self, session: str) -> None:
        self._created = {known for known in self._created if known in self._feeds} | {session}

    def is_known(self, session: str) -> bool:
        """It is taken on trust while the database is busy, and until that has had any session."""
        if session in self._created or self._feeds.get(session) or not any(self._feeds.values()):
            return True
        try:
            return bool(self._databases.find_session(session))
        except BlockingIOError:
            return True

    def note_subagent(self, session: str) -> None:
        self._subagents.add(session)

    def switch_to(self, session: str, at: float) -> None:
        """Make it the current conversation. The log is written late, so it may name one that has been left since."""
        feed = self._feeds.get(session)
        if session in self._subagents or (feed and feed.is_subagent) or at < self._current_since <= time.time():
            return
        if session != self._current:
            self.end_turn()
        self._current, self._current_since = session, at

    def begin_turn(self) -> None:
        self._in_turn = True

    def end_turn(self) -> None:
        self._in_turn = False

    def was_answered(self, message: str | None) -> bool:
        return message is not None and message == self._answered_message

    # For the transcript

    def note_answered(self, message: str) -> None:
        self._answered_message = message

    def catch_up_with_log(self) -> None:
        for at, session in self._log.opened_sessions() if self._log else ():
            self.follow(session)
            if self._feeds[session]:  # Only the database can tell that it is not a subagent's.
                self.switch_to(session, at)

    def catch_up_with_screen(self) -> None:
        """`/new` and `/sessions` change the conversation with no hook, and with no line in the log."""
        shown = self._screen_report and last_shown(self._screen_report)
        if not shown:
            return
        if shown.session:
            self.follow(shown.session)
            if self._feeds[shown.session]:
                self.switch_to(shown.session, shown.since)
        elif self._current and (left := self._feeds.get(self._current)):
            self._feeds[NEW_CONVERSATION] = SessionFeed(left.database, NEW_CONVERSATION, is_subagent=False)
            self.switch_to(NEW_CONVERSATION, shown.since)

    def transcripts(self) -> Transcripts | None:
        if not self._current or not (main := self._feed(self._current)):
            return None
        others = (self._feed(session) for session in sorted(self._feeds) if session != self._current)
        folder = None
        with contextlib.suppress(BlockingIOError):
            folder = main.folder()
        return Transcripts(self._current, main, tuple(filter(None, others)), folder)

    def _feed(self, session: str) -> SessionFeed | None:
        with contextlib.suppress(BlockingIOError):
            self._feeds[session] = self._feeds.get(session) or self._databases.find_session(session)
        return self._feeds.get(session)
