"""The steps from an agent's entry in the config to the command that starts its engine.

Each step takes a plan and returns a fuller one. They may be slow, so they run in a thread, off the worker's loop.
"""

import threading
from collections.abc import Callable, Sequence
from functools import partial
from itertools import takewhile

from msgspec import Struct
from msgspec.structs import replace

from ...config.team import Team
from ..engines.common.once import anchored
from ..engines.facts import Launch
from ..engines.fault_guard import GuardedEngine
from ..guards.folders import FolderLimits
from .folder_limits import make_folder_limits


class LaunchPlan(Struct, frozen=True):
    cwd: str
    launch: Launch
    folder_limits: FolderLimits | None = None


Step = Callable[[LaunchPlan], LaunchPlan]


def launch_steps(team: Team, engine: GuardedEngine, bridge_step: Step) -> list[Step]:
    """A step that makes the agent's folder belongs first, and one that wraps the finished command belongs last."""
    return [partial(_find_folder_limits, team, engine), partial(_ask_engine, engine), bridge_step]


def _find_folder_limits(team: Team, engine: GuardedEngine, plan: LaunchPlan) -> LaunchPlan:
    return replace(plan, folder_limits=make_folder_limits(team, engine, engine.setup.folder))


def _ask_engine(engine: GuardedEngine, plan: LaunchPlan) -> LaunchPlan:
    launch = engine.launch(plan.folder_limits.for_sandbox() if plan.folder_limits else None)
    if not launch.cwd:
        return replace(plan, launch=launch)
    program = list(takewhile(engine.setup.agent.command.__contains__, launch.argv))
    argv = [*anchored(program, plan.cwd), *launch.argv[len(program) :]]
    return replace(plan, cwd=launch.cwd, launch=replace(launch, argv=argv, env=launch.env | {"PWD": launch.cwd}))


class Preparation:
    """One pass through the steps. One that hangs is abandoned, and its thread ends with the worker."""

    def __init__(self, engine: GuardedEngine, steps: Sequence[Step], on_done: Callable[[], None]) -> None:
        """`on_done` is called from the thread."""
        self.result: LaunchPlan | Exception | None = None
        agent = engine.setup.agent
        plain = LaunchPlan(agent.cwd, Launch(argv=[*agent.command, *agent.args], env=engine.setup.env))
        threading.Thread(target=self._prepare, args=(plain, steps, on_done), daemon=True).start()

    def _prepare(self, plan: LaunchPlan, steps: Sequence[Step], on_done: Callable[[], None]) -> None:
        try:
            for step in steps:
                plan = step(plan)
            self.result = plan
        except Exception as error:  # The worker's loop ends the run with it.
            self.result = error
        on_done()
