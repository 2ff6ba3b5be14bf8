"""When a process that has ended is started again, when inview gives up, and when the owner is told. Pure.

There is one rule for telling the owner: five ends that nobody asked for, whatever their cause and however long each run
lasted. If they were also five quick failures in a row, an agent is not started again.
"""

from collections import deque

HEALTHY_AFTER = 30.0
ENDS_ALLOWED = 5
LONGEST_WAIT = 10.0
SHORTEST_RECOVERY, LONGEST_RECOVERY = 300.0, 24 * 3600.0
FORGOTTEN_AFTER = 7 * 24 * 3600.0
_INSTANT = 1.0
_INSTANT_KILLS_ALLOWED = 20


class Backoff:
    """How long to wait before the next start."""

    def __init__(self) -> None:
        self._failures = self._instant_kills = 0

    def after(self, lived: float, killed: bool) -> float:
        """Being killed from outside is no sign that it cannot run."""
        if lived >= HEALTHY_AFTER:
            self._failures = 0
        if killed:
            self._instant_kills = self._instant_kills + 1 if lived < _INSTANT else 0
            return 0.05 * max(self._instant_kills - 1, 0)
        self._failures += 1
        return 0 if self._failures == 1 else min(0.25 * 2 ** min(self._failures - 2, 10), LONGEST_WAIT)

    @property
    def hopeless(self) -> bool:
        return self._failures >= ENDS_ALLOWED or self._instant_kills >= _INSTANT_KILLS_ALLOWED


class RestartPolicy:
    """For one process. A new one is made whenever the owner starts, stops or changes it."""

    def __init__(self) -> None:
        self._backoff = Backoff()
        self._unasked: deque[float] = deque(maxlen=ENDS_ALLOWED)  # how long each of the last such runs lasted

    def on_end(self, lived: float, killed: bool, asked_for: bool = False) -> float:
        """Returns the wait before the next start."""
        if not asked_for:
            self._unasked.append(lived)
        return self._backoff.after(lived, killed)

    def on_running(self, lived: float) -> None:
        """A run shows that the trouble is over only by clearly outlasting those that ended."""
        if lived >= HEALTHY_AFTER:
            if self.hopeless:  # The owner has had a graver card about these ends, and needs no second one.
                self._unasked.clear()
            self._backoff = Backoff()
        outlasting = 2 * max(self._unasked, default=0)
        if len(self._unasked) >= ENDS_ALLOWED:
            recovery = min(max(outlasting, SHORTEST_RECOVERY), LONGEST_RECOVERY)
        else:
            recovery = max(outlasting, FORGOTTEN_AFTER)
        if lived >= recovery:
            self._unasked.clear()

    @property
    def needs_owner(self) -> bool:
        return len(self._unasked) >= ENDS_ALLOWED or self.hopeless

    @property
    def hopeless(self) -> bool:
        return self._backoff.hopeless
