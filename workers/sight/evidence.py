"""Matches the hooks that came against the work that was witnessed. The watchdog's verdict rests on the result.

It does no I/O. `now` is the worker's listening time, and `wall` or a record's `at` is the time since the epoch.
"""

from collections import Counter
from typing import NamedTuple

from ...config.team import Agent
from ...supervisor.bus.messages import Evidence
from ..engines.facts import (
    Call,
    Event,
    Hook,
    OwnerCommand,
    Prompted,
    Record,
    Responded,
    ScreenState,
    ToolRan,
    TurnEnded,
)

LONGEST_EXCUSE = 15 * 60  # Work that only a hook or the screen has announced excuses silence for this long.
_REMEMBERED = 2000
_ENDS_TURN = (Event.PROMPT, Event.TURN_END, Event.TURN_FAILED, Event.INTERRUPTED)


class Miss(NamedTuple):
    """Work that was witnessed, and whose hook has not come."""

    at: float
    tool: str | None  # the call's key; None for a model response


def _trim(items: dict) -> None:
    while len(items) > _REMEMBERED:
        del items[next(iter(items))]


class EvidenceTracker:
    def __init__(self, agent: Agent) -> None:
        self._agent = agent
        self._bridge_error: str | None = None
        self._request_open = False  # The proxy is waiting for the model.
        self._witness_readable = False
        self.witness_proven = False  # A record has matched a hook in this run.
        self._hooks = self._tool_hooks = 0
        self._hook_wall = self._tool_hook_wall = 0.0
        # The check-in rule
        self._check_in_due = False
        self._waited = 0.0
        # The silence rule
        self._unheard = 0.0
        self._counted_to = self._output_at = 0.0
        self._owes_an_answer = False
        self._screen = ScreenState()
        self._entered = self._status_proven = self.turn_witnessed = False
        self._open_tools: set[str] = set()
        self._announced_at: float | None = None  # when a hook last said that work goes on without hooks
        self._command_at: float | None = None  # when the owner's own command began
        # Matching
        self._hook_turns: dict[str, None] = {}
        self._witnessed_turn: str | None = None
        self._awaiting_record: Counter[str] = Counter()
        self._awaiting_result: Counter[str] = Counter()
        self._misses: list[Miss] = []
        self._others_arrive = False
        self._tool_miss_forgiven = False

    def on_config(self, agent: Agent) -> None:
        self._agent = agent

    def on_bridge_error(self, error: str) -> None:
        """The first is kept, since any later one is likely to follow from it."""
        self._bridge_error = self._bridge_error or error

    def on_transcript(self, readable: bool) -> None:
        self._witness_readable = readable

    def on_proxy_requests(self, any_open: bool) -> None:
        self._request_open = any_open

    def on_proxy_match(self) -> None:
        """A record has matched a request that went through the proxy."""
        self.witness_proven = True

    def on_hook(self, hook: Hook, now: float, wall: float) -> None:
        self._hooks += 1
        self._owes_an_answer = False
        self._hook_wall, self._unheard, self._counted_to = wall, 0, now
        if hook.turn:
            self._hook_turns[hook.turn] = None
            self.witness_proven |= hook.turn == self._witnessed_turn
        if hook.event is Event.BEFORE_TOOL:
            self._on_before_tool(hook, wall)
        else:
            self._reconsider_misses(now)
            if hook.call and hook.event in (Event.AFTER_TOOL, Event.TOOL_FAILED):
                self._on_result(self._key_of(hook.call), hook.event is Event.AFTER_TOOL, now)
        if hook.event in _ENDS_TURN and not hook.subagent:
            self._open_tools.clear()
        work_goes_on = self._open_tools or hook.background or hook.subagent or hook.event is Event.COMPACTING
        self._announced_at = now if work_goes_on else None
        for items in (self._hook_turns, self._awaiting_record, self._awaiting_result):
            _trim(items)

    def _on_before_tool(self, hook: Hook, wall: float) -> None:
        self._tool_hooks += 1
        self._tool_hook_wall = wall
        if hook.call:
            self._awaiting_record[hook.call.key] += 1
            self._awaiting_result[hook.call.key] += 1
            self._open_tools.add(hook.call.key)
        self._misses.clear()
        self._others_arrive = self._tool_miss_forgiven = False

    def _key_of(self, call: Call) -> str:
        """A result that gives only the tool's name belongs to an open call of that tool."""
        if call.input is not None or call.key in self._awaiting_result:
            return call.key
        return next((key for key in self._awaiting_result if key.startswith(f"{call.name}:")), call.key)

    def _on_result(self, key: str, needs_check: bool, now: float) -> None:
        self._open_tools.discard(key)
        if not _take_one(self._awaiting_result, key) and needs_check:
            if all(miss.tool != key for miss in self._misses):
                self._miss(Miss(now, key))
                self._awaiting_record[key] += 1  # Its record is the same miss, not another.
            self._others_arrive = True

    def _reconsider_misses(self, now: float) -> None:
        """Some other hook has come. Was everything dead, and is now back, or is it tool hooks alone that are dead?"""
        tools = [miss for miss in self._misses if miss.tool]
        if tools and not self._others_arrive and len(tools) == len(self._misses):
            # One old tool with no hook may be a past outage. A recent or a second one means that tool hooks are dead.
            self._others_arrive = self._tool_miss_forgiven or now - tools[-1].at < self._agent.watch.confirm
            self._tool_miss_forgiven = True
        self._misses = tools if self._others_arrive else []

    def _miss(self, miss: Miss) -> None:
        self._misses.append(miss)
        del self._misses[_REMEMBERED:]

    def on_refused(self, key: str) -> None:
        self._open_tools.discard(key)
        if not self._open_tools:
            self._announced_at = None

    def on_record(self, record: Record, now: float) -> bool:
        """Returns whether this is a tool that ran unseen."""
        match record:
            case Prompted(turn=turn) | Responded(turn=turn):
                self.turn_witnessed = self._entered = True
                self._check_in_due |= turn is not None
                self._witnessed_turn = turn
                if turn in self._hook_turns:
                    self.witness_proven = True
                elif isinstance(record, Responded) and turn and record.at > self._hook_wall:
                    self._miss(Miss(now, None))
            case ToolRan(call=call):
                self.turn_witnessed = True
                if _take_one(self._awaiting_record, call.key):
                    self.witness_proven = True
                    return False
                if record.at > self._tool_hook_wall:
                    self._miss(Miss(now, call.key))
                    self._others_arrive |= record.at <= self._hook_wall
                return True
            case TurnEnded():
                self.turn_witnessed = False
            case OwnerCommand(running=running):
                self._command_at = now if running else None
        return False

    def on_idle(self) -> None:
        """The screen has shown for some time that no turn is open, whatever hooks and records have said."""
        self.turn_witnessed = False
        self._open_tools.clear()

    def on_enter(self, prompt: bool) -> None:
        """Enter was pressed. `prompt` means that it is known to have sent a prompt to the model."""
        self._entered |= prompt or self._screen.state != "blocked"  # At a dialog it only answers the dialog.
        self._check_in_due |= prompt

    def on_blind_wake(self, now: float) -> None:
        """A line went to an engine whose screen tells nothing. Until a hook comes, even quiet counts as silence."""
        self.on_enter(prompt=True)
        self._owes_an_answer, self._counted_to = bool(self._hooks), now

    def on_screen(self, screen: ScreenState, now: float, passed: float) -> None:
        if screen.owner_command != self._screen.owner_command:
            self._command_at = now if screen.owner_command else None
        self._screen = screen
        self._status_proven |= screen.state == "working"
        watch = self._agent.watch
        if self._check_in_due and not (self._hooks or self._request_open):
            at_dialog = screen.state == "blocked" and self._waited < watch.grace
            self._waited = 0 if at_dialog else self._waited + passed
        if self._owes_an_answer:
            self._unheard += now - self._counted_to
            self._counted_to = now
        elif now - self._output_at >= watch.silence > self._unheard:
            self._unheard = 0  # A whole `silence` without output starts the count again.

    def on_output(self, now: float) -> None:
        """The engine printed of its own accord. Each second with output adds to the silence, unless it is excused."""
        self._check_in_due |= self._agent.checks_in == "start"
        if not self._excused(now):
            self._unheard += min(now - self._counted_to, 1)
        self._counted_to = self._output_at = now

    def _excused(self, now: float) -> bool:
        state = self._screen.state
        if state == "blocked" or self.awaits_check_in:
            return True  # The dialog rule or the check-in rule applies instead.
        if self._misses:
            return False
        if self._request_open:
            return True
        trusted = self._witness_readable and self.witness_proven
        if state == "idle" and (trusted or self._status_proven or not self._entered):
            return True
        if not (self._hooks or self._entered) and state != "working":
            return True
        if trusted and self.turn_witnessed:
            return True
        return any(
            since is not None and now - since < LONGEST_EXCUSE for since in (self._announced_at, self._command_at)
        )

    def summary(self, now: float) -> Evidence:
        first = self._misses[0].at if self._misses else None
        later = (miss.at for miss in self._misses if miss.at - (first or 0) >= self._agent.watch.confirm)
        again = next(later, None)
        return Evidence(
            hooks=self._hooks,
            tool_hooks=self._tool_hooks,
            last_hook_at=self._hook_wall or None,
            waited=self._waited,
            unheard=self._unheard,
            missed=None if first is None else now - first,
            missed_again=None if again is None else now - again,
            others_arrive=self._others_arrive,
            bridge_error=self._bridge_error,
        )

    def threshold_fraction(self, now: float) -> float:
        """How far the nearest rule has gone towards its threshold. At 1 or more, the agent is out of sight."""
        watch = self._agent.watch
        check_in = 0 if self._hooks else 1 if self._bridge_error else self._waited / watch.grace
        missed = (now - self._misses[0].at) / watch.confirm if self._misses else 0
        return max(check_in, missed, self._unheard / watch.allowed_silence(self._hooks > 0))

    @property
    def has_misses(self) -> bool:
        return bool(self._misses)

    @property
    def awaits_check_in(self) -> bool:
        return self._check_in_due and not self._hooks

    @property
    def is_counting(self) -> bool:
        """A rule's time is running, whether or not the engine draws."""
        return self.awaits_check_in or self._owes_an_answer or self.has_misses


def _take_one(counter: Counter[str], key: str) -> bool:
    if key not in counter:
        return False
    counter[key] -= 1
    if not counter[key]:
        del counter[key]
    return True
