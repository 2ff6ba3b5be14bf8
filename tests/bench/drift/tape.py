"""Every call that the unchanged replay made to the engine's package, with its answer.

A worker learns of an engine's formats only through these calls. So if the package gives all the same answers to changed
hooks and records, the rest of the replay would be the same too. Most fields are never read, and this saves their time.
"""

import time
from typing import Any, NamedTuple

from inview.workers.engines.facts import Spent
from inview.workers.engines.fault_guard import EngineError, GuardedEngine

from .world import build_engine, virtual_machine

# No hook or record reaches these. Any other method, and so any new one, is taped.
_UNTAPED = (
    "launch",
    "causes",
    "resume_command",
    "mail_folder",
    "scratch_paths",
    "hook_paths",
    "read_screen",
    "read_feed",
)
_CALLS = [name for name, it in vars(GuardedEngine).items() if callable(it) and name[0] != "_" and name not in _UNTAPED]


class _Call(NamedTuple):
    clocks: tuple[float, float]
    lines_written: int
    name: str
    arguments: tuple
    answer: Any


class Tape:
    def __init__(self):
        self._calls = []
        self._began = self._lines = self._transcript = self._sought = None

    def listen_to(self, guard, transcript):
        self._began, self._transcript = (time.time(), time.monotonic()), transcript
        # The worker itself searches each line for what inview has said, and for the mark of a mere log of replies.
        self._sought = [text for text in (b"inview", guard.traits.reply_log) if text]
        for name in _CALLS:
            setattr(guard, name, self._listening(name, getattr(guard, name)))

    def _listening(self, name, method):
        def call(*arguments):
            answer, clocks = method(*arguments), (time.time(), time.monotonic())
            self._calls.append(_Call(clocks, len(self._transcript.lines), name, arguments, answer))
            self._lines = list(self._transcript.lines)
            return answer

        return call

    def models(self):
        records = (record for call in self._calls if call.name == "read_line" for record in call.answer)
        return {record.model for record in records if isinstance(record, Spent)}

    def spent_by_line(self):
        """For each line, the tokens of the responses that it charges for, by id."""
        spent = {}
        for call in self._calls:
            for record in call.answer if call.name == "read_line" else ():
                if isinstance(record, Spent):
                    tokens = record.input + record.output + record.cache_read + record.cache_write
                    spent.setdefault(call.arguments[0], {})[record.id] = tokens
        return spent

    def is_unmoved_by(self, mutation, cues, team, name):
        """`cues` are those that the mutation applies to."""
        if not mutation.path:
            return False
        changed = {cue.data: cue.after(mutation)[0] for cue in cues}
        if any(old.count(text) != new.count(text) for old, new in changed.items() for text in self._sought):
            return False
        clocks, transcript, payload = self._began, self._transcript, None
        lines = [changed.get(line, line) for line in self._lines]
        transcript.clear()
        with virtual_machine(lambda: clocks, transcript):
            guard = build_engine(team, name, "run", transcript)
            for clocks, written, method, arguments, expected in self._calls:
                if method in ("parse", "find_transcripts"):
                    transcript.write(lines[len(transcript.lines) : written], clocks[0])
                if method in ("parse", "read_line"):
                    arguments = changed.get(arguments[0], arguments[0]), *arguments[1:]
                elif method == "on_hook":
                    arguments = arguments[0], payload
                try:
                    answer = getattr(guard, method)(*arguments)
                except EngineError:
                    return False
                if method == "parse":
                    (answer, payload), expected = answer, expected[0]
                if answer != expected:
                    return False
        return not guard.faults
