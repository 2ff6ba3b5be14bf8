"""One run's evidence, on which the watchdog's verdict rests: the timers, what excuses silence, and missed hooks.

It does no I/O. `now` is the worker's listening time. A hook's and a record's `at` only put the two in order.
"""

import math

from ...config.team import Agent
from ...supervisor.bus.messages import Evidence
from ..engines.facts import (
    ApiError,
    Event,
    Hook,
    OwnerCommand,
    Prompted,
    Record,
    Responded,
    ScreenState,
    Spent,
    ToolRan,
    TurnEnded,
)
from .hook_gaps import HookGaps
from .matching import HookMatcher
from .trust import RECORD_TIMEOUT, WitnessTrust

ANNOUNCED_EXCUSE = 15 * 60  # Work that only a hook or the screen has announced excuses silence for this long.
LONGEST_EXCUSE = 60 * 60  # Nothing excuses it for longer.
# An open turn excuses nothing once this much has happened in it, with no hook, that inview has not proved it can read.
MOST_UNREAD_SECONDS, MOST_UNHOOKED_RESPONSES = 12, 3
WAKE_HOOK_TIMEOUT = 10.0  # The owner's own prompt hooks may run first.
_TYPED_WITHIN = 10.0  # A prompt hook this soon after Enter is for what was typed.
_DRAWN_WITHIN = 2.0  # An engine has drawn something this shortly before it records work.
_PROXY_LAPSES = 2  # A proxy can take a request on the side for a turn.


class EvidenceTracker:
    def __init__(self, agent: Agent) -> None:
        self._agent = agent
        exact = not agent.bridge_traits.proxied
        self.trust = WitnessTrust(0 if exact else _PROXY_LAPSES)
        self.gaps = HookGaps()
        self._matcher = HookMatcher(self.trust, exact)
        self._bridge_error: str | None = None
        self._ignored: str | None = None
        self._witness_readable = False
        self._hooks = self._tool_hooks = 0
        # The check-in rule
        self._check_in_due = False
        self._waited = 0.0
        # The silence rule
        self._unheard = 0.0
        self._heard_at = self._counted_to = self._output_at = 0.0
        self._owes_an_answer = False
        self._screen = ScreenState()
        self._entered_at = self._active_at = -math.inf
        self._entered = self._status_proven = self.turn_witnessed = self._in_background = False
        self._announced_at: float | None = None  # when a hook last said that work goes on without hooks
        self._command_at: float | None = None  # when the owner's own command began
        self._request_at: float | None = None  # since when the proxy has been waiting for the model
        self._unread_seconds: set[int] = set()
        self._unhooked_responses: set[str] = set()
        # A wake line that no hook has answered
        self._woken_at: float | None = None
        self._prompt_is_awaited = False
        self._wake_set_it_working = False
        self._prompt_hook_took: float | None = None  # the last one; None if the next may be a conversation's first

    def on_config(self, agent: Agent) -> None:
        self._agent = agent

    def on_started(self) -> None:
        self._check_in_due |= self._agent.checks_in == "start"

    def on_bridge_error(self, error: str) -> None:
        """The first is kept, since any later one is likely to follow from it."""
        self._bridge_error = self._bridge_error or error

    def on_replies(self, ignored: str | None) -> None:
        """`ignored` says which reply the engine did not obey, or is None if there is none."""
        self._ignored = ignored

    def on_transcript(self, readable: bool) -> None:
        self._witness_readable = readable

    def on_proxy_requests(self, any_open: bool) -> None:
        if not any_open:
            self._request_at = None
        elif self._request_at is None:
            self._request_at = self._counted_to

    def on_proxy_match(self) -> None:
        """A record has matched a request that went through the proxy."""
        self.trust.on_record("response")

    def on_hook(self, hook: Hook, now: float, at: float) -> None:
        self._hooks += 1
        self._tool_hooks += hook.event is Event.BEFORE_TOOL
        if hook.event is Event.START:
            self._prompt_hook_took = None
        elif hook.event is Event.PROMPT:
            self._prompt_hook_took = now - self._entered_at if self._prompt_is_awaited else 0
        self._prompt_is_awaited &= hook.event is not Event.PROMPT
        self._owes_an_answer, self._woken_at = False, None
        self._unheard, self._heard_at, self._counted_to = 0, now, now
        self._unread_seconds.clear()
        self._unhooked_responses.clear()
        self._matcher.on_hook(hook, now, at, self._agent.watch.confirm, now - self._entered_at < _TYPED_WITHIN)
        self.gaps.on_hook(hook)
        if hook.event is not Event.OTHER:
            self._in_background = hook.background or hook.subagent
        work_goes_on = self._matcher.open_tools or hook.background or hook.subagent or hook.event is Event.COMPACTING
        self._announced_at = now if work_goes_on else None

    def on_refused(self, key: str) -> None:
        self._matcher.on_refused(key)
        if not self._matcher.open_tools:
            self._announced_at = None

    def on_record(self, record: Record, now: float) -> bool:
        """Returns whether this is a tool that ran unseen."""
        is_own = self._may_be_working(now)
        ran_unseen = self._matcher.on_record(record, now, may_accuse=is_own)
        self.gaps.on_record(record)
        match record:
            case Prompted(turn=turn) | Responded(turn=turn) if is_own:
                self.turn_witnessed = self._entered = self._wake_set_it_working = True
                self._check_in_due |= turn is not None
            case ToolRan() if is_own:
                self.turn_witnessed = True
            case Spent(id=key) if len(self._unhooked_responses) <= MOST_UNHOOKED_RESPONSES:
                self._unhooked_responses.add(key)
            case ApiError():
                self._unread_seconds.clear()
            case TurnEnded():
                self.turn_witnessed = False
            case OwnerCommand(running=running):
                self._command_at = now if running else None
        return ran_unseen

    def on_repeated_usage(self) -> None:
        self._matcher.on_repeated_usage()

    def _may_be_working(self, now: float) -> bool:
        """While its own terminal is idle and still, new records are those of another process in the conversation."""
        return self._screen.state != "idle" or self._in_background or now - self._active_at < _DRAWN_WITHIN

    def on_unread_line(self, now: float) -> None:
        """The transcript has grown by a line in which inview found nothing."""
        if len(self._unread_seconds) <= MOST_UNREAD_SECONDS:
            self._unread_seconds.add(int(now))

    def on_idle(self, now: float) -> None:
        """The screen has shown for some time that no turn is open, whatever hooks and records have said."""
        self.turn_witnessed = False
        self._matcher.on_idle()
        self.gaps.on_idle()
        if self._woken_at is not None and self._wake_set_it_working and now - self._active_at >= _DRAWN_WITHIN:
            self._miss_wake_hook(now)

    def on_enter(self, now: float, prompt: bool = False) -> None:
        """Enter was pressed. `prompt` means that it is known to have sent a prompt to the model."""
        self._entered_at = self._active_at = now
        self._prompt_is_awaited = True
        self._entered |= prompt or self._screen.state != "blocked"  # At a dialog it only answers the dialog.
        self._check_in_due |= prompt

    def on_owner_keys(self) -> None:
        self._woken_at = None  # Esc may have stopped the turn before its hook.
        self._prompt_hook_took = None  # The keys may start a new conversation.

    def on_wake_line(self, now: float, reads_screen: bool) -> None:
        self.on_enter(now, prompt=not reads_screen)
        if self._screen.state in ("idle", None):  # The owner can force the line into a turn or a dialog.
            self.gaps.on_wake_line()
            self._woken_at, self._wake_set_it_working = now, False
        if not reads_screen:  # The screen may tell nothing, so until a hook comes even quiet counts as silence.
            self._owes_an_answer, self._counted_to = bool(self._hooks), now

    def _follow_wake_line(self, state: str | None, was: str | None, now: float) -> None:
        if self._woken_at is None:
            return
        if state == "working":
            self._wake_set_it_working = self._check_in_due = True
            # A conversation's first prompt hook can wait for the engine's servers to start.
            usual = self._prompt_hook_took
            timeout = self._agent.watch.grace if usual is None else min(WAKE_HOOK_TIMEOUT + usual, ANNOUNCED_EXCUSE)
            if self._hooks and now - self._woken_at >= timeout:
                self._miss_wake_hook(now)
        elif state == "idle" and was == "working":
            self._miss_wake_hook(now)
        elif not self._wake_set_it_working and now - self._woken_at >= WAKE_HOOK_TIMEOUT:
            self._woken_at = None

    def _miss_wake_hook(self, now: float) -> None:
        self._woken_at = None
        if not self._matcher.misses:  # Otherwise it is the same miss as the one that the transcript has shown.
            self._matcher.on_miss(now)

    def on_screen(self, screen: ScreenState, now: float, passed: float) -> None:
        if screen.owner_command != self._screen.owner_command:
            self._command_at = now if screen.owner_command else None
        self._follow_wake_line(screen.state, self._screen.state, now)
        if self._screen.state != "idle":
            self._active_at = now
        if screen.state == "idle":
            self._matcher.on_engine_at_rest(now)
        if self._screen.state == "blocked":  # However long the owner takes, the work that follows keeps its excuses.
            self._heard_at = min(self._heard_at + passed, now)
            if self._announced_at is not None:
                self._announced_at = min(self._announced_at + passed, now)
        self._screen = screen
        self._status_proven |= screen.state == "working"
        if self.tool_is_open and now - self._heard_at >= RECORD_TIMEOUT:
            self.trust.on_long_tool(now)
        self.trust.step(now)
        watch = self._agent.watch
        if self.awaits_check_in and not self._request_excuses(now):
            at_dialog = screen.state == "blocked" and self._waited < watch.grace
            self._waited = 0 if at_dialog else self._waited + passed
        if self._owes_an_answer:
            self._unheard += now - self._counted_to
            self._counted_to = now
        elif now - self._output_at >= watch.silence > self._unheard:
            self._unheard = 0  # A whole `silence` without output starts the count again.

    def on_output(self, now: float) -> None:
        """The engine printed of its own accord. Each second with output adds to the silence, unless it is excused."""
        if not self._excused(now):
            self._unheard += min(now - self._counted_to, 1)
        self._counted_to = self._output_at = self._active_at = now

    # What excuses silence

    def _excused(self, now: float) -> bool:
        state = self._screen.state
        if state == "blocked" or self.awaits_check_in:
            return True  # The dialog rule or the check-in rule applies instead.
        if self.has_misses:
            return False
        if state == "idle" and self._idle_is_believed(now):
            return True
        if now - self._heard_at < LONGEST_EXCUSE:
            not_yet_prompted = not (self._hooks or self._entered) and state != "working"
            if not_yet_prompted or self._open_turn_is_believed():
                return True
        return self._request_excuses(now) or any(
            since is not None and now - since < ANNOUNCED_EXCUSE for since in (self._announced_at, self._command_at)
        )

    def _request_excuses(self, now: float) -> bool:
        return self._request_at is not None and now - max(self._request_at, self._heard_at) < LONGEST_EXCUSE

    def _idle_is_believed(self, now: float) -> bool:
        if self._witness_is_trusted or not self._entered:
            return True
        # With no transcript to bear it out, a line that was entered and got no hook may have started work.
        return self._status_proven and (self._entered_at <= self._heard_at or now - self._entered_at < LONGEST_EXCUSE)

    def _open_turn_is_believed(self) -> bool:
        """Nothing unmatched in the turn means little until inview has shown that it would recognise the work."""
        proven = self.trust.proven
        return (
            self.turn_witnessed
            and self._witness_is_trusted
            and ("response" in proven or len(self._unread_seconds) <= MOST_UNREAD_SECONDS)
            and ("tool" in proven or len(self._unhooked_responses) <= MOST_UNHOOKED_RESPONSES)
        )

    @property
    def _witness_is_trusted(self) -> bool:
        return self._witness_readable and self.witness_proven and not self.trust.lost & {"response", "tool"}

    # Conclusions

    @property
    def witness_proven(self) -> bool:
        """Some record has matched a hook in this run."""
        return bool(self.trust.proven - {"usage"})

    def summary(self, now: float) -> Evidence:
        misses = self._matcher.misses
        first = misses[0].at if misses else None
        again = next((miss.at for miss in misses if miss.at - (first or 0) >= self._agent.watch.confirm), None)
        return Evidence(
            hooks=self._hooks,
            tool_hooks=self._tool_hooks,
            waited=self._waited,
            unheard=self._unheard,
            missed=None if first is None else now - first,
            missed_again=None if again is None else now - again,
            others_arrive=self._matcher.others_arrive,
            bridge_error=self._bridge_error,
            ignored=self._ignored,
            turns_without_end_hook=self.gaps.turns_without_end_hook,
        )

    def threshold_fraction(self, now: float) -> float:
        """How far the nearest rule has gone towards its threshold. At 1 or more, the agent is out of sight."""
        if self._ignored:
            return 1
        watch, misses = self._agent.watch, self._matcher.misses
        check_in = 0 if self._hooks else 1 if self._bridge_error else self._waited / watch.grace
        missed = (now - misses[0].at) / watch.confirm if misses else 0
        return max(check_in, missed, self._unheard / watch.allowed_silence(self._hooks > 0))

    @property
    def tool_is_open(self) -> bool:
        return bool(self._matcher.open_tools)

    @property
    def has_misses(self) -> bool:
        return bool(self._matcher.misses)

    @property
    def awaits_check_in(self) -> bool:
        return self._check_in_due and not self._hooks

    @property
    def is_counting(self) -> bool:
        """A rule's time is running, whether or not the engine draws."""
        awaits_hook = self.awaits_check_in or self._owes_an_answer or self._woken_at is not None
        return awaits_hook or self.has_misses or self.trust.is_waiting
