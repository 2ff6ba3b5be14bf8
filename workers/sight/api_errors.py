"""Usage limits and runs of API errors: when an agent is `limited`, and when it should try again. Pure."""

import time

from ...config.text import one_line
from ..engines.facts import ApiError

RUN_OF_ERRORS = 3
FIRST_WAIT, LONGEST_WAIT = 30.0, 900.0
AFTER_RESET = 2.0  # The provider's clock may be behind ours.


class ApiErrorTracker:
    """Times are since the epoch, because a limit resets while a laptop sleeps too."""

    def __init__(self) -> None:
        self.on_response()

    def on_response(self) -> None:
        """The model has responded."""
        # A failure may show in the transcript, in a hook or in both, so the two are counted apart.
        self._errors = self._failed_turns = self._tries = 0
        self._last: ApiError | None = None
        self._retry_at: float | None = None
        self._trying = False
        self._asked_at = 0.0

    def on_error(self, error: ApiError) -> None:
        self._errors += 1
        self._trying = False
        if error.usage_limit or not (self._last and self._last.usage_limit):
            self._last = error
        if error.resets_at:
            self._retry_at = None

    def on_failed_turn(self) -> None:
        self._failed_turns += 1
        self._trying = False

    @property
    def _over_limit(self) -> bool:
        return bool(self._last and self._last.usage_limit) or max(self._errors, self._failed_turns) >= RUN_OF_ERRORS

    @property
    def limited(self) -> bool:
        return self._over_limit and not self._trying

    def retry_is_due(self, working: bool, wall: float) -> bool:
        """True once each time the agent should be told to carry on. The wait starts when its own retries end."""
        if not self.limited or working:
            return False
        if self._retry_at is None:
            resets_at: float = (self._last.resets_at or 0) if self._last else 0
            back_off: float = min(FIRST_WAIT * 2 ** min(self._tries, 10), LONGEST_WAIT)
            self._retry_at = resets_at + AFTER_RESET if resets_at > wall else wall + back_off
        elif wall < self._asked_at and not (self._last and self._last.resets_at):
            self._retry_at -= self._asked_at - wall  # The clock has been set back, and the wait must not grow.
        self._asked_at = wall
        if wall < self._retry_at:
            return False
        self._retry_at, self._trying = None, True
        self._tries += 1
        return True

    def describe(self, product: str) -> str | None:
        """For the owner, once the engine has given up."""
        if self._retry_at is None and not self._tries:
            return None
        what = "has reached a usage limit" if self._last and self._last.usage_limit else "keeps getting API errors"
        said = f" ({one_line(self._last.message, 160)})" if self._last and self._last.message else ""
        when = time.strftime("at %H:%M on %a", time.localtime(self._retry_at)) if self._retry_at else "now"
        return f"{product} {what}{said}. Mail is on hold, and inview tries again {when}."
