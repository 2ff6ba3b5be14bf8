"""What a worker asks of its bridge. What others need to know of one is in `config/bridges.py`."""

from collections.abc import Callable
from typing import NamedTuple

from ...config.errors import UserError
from ...config.names import title
from ...supervisor.bus.messages import Cause
from ...supervisor.process.loop import Loop
from ..engines.facts import Record
from ..launch.pipeline import Step
from ..mail.tools import TeamTools
from ..state.run import RunState


class BridgeContext(NamedTuple):
    loop: Loop
    run: RunState
    tools: TeamTools
    on_report: Callable[[], None]  # It is called before each report from the engine is handled.
    read_transcript: Callable[[], None]


class Bridge:
    """As it stands, this is `bridge: none`, which hears nothing."""

    def __init__(self, context: BridgeContext) -> None:
        self._context, self._run = context, context.run

    def open(self) -> None:
        """Start to listen. A failure does not stop the engine from running, and goes into the run's evidence."""

    def renew_files(self) -> None:
        """Make again any socket or file of its own that has been deleted."""

    def close(self) -> None:
        pass

    @property
    def ready(self) -> bool:
        """Whether the engine's launch may be prepared."""
        return True

    def launch_step(self) -> Step:
        """The step of the launch pipeline that points the engine at this bridge."""
        return lambda plan: plan

    def on_started(self, pid: int) -> None:
        pass

    def on_enter(self) -> None:
        """Enter is about to be pressed at the engine's terminal."""

    @property
    def engine_has_started(self) -> bool:
        """False while the engine may still be starting, although nothing else stands in the way of typing."""
        return True

    def step(self) -> str | None:
        """Returns a sentence if the bridge has failed in a way that only a restart mends."""
        return None

    def reconcile(self, records: list[Record]) -> list[Record]:
        """The transcript's records, in terms that can be matched with what this bridge has reported."""
        return records

    def drill(self, seconds: float | None) -> None:
        """Drop the engine's reports for this long, or else for the rest of the run."""
        raise UserError(f"{title(self._run.agent.name)} has no hooks to drop.")

    def search_for_causes(self) -> list[Cause]:
        """What could be stopping the reports. This runs in a thread, so it may be slow."""
        return []

    def observed_causes(self) -> list[Cause]:
        """What this bridge has seen go wrong since the last good report."""
        return []
