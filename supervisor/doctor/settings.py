"""What an agent's real settings mean for its hooks and limits."""

from ...config.names import title
from ...config.team import Agent, Team
from ...workers.engines.facts import Cause
from ...workers.engines.fault_guard import describe_error
from ...workers.launch.folder_limits import make_folder_limits
from ...workers.launch.setup import make_engine
from .isolation import Scratch, with_scratch_state
from .replica import Replica
from .report import Enforcer, EngineReport


def examine(team: Team, name: str, may_run: bool) -> tuple[list[Cause], bool | None]:
    """What turns its hooks off, and whether it would be sandboxed. The latter is None if it cannot be found out."""
    with Scratch() as scratch:
        team = with_scratch_state(team, name, scratch)
        causes: list[Cause] = []
        try:
            engine = make_engine(team, name, "doctor", None)
            causes += engine.causes()
            sandbox_limits = make_folder_limits(team, engine).for_sandbox()
            if engine.faults:
                return [*causes, *map(_unreadable, engine.faults)], None
            if not may_run or not (launch := Replica(engine, scratch).launch(sandbox_limits)):
                return causes, None
        except Exception as error:  # The owner's settings may be in any state, and the replica copies them unguarded.
            return [*causes, _unreadable(f"{describe_error(error)}.")], None
        if launch.bridge_error and not causes:
            causes.append(Cause(f"With a copy of its settings: {launch.bridge_error}", "Mend them or its `args`."))
        return causes, launch.sandboxed


def _unreadable(problem: str) -> Cause:
    return Cause(f"Its settings could not be read: {problem}", "Mend them.")


def limits(team: Team, agent: Agent) -> list[str]:
    """The agent's limits, in words for the owner."""
    found = ["no changes to inview's state or config"]
    if agent.folders is None:
        return found
    others = [title(other.name) for other in team.agents.values() if other.folder not in (None, agent.folder)]
    if others:
        found.append("teammates' folders" if len(others) > 1 else f"{others[0]}'s folder")
    if agent.folders.write is not None:
        found.append("`folders.write`")
    return found


def enforcers(engine: EngineReport, causes: list[Cause], sandboxed: bool | None) -> tuple[Enforcer, Enforcer]:
    """What holds file tools to the limits, and what holds shell commands."""
    shell: Enforcer = "sandbox" if sandboxed else "nothing"
    if sandboxed is None and engine.engine != "generic":
        shell = "unknown"
    results = {engine.checks[name].result for name in ("check_in", "tool_hook", "deny")}
    if not engine.bridge_traits.replies or causes or "failed" in results:
        return "sandbox" if sandboxed else "nothing", shell
    return "hook" if results == {"ok"} else "unknown", shell
