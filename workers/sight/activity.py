"""What an agent is doing, from its screen and its hooks together, and whether it is safe to type. Pure."""

import math

from ...config.team import Agent
from ...supervisor.bus.messages import Activity
from ..engines.facts import Event, Hook, ScreenState

SETTLE = 3.0  # An idle screen overrules the hooks after this: Esc can end a turn with no hook.
STILL = 0.2  # Nothing is typed until there has been no output for this long.
STEADY = 1.0  # If something on an idle screen keeps ticking, being idle for this long is enough.
BUSY = 1.5  # Output this recent is shown as work when nothing else tells.
STALLED = 60.0  # With no screen rules, a turn with no output and no tool for this long has ended without its hook.
OWNER_TYPING = 3.0
QUITTING = 30.0  # An engine that the owner has told to quit may take this long over its last hooks.

_OPENS = (Event.PROMPT, Event.BEFORE_TOOL, Event.AFTER_TOOL, Event.TOOL_FAILED)
_CLOSES = (Event.START, Event.TURN_END, Event.TURN_FAILED, Event.INTERRUPTED)


class ActivityTracker:
    def __init__(self, agent: Agent, reads_screen: bool) -> None:
        self._reads_screen = reads_screen
        self._hooked = agent.bridge_traits.replies
        self.screen = ScreenState()
        self._state_since = 0.0
        # This is None until an engine that checks in at its start has done so.
        self.in_turn: bool | None = None if agent.bridge_traits.reports and agent.checks_in == "start" else False
        self._last_event = Event.OTHER
        self._turn_at = self._work_at = 0.0
        self._output_at: float | None = None
        self.key_at = -math.inf
        self._draft = False

    def on_hook(self, hook: Hook, now: float) -> None:
        if hook.event is not Event.OTHER:
            self._last_event = hook.event
        if hook.subagent:
            return
        if hook.event in (Event.PROMPT, Event.BEFORE_TOOL, Event.TURN_END):
            self._work_at = now
        if hook.event in _OPENS:
            self.on_turn_open(now)
        elif hook.event in _CLOSES or self.in_turn is None:
            self.in_turn = False

    def on_turn_open(self, now: float) -> None:
        self.in_turn, self._turn_at = True, now

    def on_screen(self, screen: ScreenState, now: float) -> bool:
        """Returns whether the screen has been idle for long enough to be believed."""
        if screen.state != self.screen.state:
            self._state_since = now
        self.screen = screen
        settled = screen.state == "idle" and now - max(self._state_since, self._turn_at) >= SETTLE
        if self._hooked and not (self._reads_screen or screen.state) and self.in_turn:
            waits = self._last_event in (Event.BEFORE_TOOL, Event.DIALOG, Event.COMPACTING)
            settled = not waits and now - max(self._output_at or 0, self._turn_at) >= STALLED
        if settled:
            self.in_turn = False
        return settled

    def on_output(self, now: float) -> None:
        self._output_at = now

    def on_owner_keys(self, keys: bytes, now: float) -> None:
        self.key_at = now
        self._draft = not keys.endswith((b"\r", b"\n", b"\x03", b"\x15"))  # Enter, Ctrl-C and Ctrl-U empty a line.
        if self._last_event is Event.DIALOG and not self._draft:
            self._last_event = Event.OTHER

    def owner_typed_last(self, now: float) -> bool:
        """Whether an exit now is the owner's doing. Keys that work has followed were a prompt or an answer."""
        return now - self.key_at < QUITTING and self.key_at >= self._work_at

    def current(self, now: float, busy: float = BUSY) -> Activity:
        state = self.screen.state
        if state:
            return "working" if state == "idle" and self.in_turn else state
        if self._reads_screen:
            return "working" if self.in_turn else "unknown"
        if self._last_event is Event.DIALOG:
            return "blocked"
        quiet = math.inf if self._output_at is None else now - self._output_at
        if self.in_turn:
            return "working"
        if quiet < busy:
            return "working"
        return "unknown" if self.in_turn is None else "idle"

    @property
    def last_hook_asked(self) -> bool:
        return self._last_event is Event.DIALOG

    def printed_since(self, moment: float) -> bool:
        return self._output_at is not None and self._output_at >= moment

    def box_holds(self, line: str) -> bool:
        """Spaces aside, since a long line is wrapped wherever the box ends."""
        return "".join((self.screen.box or "").split()) == "".join(line.split())

    def obstacle(self, now: float, own_line: str | None = None) -> str | None:
        """Why a key pressed now would not be safe. `own_line` is text of inview's that may be in the input box."""
        activity = self.current(now, busy=0 if own_line else STILL)
        if activity != "idle":
            dialog = f"it is at {self.screen.dialog or 'a dialog'}"
            return {"working": "it is working", "blocked": dialog}.get(activity, "inview cannot tell that it is idle")
        if now - self.key_at < OWNER_TYPING:
            return "you are typing in its terminal"
        if self.screen.seems_to_ask:
            return "its screen seems to ask a question"
        if not self._reads_screen:
            return "a line is half typed in its terminal" if self._draft else None
        if self.screen.box is None:
            return "inview does not recognise its screen"
        if self.screen.box and not (own_line and self.box_holds(own_line)):
            return "there is a draft in its input box"
        drawing = self._output_at is not None and now - self._output_at < STILL and now - self._state_since < STEADY
        return "its screen is still changing" if drawing and not self.screen.box else None
