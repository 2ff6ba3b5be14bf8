"""The time by which a worker judges its agent."""

from .loop import Loop


class RunClock:
    """Seconds in which the worker could listen and the agent was not paused. It never follows the wall clock."""

    def __init__(self, loop: Loop) -> None:
        self._loop = loop
        self._paused_at: float | None = None
        self._paused_for = 0.0

    @property
    def now(self) -> float:
        return (self._loop.now if self._paused_at is None else self._paused_at) - self._paused_for

    def pause(self) -> None:
        if self._paused_at is None:
            self._paused_at = self._loop.now

    def resume(self) -> None:
        if self._paused_at is not None:
            self._paused_for += self._loop.now - self._paused_at
            self._paused_at = None
