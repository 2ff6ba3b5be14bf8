"""Looks for why an engine has stopped reporting. That runs programs and reads files, so it is done in threads."""

import threading
from typing import Protocol

from ...supervisor.bus.messages import Cause
from ..engines.common.programs import Installed, installed_version
from ..engines.fault_guard import GuardedEngine

REFRESH = 20.0


class CauseSource(Protocol):
    """The part of a bridge that knows what can stop it."""

    def search_for_causes(self) -> list[Cause]: ...

    def observed_causes(self) -> list[Cause]: ...


class CauseFinder:
    def __init__(self, engine: GuardedEngine, installed: tuple[str, str] | None, good_version: str | None) -> None:
        """`installed` and `good_version` are as the last run left them."""
        self._engine = engine
        self.installed = Installed(*installed) if installed else None
        self.good_version = good_version
        self.version: str | None = None  # It is set once it has been checked in this run.
        self._found: tuple[Cause, ...] = ()
        self._searched_at: float | None = None
        self._asking_version = self.version_is_pending = self._has_started = False

    def learn_version(self) -> None:
        def ask() -> None:
            # It is asked at every start, since a version manager's shim stays the same when the engine changes.
            traits = self._engine.traits
            if found := installed_version(self._engine.setup, traits.version_args, traits.version_home):
                self.installed, self.version = found, found.version
            self._asking_version = False

        if self._engine.traits.version_args:
            self._asking_version = self.version_is_pending = True
            threading.Thread(target=ask, daemon=True).start()
        self._has_started = True

    @property
    def reported_version(self) -> str | None:
        """None until the engine has answered, and empty if it gave no version."""
        return (self.version or "") if self._has_started and not self._asking_version else None

    def on_hooks_working(self, proven: bool) -> None:
        """`proven` means that they have worked through a turn, and not only at the start."""
        self.version_is_pending = self._asking_version  # It stays pending until the answer has been used here.
        if proven and self.version:
            self.good_version = self.version
        self._found, self._searched_at = (), None

    def causes(self, now: float, bridge: CauseSource) -> tuple[Cause, ...]:
        """What is known so far. This starts a new search if the last is old."""

        def search() -> None:
            self._found = tuple(bridge.search_for_causes())

        if self._searched_at is None or now - self._searched_at >= REFRESH:
            self._searched_at = now
            threading.Thread(target=search, daemon=True).start()
        # What the bridge has seen for itself says more than the engine's faults, and often repeats one.
        observed = bridge.observed_causes() or map(Cause, self._engine.faults)
        return (*self._found, *self._version_change(), *observed)

    def _version_change(self) -> list[Cause]:
        product, good = self._engine.traits.product, self.good_version
        if not self.version or good in (None, self.version):
            return []
        remedy = f"If `inview doctor` shows that its hooks do not work, go back to {product} {good} or upgrade inview."
        return [Cause(f"{product} changed from {good} to {self.version} since its hooks last worked.", remedy)]
