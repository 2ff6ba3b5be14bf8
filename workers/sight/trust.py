"""Which kinds of transcript record can be relied on in this run. Pure.

A kind is unproven until one of its records has matched a hook. It is lost when hooks show work that should have left
such a record and none comes, and it is proven again by the next one that matches.
"""

from collections import Counter
from typing import Literal

RecordKind = Literal["prompt", "response", "tool", "usage", "subagent"]

RECORD_TIMEOUT = 5.0  # An engine has written a turn's records this long after the turn's end.
# One response can make many calls, and be recorded after them all. So in mid-turn only a long run of tools tells.
MANY_TOOLS, MID_TURN_TIMEOUT = 25, 60.0


class WitnessTrust:
    def __init__(self, allowed_lapses: int = 0) -> None:
        """`allowed_lapses` is how many turns in a row may go unrecorded, for a bridge that only guesses at turns."""
        self._allowed_lapses = allowed_lapses
        self._proven: set[RecordKind] = set()
        self._lost: set[RecordKind] = set()
        self._owed: dict[RecordKind, int] = {}  # what this turn has yet to record, with the tools that ran meanwhile
        self._due_at: dict[RecordKind, float] = {}
        self._lapses: Counter[RecordKind] = Counter()
        self._subagent_tools = 0  # in this turn, since the last one that had a record

    @property
    def proven(self) -> frozenset[RecordKind]:
        return frozenset(self._proven)

    @property
    def lost(self) -> frozenset[RecordKind]:
        return frozenset(self._lost)

    @property
    def is_waiting(self) -> bool:
        return bool(self._due_at)

    def expect(self, *kinds: RecordKind) -> None:
        """The turn that is under way must leave a record of each of these."""
        for kind in kinds:
            self._owed.setdefault(kind, 0)

    def release(self, kind: RecordKind) -> None:
        self._owed.pop(kind, None)

    def on_record(self, kind: RecordKind, proves: bool = True) -> None:
        """A record that needs no hook shows that its kind is still written, but proves nothing."""
        self._owed.pop(kind, None)
        self._due_at.pop(kind, None)
        del self._lapses[kind]
        if kind == "subagent":
            self._subagent_tools = 0
        if proves:
            self._proven.add(kind)
            self._lost.discard(kind)

    def on_tool_finished(self, now: float) -> None:
        for kind in self._owed:
            self._owed[kind] += 1
            if self._owed[kind] == MANY_TOOLS:
                self._due_at.setdefault(kind, now + MID_TURN_TIMEOUT)

    def on_subagent_tool_finished(self, now: float) -> None:
        """Engines run small helpers of their own that leave no record, so only a long run of tools tells."""
        self._subagent_tools += 1
        if self._subagent_tools == MANY_TOOLS:
            self._due_at.setdefault("subagent", now + MID_TURN_TIMEOUT)

    def on_long_tool(self, now: float) -> None:
        """Some engines record a response only when its last tool has ended."""
        self._due_at = {kind: max(due_at, now + RECORD_TIMEOUT) for kind, due_at in self._due_at.items()}

    def on_turn_answered(self, now: float) -> None:
        self._subagent_tools = 0
        for kind in self._owed:
            self._lapses[kind] += 1
            if self._lapses[kind] > self._allowed_lapses:
                self._due_at[kind] = min(self._due_at.get(kind, now + RECORD_TIMEOUT), now + RECORD_TIMEOUT)
        self._owed.clear()

    def on_turn_cut_short(self) -> None:
        """After Esc or an API error, any record may be missing."""
        self._owed.clear()
        self._due_at.clear()

    def step(self, now: float) -> None:
        overdue: list[RecordKind] = [kind for kind, due_at in self._due_at.items() if now >= due_at]
        for kind in overdue:
            del self._due_at[kind]
            self._lost.add(kind)
            self._proven.discard(kind)
