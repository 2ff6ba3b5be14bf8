"""What an agent's real settings mean for its hooks and limits. They are only read: engines are given a copy."""

import contextlib
import shutil
from pathlib import Path

from msgspec.structs import replace

from ...config.places import Places
from ...config.team import Agent, Team
from ...config.words import Refusal, title
from ...workers.engines.base import Engine
from ...workers.engines.facts import Cause, Launch
from ...workers.launching import make_engine
from .checks import cannot_refuse
from .isolation import Scratch, inherited
from .report import Enforcer, EngineReport


def examine(team: Team, name: str, may_run: bool) -> tuple[list[Cause], bool | None]:
    """What turns its hooks off, and whether it would be sandboxed. None: that could not be found out."""
    with Scratch() as scratch:
        places = Places(str(scratch.root / "state"))
        for part in ("engine", "mail"):
            Path(places.agent(name, part)).mkdir(parents=True)
        Path(places.sockets_link).symlink_to(places.state)
        causes: list[Cause] = []
        try:
            engine = make_engine(replace(team, state_dir=places.state), name, "doctor", None)
            causes += engine.causes()
            if not may_run or not (launch := _launch_from_a_copy(engine, scratch)):
                return causes, None
        except Exception as error:  # The owner's settings may be in any state.
            problem = error if isinstance(error, OSError | Refusal) else repr(error)
            return [*causes, Cause(f"Its settings could not be read: {problem}", "Mend them.")], None
        if launch.bridge_error and not causes:
            causes.append(Cause(launch.bridge_error, "Mend its arguments or settings."))
        return causes, launch.sandboxed


def _launch_from_a_copy(engine: Engine, scratch: Scratch) -> Launch | None:
    """Prepare a launch, and start nothing. Preparing may ask the engine things, and it then writes to its home.

    A rehearsal shows which files hold an engine's settings, and which variables move them.
    """
    real = engine.setup.env
    if not (rehearsal := engine.rehearse(scratch.home, scratch.dead_end)):
        return None
    counterparts = {Path(value): real[name] for name, value in rehearsal.env.items() if real.get(name)}
    counterparts.setdefault(scratch.home, real.get("HOME") or str(Path.home()))
    for file in [file for file in scratch.home.rglob("*") if file.is_file()]:
        top = next(folder for folder in file.parents if folder in counterparts)
        owners = Path(engine.setup.agent.cwd, counterparts[top], file.parent.relative_to(top))
        for original in owners.glob(f"*{file.name}"):  # with its variants, such as work.config.toml
            with contextlib.suppress(FileNotFoundError):  # a dangling link
                shutil.copyfile(original, file.with_name(original.name))
    env = scratch.env | inherited(real) | rehearsal.env
    return type(engine)(replace(engine.setup, env=env)).launch()


def limits(team: Team, agent: Agent) -> list[str]:
    """In words, for the owner."""
    found = ["no changes to inview's state or config"]
    if agent.folders is None:
        return found
    others = [title(other.name) for other in team.agents.values() if other.folder not in (None, agent.folder)]
    if others:
        found.append(f"the folders of {', '.join(others)}" if len(others) > 1 else f"{others[0]}'s folder")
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
