"""Builds an agent's engine, with all that it needs to know of inview: its variables, its files, the hook and tools."""

import os
import shlex
import sys
from pathlib import Path

from msgspec.structs import replace

from ...config.interpreter import module_command
from ...config.paths import Paths
from ...config.team import Caps, Team
from ...supervisor.bus.messages import Cause
from ...supervisor.process.tree import MARKER
from ..engines import all_engines
from ..engines.facts import Setup
from ..engines.fault_guard import GuardedEngine
from ..mail.delivery import WAKE_LINE
from .environment import environment
from .working_folder import WorkingFolder


def make_setup(team: Team, name: str, run: str, conversation: str | None, folder: str | None = None) -> Setup:
    paths, agent = Paths(team.state_dir), team.agents[name]
    env = environment(team, agent) | {MARKER: run, "INVIEW_AGENT": name}
    address = paths.socket("hooks", name), paths.agent(name, f"ticket-{run}")
    # An upgrade removes the virtual environment's interpreter for a moment, so the shim uses the one beneath it.
    python = os.path.realpath(getattr(sys, "_base_executable", sys.executable))
    hook = (python, "-I", "-S", paths.shim, *address)
    if agent.bridge_traits.reports:
        env["INVIEW_HOOK"] = shlex.join(hook)
    return Setup(
        agent=agent,
        env=env,
        private=Path(paths.agent(name, "engine")),
        mail_folder=Path(paths.agent(name, "mail")),
        hook=hook,
        tools=(*module_command("inview.workers.mcp_server", isolated=True), *address),
        conversation=conversation,
        folder=folder,
        wake_line=WAKE_LINE,
        capped=agent.caps != Caps() or team.caps != Caps(),
    )


def missing_python(python: str) -> Cause | None:
    """`python` is the one that runs the hook."""
    if os.path.exists(python) and os.path.exists(os.__file__):
        return None
    return Cause(
        f"The Python that runs inview's hooks, {python}, has been removed or replaced, as happens in an upgrade.",
        "Install inview again if its command no longer runs, and use `inview down` and `inview up`.",
    )


def make_engine(
    team: Team,
    name: str,
    run: str,
    conversation: str | None,
    last: WorkingFolder | None = None,
    fresh: bool = False,
    just_adopted: bool = False,
) -> GuardedEngine:
    """Raises EngineError if it cannot be built."""
    agent = team.agents[name]
    folder = last.find(agent.cwd) if last else None
    kind = all_engines()[agent.engine]
    setup = replace(make_setup(team, name, run, conversation, folder), just_adopted=just_adopted)
    return GuardedEngine(kind, replace(setup, agent=kind.launcher_type.afresh(agent)) if fresh else setup)
