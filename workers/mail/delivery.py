"""Types one fixed line into an idle engine, and presses Enter only if that is still safe. Pure."""

from typing import Literal

from ..sight.activity import ActivityTracker

WAKE_LINE = "Act on the inview mail attached to this message."
ECHO_TIMEOUT = 5.0
ENTER_AGAIN = 1.0  # Some engines swallow an Enter that comes early.
ENTERS = 3
FIRST_RETRY, LONGEST_RETRY = 10.0, 300.0


class Waker:
    def __init__(self, activity_tracker: ActivityTracker, reads_screen: bool, enter_delay: float) -> None:
        self._activity, self._reads_screen, self._enter_delay = activity_tracker, reads_screen, enter_delay
        self.line = WAKE_LINE
        self.stage: Literal["rest", "typed", "entered"] = "rest"
        self._stage_at = 0.0
        self._enters = 0
        self._unanswered = 0
        self._not_before = 0.0
        self.forced = False
        self.why_waiting: str | None = None

    def answered(self) -> None:
        """The line has reached the engine, or a turn has begun without it."""
        self.stage, self._unanswered, self.forced = "rest", 0, False

    def hold_off(self, until: float) -> None:
        self._not_before = until

    def force(self) -> None:
        """The owner's override: they have looked at the screen themselves."""
        self.stage, self.forced = "rest", True

    def step(self, wanted: bool, now: float) -> Literal["line", "enter"] | None:
        """What to type now. `wanted`: there is mail to wake the agent for."""
        self.why_waiting = None
        in_box = self._activity.box_holds(self.line)
        age = now - self._stage_at
        if self.stage == "typed":
            if age >= self._enter_delay and (self.forced or self._may_enter(in_box, now)):
                return self._enter(now)
            if age >= ECHO_TIMEOUT and self._reads_screen:
                self._give_up(now)
        elif self.stage == "entered":
            if in_box and age >= ENTER_AGAIN and self._enters < ENTERS and self._may_enter(in_box, now):
                return self._enter(now)
            if age >= ECHO_TIMEOUT:
                self._give_up(now)
        elif wanted:
            return self._begin(in_box, now)
        else:
            self.forced = False
        if wanted and age >= ECHO_TIMEOUT:
            self.why_waiting = self._activity.obstacle(now, self.line) or "it has not answered the wake line"
        return None

    def _begin(self, in_box: bool, now: float) -> Literal["line", "enter"] | None:
        if not self.forced:
            self.why_waiting = self._activity.obstacle(now, self.line if in_box else None)
            if not self.why_waiting and now < self._not_before:
                self.why_waiting = "the last try did not get through"
            if self.why_waiting:
                return None
        self._enters = 0
        if in_box:  # Esc or a dialog left it there. It is inview's text, not a draft.
            return self._enter(now)
        self.stage, self._stage_at = "typed", now
        return "line"

    def _may_enter(self, in_box: bool, now: float) -> bool:
        return (in_box or not self._reads_screen) and not self._activity.obstacle(now, self.line)

    def _enter(self, now: float) -> Literal["enter"]:
        self.stage, self._stage_at, self.forced = "entered", now, False
        self._enters += 1
        return "enter"

    def _give_up(self, now: float) -> None:
        if self.stage == "entered" or not self._activity.obstacle(now, self.line):
            self._not_before = now + min(FIRST_RETRY * 2**self._unanswered, LONGEST_RETRY)
            self._unanswered = min(self._unanswered + 1, 10)
        self.stage = "rest"
