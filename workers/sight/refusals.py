"""Follows each refused call until it is known whether the engine obeyed, and words that for the history. Pure."""

import json
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass

from ..engines.facts import Call, Event, Hook, Record, ToolFailed, ToolRan

# With no sign either way by then, the history says only that. A transcript may wait for the calls beside this one.
SIGN_TIMEOUT, SIGN_TIMEOUT_WITH_TRANSCRIPT = 3.0, 60.0
_QUOTED = 40  # This much of a reason is enough to find it in the transcript.
_REMEMBERED = 2000


@dataclass
class _Refusal:
    call: Call | None  # None if its hook could not be read
    reason: str
    at: float
    in_time: bool  # The shim was still waiting for it.
    noted: bool = False
    quoted: bool = False  # The transcript has its reason.


class RefusalTracker:
    def __init__(self, note: Callable[[str, str], None], describe: Callable[[Call], str], has_transcript: bool) -> None:
        """`note` adds to the history."""
        self._note, self._describe = note, describe
        self._timeout = SIGN_TIMEOUT_WITH_TRANSCRIPT if has_transcript else SIGN_TIMEOUT
        self.ignored: str | None = None  # a sentence about a refused call that ran, until a later one is obeyed
        self._ignored_at = 0.0  # when that call was refused
        self._refusals: list[_Refusal] = []
        self._denied_at: dict[str, float] = {}  # by the key of a call that the owner denied
        # Some engines' calls share keys, so a result or a record goes first to a call that was let through.
        self._awaiting_result: Counter[str] = Counter()
        self._awaiting_record: Counter[str] = Counter()

    @property
    def is_waiting(self) -> bool:
        return bool(self._refusals) and not self._refusals[-1].noted

    @property
    def waiting_since(self) -> float | None:
        """The time of the oldest refusal that the engine may have yet to act on."""
        return next((refusal.at for refusal in self._refusals if not refusal.noted), None)

    def on_allowed(self, call: Call) -> None:
        self._denied_at.pop(call.key, None)
        for awaiting in (self._awaiting_result, self._awaiting_record):
            awaiting[call.key] += 1
            if len(awaiting) > _REMEMBERED:
                del awaiting[next(iter(awaiting))]

    def on_refused(self, call: Call | None, reason: str, now: float, in_time: bool) -> None:
        self._refusals.append(_Refusal(call, reason, now, in_time))
        del self._refusals[:-_REMEMBERED]

    def on_denied(self, call: Call, now: float) -> None:
        """A dialog that has gone, or never came, does not prove that its tool is not running."""
        self._denied_at[call.key] = now
        if len(self._denied_at) > _REMEMBERED:
            del self._denied_at[next(iter(self._denied_at))]

    def on_hook(self, hook: Hook) -> None:
        if hook.call and hook.event is Event.AFTER_TOOL and hook.call.key in self._denied_at:
            self._note_ignored(hook.call, "you had denied it", self._denied_at.pop(hook.call.key))
        if hook.call and hook.event in (Event.AFTER_TOOL, Event.TOOL_FAILED):
            refusal = self._refusal_of(hook.call, self._awaiting_result)
            if refusal and hook.event is Event.AFTER_TOOL:
                self._on_ran(refusal, hook.call)
        elif hook.event is Event.TURN_END and not hook.subagent:
            for refusal in self._refusals:
                self._on_obeyed(refusal)
        elif hook.event is Event.PROMPT and not hook.subagent:
            self.close()

    def on_record(self, record: Record) -> None:
        if not isinstance(record, ToolRan | ToolFailed):
            return
        refusal = self._refusal_of(record.call, self._awaiting_record)
        # A record that quotes the refusal is of a call that did not run, whatever else it seems to say.
        if refusal and isinstance(record, ToolRan) and not refusal.quoted:
            self._on_ran(refusal, record.call)

    def on_line(self, line: bytes) -> None:
        """A line of the transcript that is not a mere log of replies."""
        for refusal in self._refusals:
            if refusal.quoted:
                continue
            start = json.dumps(refusal.reason[:_QUOTED], ensure_ascii=False)[1:-1].encode(errors="replace")
            # With a quotation mark before it, it is still inside the reply's own JSON, which the engine did not parse.
            if line.count(start) > line.count(b'\\"' + start):
                refusal.quoted = True
                self._on_obeyed(refusal)
                self._note_once(refusal, refusal.reason)
                return

    def step(self, now: float) -> None:
        for refusal in self._refusals if self.is_waiting else ():
            if now - refusal.at >= self._timeout:
                self._note_unknown(refusal)

    def close(self) -> None:
        """The turn or the run is over, so nothing more will be learnt."""
        for refusal in self._refusals:
            self._note_unknown(refusal)
        self._refusals.clear()

    def _refusal_of(self, call: Call, awaiting: Counter[str]) -> _Refusal | None:
        if call.key in awaiting:
            awaiting[call.key] -= 1
            if not awaiting[call.key]:
                del awaiting[call.key]
            return None
        return next((one for one in reversed(self._refusals) if one.call and _is_same(one.call, call)), None)

    def _on_obeyed(self, refusal: _Refusal) -> None:
        if refusal.in_time and refusal.at > self._ignored_at:
            self.ignored = None

    def _on_ran(self, refusal: _Refusal, call: Call) -> None:
        self._refusals.remove(refusal)
        why = "inview's refusal came too late" if not refusal.in_time else "inview had refused it"
        self._note_ignored(refusal.call or call, why, refusal.at)

    def _note_ignored(self, call: Call, why: str, refused_at: float) -> None:
        self._ignored_at = refused_at
        self.ignored = f"This call ran, although {why}: {self._describe(call)}."
        self._note("reply_ignored", self.ignored)

    def _note_unknown(self, refusal: _Refusal) -> None:
        sent = "The engine was sent this" if refusal.in_time else "This came too late for the engine"
        self._note_once(refusal, f"{sent}, and nothing shows whether the call ran: {refusal.reason}")

    def _note_once(self, refusal: _Refusal, text: str) -> None:
        if not refusal.noted:
            refusal.noted = True
            self._note("refusal", text)


def _is_same(refused: Call, call: Call) -> bool:
    """A key that is only the tool's name tells too little."""
    return refused.key == call.key and (call.key != call.name or call.input in (None, refused.input))
