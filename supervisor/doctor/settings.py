"""What an agent's real settings mean for its hooks and limits."""

from pathlib import Path

from msgspec.structs import replace

from ...config.errors import UserError
from ...config.names import title
from ...config.paths import Paths
from ...config.team import Agent, Team
from ...workers.engines.facts import Cause
from ...workers.launch.environment import make_engine
from .checks import cannot_refuse
from .isolation import Scratch
from .replica import Replica
from .report import Enforcer, EngineReport


def examine(team: Team, name: str, may_run: bool) -> tuple[list[Cause], bool | None]:
    """What turns its hooks off, and whether it would be sandboxed. None: that could not be found out."""
    with Scratch() as scratch:
        paths = Paths(str(scratch.root / "state"))
        for part in ("engine", "mail"):
            Path(paths.agent(name, part)).mkdir(parents=True)
        Path(paths.sockets_link).symlink_to(paths.state)
        causes: list[Cause] = []
        try:
            engine = make_engine(replace(team, state_dir=paths.state), name, "doctor", None)
            causes += engine.causes()
            if not may_run or not (launch := Replica(engine, scratch).launch()):
                return causes, None
        except Exception as error:  # The owner's settings may be in any state.
            problem = error if isinstance(error, OSError | UserError) else repr(error)
            return [*causes, Cause(f"Its settings could not be read: {problem}", "Mend them.")], None
        if launch.bridge_error and not causes:
            causes.append(Cause(f"With a copy of its settings: {launch.bridge_error}", "Mend them or its `args`."))
        return causes, launch.sandboxed


def limits(team: Team, agent: Agent) -> list[str]:
    """In words, for the owner."""
    found = ["no changes to inview's state or config"]
    if agent.folders is None:
        return found
    others = [title(other.name) for other in team.agents.values() if other.folder not in (None, agent.folder)]
    if others:
        found.append("teammates' folders" if len(others) > 1 else f"{others[0]}'s folder")
    return found + ["`folders.write`"] * (agent.folders.write is not None)


def enforcers(engine: EngineReport, causes: list[Cause], sandboxed: bool | None) -> tuple[Enforcer, Enforcer]:
    """What holds file tools to the limits, and what holds shell commands."""
    shell: Enforcer = "sandbox" if sandboxed else "nothing"
    if sandboxed is None and engine.engine != "generic":
        shell = "unknown"
    results = {engine.checks[name].result for name in ("check_in", "tool_hook", "deny")}
    if engine.bridge == "none" or cannot_refuse(engine.bridge) or causes or "failed" in results:
        return "sandbox" if sandboxed else "nothing", shell
    return "hook" if results == {"ok"} else "unknown", shell
