"""Places transcript records in time without trusting the wall clock, which can be set back."""

import time

FLUSH_DELAY = 10.0  # On a busy machine, an engine may write a record out this long after it has stamped it.


class RunStart:
    """When this run began, by the wall clock as it is set now."""

    def __init__(self, wall: float) -> None:
        self._wall, self._monotonic = wall, time.monotonic()

    @property
    def wall(self) -> float:
        self._wall = min(self._wall, time.time() - (time.monotonic() - self._monotonic))
        return self._wall


def written_at(stamp: float, last_read_at: float) -> float:
    """When a record was written, on the monotonic clock.

    Its place in the file shows that this was since the last read. Its stamp only says where in that short span.
    """
    now = time.monotonic()
    return min(max(now - (time.time() - stamp), last_read_at - FLUSH_DELAY), now)
