"""When to start a process again, and when to give up. Pure."""

from dataclasses import dataclass

HEALTHY_AFTER = 30.0
FAILURES_ALLOWED = 5
LONGEST_WAIT = 10.0
_INSTANT = 1.0
_INSTANT_KILLS_ALLOWED = 20


@dataclass
class Backoff:
    failures: int = 0
    kills: int = 0

    def after(self, lived: float, killed: bool) -> float:
        """The wait before the next start. Being killed from outside is no sign that it cannot run."""
        if lived >= HEALTHY_AFTER:
            self.failures = 0
        if killed:
            self.kills = self.kills + 1 if lived < _INSTANT else 0
            return 0.05 * max(self.kills - 1, 0)
        self.failures += 1
        return 0 if self.failures == 1 else min(0.25 * 2 ** min(self.failures - 2, 10), LONGEST_WAIT)

    @property
    def hopeless(self) -> bool:
        return self.failures >= FAILURES_ALLOWED or self.kills >= _INSTANT_KILLS_ALLOWED
