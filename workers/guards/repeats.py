"""Notices an agent that makes the same call, with the same result, again and again. Pure."""

import re
from typing import Any

from ...config.team import BreakerRules
from ..engines.facts import Call, call_key

TRIPPED_FOR = 300.0  # The card outlasts the last refusal by this, so that the owner sees it.
_WAITS = re.compile(r"(?<![a-z/.])(sleep|wait)(?![a-z.])|(sleep|wait)$", re.IGNORECASE)


def _is_a_wait(call: Call) -> bool:
    command = call.input.get("command") if isinstance(call.input, dict) else None
    return bool(_WAITS.search(call.name) or (isinstance(command, str) and _WAITS.search(command)))


def _refusal_start(call: Call) -> str:
    return f"inview refused this {call.name} call: you have made it"


class RepeatBreaker:
    def __init__(self) -> None:
        self.tool: str | None = None  # the one last refused
        self._refused_at = 0.0
        self.reset()

    def reset(self) -> None:
        """A new prompt or a compaction gives the agent good reason to look again."""
        self._call = self._result = ""
        self._repeats = 0
        self._last_at = 0.0

    def after(self, call: Call, result: Any, rules: BreakerRules, now: float) -> str | None:
        """Words to steer the agent with."""
        key, outcome = call_key(call.name, call.input), call_key("", result)
        same = (key, outcome) == (self._call, self._result) and now - self._last_at <= rules.gap
        self._repeats = self._repeats + 1 if same and call.input is not None and not _is_a_wait(call) else 1
        self._call, self._result, self._last_at = key, outcome, now
        if self._repeats < rules.repeats:
            return None
        return (
            f"inview: you have made this same {call.name} call {self._repeats} times in a row, with the same result. "
            "Try something else, or wait between tries. If you go on, it will be refused."
        )

    def on_failure(self, call: Call, error: str, rules: BreakerRules, now: float) -> None:
        """For a failure that has no hook, and so cannot steer. The breaker's own refusal must not end the count."""
        if not error.startswith(_refusal_start(call)):
            self.after(call, error, rules, now)

    def before(self, call: Call, rules: BreakerRules, now: float) -> str | None:
        """Why the call is refused."""
        looping = self._repeats >= rules.repeats + rules.refuse_after and now - self._last_at <= rules.gap
        if not looping or call_key(call.name, call.input) != self._call:
            return None
        self.tool, self._refused_at, self._last_at = call.name, now, now
        return (
            f"{_refusal_start(call)} {self._repeats} times in a row, with the same result. "
            "Try something else, or stop and say what is in your way."
        )

    def tripped(self, now: float) -> bool:
        return self.tool is not None and now - self._refused_at < TRIPPED_FOR
