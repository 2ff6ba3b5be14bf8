"""Matches the work that was witnessed against the hooks that came, and keeps the work whose hook is missing. Pure.

`now` is the worker's listening time. A hook's and a record's `at` only put the two in order.

Until a kind of record has matched a hook, its ids may mean something other than the hooks' do. So it accuses only
when there is no hook at all that it could belong to. A kind that has been lost accuses nobody.
"""

import math
from collections import Counter, deque
from typing import NamedTuple

from ..engines.facts import Call, Event, Hook, Prompted, Record, Responded, Spent, ToolFailed, ToolRan, TurnEnded
from .trust import MANY_TOOLS, WitnessTrust

_REMEMBERED = 2000
_CUTS_TURN_SHORT = (Event.TURN_FAILED, Event.INTERRUPTED)
_COMMAND_MARKS = ("/", "!")  # What is typed with these is recorded as a command, and not as a prompt.


class Miss(NamedTuple):
    """Work that was witnessed, and whose hook has not come."""

    at: float
    tool: str | None  # the call's key; None for a model response


class HookMatcher:
    def __init__(self, trust: WitnessTrust, exact: bool) -> None:
        """`exact` is false for a proxy, whose hooks are made up from requests and carry none of the engine's ids."""
        self._trust, self._exact = trust, exact
        self.misses: list[Miss] = []
        self.others_arrive = False  # Only pre-tool hooks are missing.
        self._tool_miss_forgiven = False
        self._hook_at = self._tool_hook_at = -math.inf
        # Turns
        self._hook_turns: dict[str, None] = {}
        self._prompted_turn: str | None = None
        self._responded_turn: str | None = None
        self._in_hooked_turn = self._turn_ids_differ = self._compacting = False
        self._end_needs_hook = False  # A response needed no hook of its own, and none has come since.
        self._ended_unhooked = False  # Its turn has ended since.
        self._responded = self._spent = False  # in the transcript's current turn
        # Tools
        self.open_tools: dict[str, Call] = {}
        self._awaiting_record: Counter[str] = Counter()
        self._awaiting_result: Counter[str] = Counter()
        self._subagent_calls: deque[str] = deque(maxlen=MANY_TOOLS)
        self._unpaired: list[Call] = []  # this turn's calls that were let through, and have no record yet
        self._results_match: set[Event] = set()  # These have carried the key of a pre-tool hook.
        self._records_match: set[str] = set()  # So have the records of these tools.

    # Hooks

    def on_hook(self, hook: Hook, now: float, at: float, confirm: float, typed: bool) -> None:
        """`typed` means that Enter has just been pressed."""
        self._hook_at = at
        self._end_needs_hook = self._ended_unhooked = False
        if hook.event is Event.BEFORE_TOOL:
            self._on_before_tool(hook.call, at)
            if hook.subagent and hook.call:
                self._subagent_calls.append(hook.call.key)
        else:
            self._reconsider_misses(now, confirm)
            if hook.call and hook.event in (Event.AFTER_TOOL, Event.TOOL_FAILED):
                self._on_result(hook, self._key_of(hook.call, hook.event), now)
        if not hook.subagent:
            self._follow_turn(hook, now, typed)
        if hook.turn:
            self._hook_turns[hook.turn] = None
            if hook.turn == self._prompted_turn:
                self._trust.on_record("prompt")
            if hook.turn == self._responded_turn:
                self._trust.on_record("response")
                self._responded_turn = None
        for items in (self._hook_turns, self._awaiting_record, self._awaiting_result):
            while len(items) > _REMEMBERED:
                del items[next(iter(items))]
        del self._unpaired[:-_REMEMBERED]

    def _follow_turn(self, hook: Hook, now: float, typed: bool) -> None:
        if hook.event is not Event.OTHER:
            self._compacting = hook.event is Event.COMPACTING or (self._compacting and hook.event is Event.START)
        if hook.event is Event.PROMPT:
            self._in_hooked_turn = True
            self._unpaired.clear()
            self._trust.release("prompt")  # One of the owner's hooks may have blocked the last one.
            is_late = hook.turn is not None and hook.turn == self._responded_turn  # Its records have come already.
            if not is_late:
                self._trust.expect("response", "usage")
            if self._exact and typed and not hook.prompt.lstrip().startswith(_COMMAND_MARKS):
                self._trust.expect("prompt")
        elif hook.event is Event.TURN_END:
            self._in_hooked_turn = False
            self._trust.on_turn_answered(now)
        elif hook.event in _CUTS_TURN_SHORT:
            self._in_hooked_turn = False
            self._trust.on_turn_cut_short()
        else:
            return
        self.open_tools.clear()

    def _on_before_tool(self, call: Call | None, at: float) -> None:
        self._tool_hook_at = at
        if call:
            has_own_id = call.key != call.name and not call.key.startswith(f"{call.name}:")
            if not (has_own_id and any(miss.tool == call.key for miss in self.misses)):  # Else its record came first.
                self._awaiting_record[call.key] += 1
                self._unpaired.append(call)
            self._awaiting_result[call.key] += 1
            self.open_tools[call.key] = call
        self.misses.clear()
        self.others_arrive = self._tool_miss_forgiven = False

    def on_refused(self, key: str) -> None:
        self.open_tools.pop(key, None)
        _remove(self._unpaired, key)

    def _key_of(self, call: Call, event: Event) -> str:
        """The key of the pre-tool hook that a result belongs to, as far as that can be told."""
        if call.key in self._awaiting_result:
            self._results_match.add(event)
            return call.key
        keys_match = event in self._results_match
        if call.input is not None and keys_match:
            return call.key
        alike = [key for key, before in self.open_tools.items() if before.name == call.name]
        return next(iter(alike or (() if keys_match else self.open_tools)), call.key)

    def _on_result(self, hook: Hook, key: str, now: float) -> None:
        self.open_tools.pop(key, None)
        ran = hook.event is Event.AFTER_TOOL
        if not _take_one(self._awaiting_result, key) and ran:
            if all(miss.tool != key for miss in self.misses):
                self.on_miss(now, key)
                self._awaiting_record[key] += 1  # Its record is the same miss, not another.
            self.others_arrive = True
        elif not hook.recorded:
            _remove(self._unpaired, key)
        elif ran and self._exact and not hook.subagent and key in self._awaiting_record:
            self._trust.expect("tool")
        if not hook.subagent:
            self._trust.on_tool_finished(now)
        elif ran and hook.recorded and self._in_hooked_turn and key in self._awaiting_record:
            self._trust.on_subagent_tool_finished(now)

    def _reconsider_misses(self, now: float, confirm: float) -> None:
        """Some other hook has come. Was everything dead, and is now back, or is it tool hooks alone that are dead?"""
        tools = [miss for miss in self.misses if miss.tool]
        if tools and not self.others_arrive and len(tools) == len(self.misses):
            # One old tool with no hook may be a past outage. A recent or a second one means that tool hooks are dead.
            self.others_arrive = self._tool_miss_forgiven or now - tools[-1].at < confirm
            self._tool_miss_forgiven = True
        self.misses = tools if self.others_arrive else []

    def on_miss(self, now: float, tool: str | None = None) -> None:
        self.misses.append(Miss(now, tool))
        del self.misses[_REMEMBERED:]

    def on_engine_at_rest(self, now: float) -> None:
        """An engine is busy until its end-of-turn hooks have run, however slow the owner's own are."""
        if self._ended_unhooked:
            self._ended_unhooked = False
            self.on_miss(now)

    def on_idle(self) -> None:
        self._in_hooked_turn = False
        self.open_tools.clear()

    # Records

    def on_record(self, record: Record, now: float, may_accuse: bool) -> bool:
        """Returns whether this is a tool that ran unseen."""
        match record:
            case Prompted(turn=turn):
                self._prompted_turn = turn
                if turn in self._hook_turns:
                    self._trust.on_record("prompt")
            case Responded():
                self._on_response(record, now, may_accuse)
            case Spent():
                self._spent = True
                self._trust.on_record("usage")
            case ToolFailed(call=call):
                self._match_tool(call)
            case ToolRan():
                return self._on_tool_ran(record, now, may_accuse)
            case TurnEnded(outcome=outcome):
                self._on_turn_ended(outcome == "done", now)
        return False

    def on_repeated_usage(self) -> None:
        """A fork copies earlier turns with their usage, which is rightly not counted again."""
        self._spent = True

    def _on_response(self, record: Responded, now: float, may_accuse: bool) -> None:
        trust, turn = self._trust, record.turn
        self._responded = True
        unheard = may_accuse and record.at > self._hook_at and "response" not in trust.lost
        if turn is None:
            trust.on_record("response", proves=False)
            self._end_needs_hook |= unheard and self._exact and not self._compacting
        elif turn in self._hook_turns:
            trust.on_record("response")
        else:
            self._responded_turn = turn
            self._turn_ids_differ |= self._in_hooked_turn and "response" not in trust.proven
            if unheard and ("response" in trust.proven or not self._turn_ids_differ):
                self.on_miss(now)

    def _on_turn_ended(self, answered: bool, now: float) -> None:
        if not answered:
            self._trust.on_turn_cut_short()
        self._ended_unhooked |= answered and self._end_needs_hook
        if answered and self._responded and not (self._spent or self._in_hooked_turn):
            self._trust.expect("usage")  # A cap must hold while hooks are dead too.
            self._trust.on_turn_answered(now)
        self._end_needs_hook = self._responded = self._spent = False

    def _match_tool(self, call: Call) -> bool:
        if not _take_one(self._awaiting_record, call.key):
            return False
        _remove(self._unpaired, call.key)
        self._records_match.add(call.name)
        self._trust.on_record("tool")
        if call.key in self._subagent_calls:
            self._trust.on_record("subagent")
        return True

    def _on_tool_ran(self, record: ToolRan, now: float, may_accuse: bool) -> bool:
        if self._match_tool(record.call) or not may_accuse or "tool" in self._trust.lost:
            return False
        if self._exact and (call := self._may_belong_to(record.call.name)):
            _remove(self._unpaired, call.key)
            return False
        if record.at > self._tool_hook_at:
            self.on_miss(now, record.call.key)
            self.others_arrive |= record.at <= self._hook_at
        return True

    def _may_belong_to(self, tool: str) -> Call | None:
        """A call that an unmatched record may be of. Each tool may have ids of its own, so each needs proof."""
        if "tool" not in self._trust.proven:
            return next(iter(self._unpaired), None)
        return None if tool in self._records_match else next((one for one in self._unpaired if one.name == tool), None)


def _take_one(counter: Counter[str], key: str) -> bool:
    if key not in counter:
        return False
    counter[key] -= 1
    if not counter[key]:
        del counter[key]
    return True


def _remove(calls: list[Call], key: str) -> None:
    if (place := next((place for place, call in enumerate(calls) if call.key == key), None)) is not None:
        del calls[place]
