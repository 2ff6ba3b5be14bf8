"""The recent seconds in which the engine printed and in which it sent a hook, for the dashboard to draw."""

from collections import deque

_SECONDS_KEPT = 600


class Timeline:
    def __init__(self) -> None:
        self._seconds: deque[int] = deque(maxlen=_SECONDS_KEPT)

    def __bool__(self) -> bool:
        return bool(self._seconds)

    def mark(self, wall: float) -> None:
        if not self._seconds or self._seconds[-1] != int(wall):
            self._seconds.append(int(wall))

    def seconds(self) -> tuple[int, ...]:
        return tuple(self._seconds)
