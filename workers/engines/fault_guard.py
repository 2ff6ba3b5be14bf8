"""The wall around engine code. Whatever that code raises becomes a fault that the owner can see, and the worker lives.

Each method either gives a safe answer in place of the one that failed, or raises `EngineError` and nothing else.
"""

import json
import logging
import os
import traceback
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any, TypeVar

import msgspec
from msgspec.structs import replace

from ...config.errors import UserError
from ...config.text import inert, one_line
from ..terminal.view import TerminalView
from .decoding import decode, decode_json
from .facts import (
    Access,
    ApiError,
    Call,
    Cause,
    Hook,
    Json,
    Launch,
    Limits,
    Record,
    ScreenState,
    Setup,
    Spent,
    TranscriptFeed,
    Transcripts,
)
from .interface import Engine

MOST_FAULTS = 10
_LATEST_TIME = 1e11  # A later time is in the wrong unit, and the date functions would refuse it.
_MOST_TOKENS = 1 << 40

T = TypeVar("T")
log = logging.getLogger(__name__)


class EngineError(Exception):
    """Engine code failed. The text says how, and is fit for the owner to read."""


class GuardedEngine:
    def __init__(self, kind: type[Engine], setup: Setup) -> None:
        """Raises EngineError if the engine cannot be built."""
        self.traits = kind
        self.setup = replace(setup, report=self._report, tell=self._tell)
        self.notices: tuple[str, ...] = ()  # what the engine has told the owner in this run
        self._faults: dict[str, str] = {}
        self._engine = self._call("set the engine up", lambda: kind(self.setup))
        self.mcp_rule = self._engine.hooks.mcp_rule
        self._stock_refusal = self._call("word a refusal", lambda: self._engine.hooks.refusal("inview refused this."))

    @property
    def faults(self) -> tuple[str, ...]:
        """What has failed in this run, in whole sentences. Each job keeps only its first failure."""
        return tuple(self._faults.values())

    # The guard

    def _call(self, job: str, work: Callable[[], T], is_fault: bool = True) -> T:
        try:
            return work()
        except Exception as error:
            problem = describe_error(error)
            if is_fault and self._report(f"inview could not {job}: {problem}.", job):
                log.warning("It failed at:\n%s", "".join(traceback.format_tb(error.__traceback__)).rstrip())
            raise EngineError(problem) from None

    def _call_or(self, fallback: T, job: str, work: Callable[[], T]) -> T:
        try:
            return self._call(job, work)
        except EngineError:
            return fallback

    def _reply(self, job: str, word: Callable[[], Json]) -> Json | None:
        def checked() -> Json:
            json.dumps(reply := word())
            return reply

        return self._call_or(None, job, checked)

    def _report(self, fault: str, job: str | None = None) -> bool:
        """Returns whether it is new."""
        key = job or fault
        if key in self._faults or len(self._faults) >= MOST_FAULTS:
            return False
        self._faults = self._faults | {key: one_line(fault, 400)}  # Threads report too, so it is replaced whole.
        return True

    def _tell(self, notice: str) -> None:
        if (line := one_line(notice, 600)) not in self.notices and len(self.notices) < MOST_FAULTS:
            self.notices += (line,)

    # Launching

    def launch(self, limits: Limits | None) -> Launch:
        return self._call("prepare the engine's launch", lambda: self._engine.launcher.launch(limits))

    def resume_command(self, conversation: str) -> str | None:
        return self._call_or(None, "word a resume command", lambda: self._engine.launcher.resume_command(conversation))

    def causes(self) -> list[Cause]:
        def search() -> list[Cause]:
            found = self._engine.launcher.causes()
            return [Cause(inert(cause.finding), cause.remedy and inert(cause.remedy)) for cause in found]

        return self._call_or([], "search the engine's settings for a cause", search)

    def mail_folder(self) -> Path:
        return self._call_or(self.setup.mail_folder, "find the folder for mail", self._engine.launcher.mail_folder)

    def scratch_paths(self) -> list[Path]:
        job = "find the engine's scratch folders"
        return self._call_or([], job, lambda: _checked_paths(self._engine.launcher.scratch_paths()))

    def opened_folders(self) -> list[Path]:
        job = "find the folders that are opened to the engine"
        return self._call_or([], job, lambda: _checked_paths(self._engine.launcher.opened_folders()))

    def hook_paths(self, kind: type[Engine], setup: Setup) -> list[Path]:
        """For this agent or a teammate."""
        job = f"find the files that {kind.product}'s hooks depend on"
        return self._call_or([], job, lambda: _checked_paths(kind.launcher_type.hook_paths(setup)))

    # Hooks

    def parse(self, body: bytes, label: str) -> tuple[Hook, Any]:
        """The hook, and the payload to hand to `on_hook`."""

        def parse() -> tuple[Hook, Any]:
            payload = decode(decode_json(body), self._engine.hooks.payload_type, self._report)
            return _checked_hook(self._engine.hooks.parse(payload, label)), payload

        return self._call("read a hook", parse)

    def on_hook(self, hook: Hook, payload: Any) -> Hook:
        return self._call_or(hook, "follow a hook", lambda: _checked_hook(self._engine.hooks.on_hook(hook, payload)))

    def on_refused(self, call: Call) -> None:
        self._call_or(None, "follow a hook", lambda: self._engine.hooks.on_refused(call))

    def access(self, call: Call) -> Access:
        """A failure is no fault of the engine's, since a model can make a call that names no file."""
        return self._call("read a tool call", lambda: _checked_access(self._engine.hooks.access(call)), is_fault=False)

    def refusal(self, reason: str) -> Json:
        return self._reply("word a refusal", lambda: self._engine.hooks.refusal(reason)) or self._stock_refusal

    def block_prompt(self, reason: str) -> Json | None:
        return self._reply("block a prompt", lambda: self._engine.hooks.block_prompt(reason))

    def context_reply(self, hook: Hook, text: str, shown: str | None = None) -> Json | None:
        """None means that the text cannot be handed over."""
        return self._reply("word a reply", lambda: self._engine.hooks.context_reply(hook, text, shown))

    def answer(self, hook: Hook, allow: bool, reason: str) -> Json | None:
        return self._reply("word an answer", lambda: self._engine.hooks.answer(hook, allow, reason))

    def may_keep_holding(self, hook: Hook) -> bool:
        return self._call_or(False, "follow a request", lambda: self._engine.hooks.may_keep_holding(hook))

    def on_owner_keys(self, keys: bytes) -> None:
        self._call_or(None, "follow a request", lambda: self._engine.hooks.on_owner_keys(keys))

    def carries(self, text: str) -> bool:
        return self._call_or(False, "tell what fits in a reply", lambda: self._engine.hooks.carries(text))

    # Witnesses

    def read_screen(self, terminal: TerminalView) -> ScreenState:
        """A screen that cannot be read tells nothing, so nothing is typed into it."""
        return self._call_or(ScreenState(), "read the engine's screen", lambda: _checked_screen(self._engine, terminal))

    def find_transcripts(self, pid: int) -> Transcripts | None:
        def find() -> Transcripts | None:
            if files := self._engine.transcript and self._engine.transcript.find(pid):
                msgspec.json.encode((files.conversation, files.folder))
            return files

        return self._call("find the engine's transcript", find)

    def read_line(self, line: bytes, main: bool) -> list[Record]:
        def read() -> list[Record]:
            assert self._engine.transcript
            return [_checked_record(record) for record in self._engine.transcript.read(decode_json(line), main)]

        return self._call("read a record in the engine's transcript", read)

    def checked_usage(self, spent: Spent) -> list[Record]:
        """For usage that the proxy has read from the provider, which is as little to be trusted as a transcript's."""
        return self._call_or([], "count a response's usage", lambda: [_checked_record(spent)])

    def read_feed(self, feed: TranscriptFeed, position: int | None, since: float, size: int) -> tuple[int, list[bytes]]:
        """The next entries and the position after them. An OSError passes, as it does from a transcript's file."""

        def read() -> tuple[int, list[bytes]] | OSError:
            try:
                start = feed.position_at(since) if position is None else position
                entries = feed.entries(start, size)
            except OSError as error:
                return error
            return (int(entries[-1][0]) if entries else start), [entry for _, entry in entries]

        result = self._call("read the engine's history", read)
        if isinstance(result, OSError):
            raise result
        return result


def describe_error(error: Exception) -> str:
    """Words for a card. Many errors quote the data that caused them, which may be a settings file with keys in it."""
    if isinstance(error, UnicodeError):
        return "some text is not valid UTF-8"
    if isinstance(error, UserError | EngineError | OSError | json.JSONDecodeError | msgspec.DecodeError):
        return one_line(str(error), 300).rstrip(".")
    frames = traceback.extract_tb(error.__traceback__)
    own = [frame for frame in frames if Path(frame.filename).is_relative_to(Path(__file__).parents[1])] or frames
    place = f" at {'/'.join(Path(own[-1].filename).parts[-2:])}:{own[-1].lineno}" if own else ""
    return f"{type(error).__name__}{place}"


# An engine's values are later stored, sent and calculated with. These checks make a bad one fail inside the guard.


def _checked_hook(hook: Hook) -> Hook:
    msgspec.json.encode((hook.conversation, hook.folder))
    if hook.asked:
        msgspec.json.encode((hook.asked.action, hook.asked.quote.isascii()))
    return hook


def _checked_paths(paths: Iterable[Path]) -> list[Path]:
    return [Path(os.path.realpath(path)) for path in paths]


def _checked_access(access: Access) -> Access:
    if not all(isinstance(path, str) for path in access.paths):
        raise UserError("a path in it is not text")
    return access


def _checked_screen(engine: Engine, terminal: TerminalView) -> ScreenState:
    screen = engine.screen.read(terminal)
    if screen.limit:
        _checked_record(screen.limit)
    return screen


def _checked_record(record: Record) -> Record:
    resets_at = record.resets_at if isinstance(record, ApiError) else None
    if not all(0 <= moment < _LATEST_TIME for moment in (record.at, resets_at or 0)):
        raise UserError("a time in it is out of range")
    if not isinstance(record, Spent):
        return record
    msgspec.json.encode(record)
    # Fresh input is found by subtraction, and some providers report more cached tokens than input tokens.
    given = record.input, record.output, record.cache_read, record.cache_write, record.cache_write_1h
    counts = [max(count, 0) for count in given]
    if max(counts) > _MOST_TOKENS:
        raise UserError("a token count in it is out of range")
    return Spent(record.at, record.id, record.model, *counts, side=record.side)
