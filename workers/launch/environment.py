"""What an engine is started with: its environment, and the ticket that ties its hooks to this run."""

import fnmatch
import json
import os
import secrets
import shlex
import sys
from pathlib import Path

from msgspec.structs import replace

from ...config.paths import Paths, replace_file
from ...config.team import VARIABLE, Agent, Team
from ...supervisor.process.tree import MARKER
from ..engines import all_engines
from ..engines.base import Engine
from ..engines.facts import Setup
from ..guards.folders import Boundaries
from ..guards.paths import within

# They describe the terminal or the agent in which inview was started, not the one that the engine gets.
_NOT_INHERITED = ("INVIEW_HOOK", "INVIEW_AGENT", "TMUX", "TMUX_PANE", "STY", "TERM_PROGRAM*", "COLUMNS", "LINES")
_ALWAYS_KEPT = ("HOME", "USER", "LOGNAME", "PATH")
_NO_ANSWER = "inview cannot be reached to check this MCP tool call. Try it again in a moment."


def environment(team: Team, agent: Agent) -> dict[str, str]:
    patterns = [*_NOT_INHERITED, *(name for engine in all_engines().values() for name in engine.session_variables)]
    patterns += [name for url in team.notify for name in VARIABLE.findall(url)]  # They hold the owner's tokens.
    patterns = [pattern for pattern in patterns if pattern not in _ALWAYS_KEPT]
    dropped = {name for pattern in patterns for name in fnmatch.filter(os.environ, pattern)}
    inherited = {name: value for name, value in os.environ.items() if name not in dropped}
    return inherited | {"TERM": "xterm-256color", "COLORTERM": "truecolor", "PWD": agent.cwd} | agent.env


def make_engine(team: Team, name: str, run: str, conversation: str | None) -> Engine:
    paths, agent = Paths(team.state_dir), team.agents[name]
    env = environment(team, agent) | {MARKER: run, "INVIEW_AGENT": name}
    address = paths.socket("hooks", name), paths.agent(name, f"ticket-{run}")
    # Not the virtual environment's interpreter, which an upgrade removes for a moment.
    python = os.path.realpath(getattr(sys, "_base_executable", sys.executable))
    hook = (python, "-I", "-S", paths.shim, *address)
    if agent.bridge != "none":
        env["INVIEW_HOOK"] = shlex.join(hook)
    setup = Setup(
        agent=agent,
        env=env,
        private=Path(paths.agent(name, "engine")),
        mail_folder=Path(paths.agent(name, "mail")),
        hook=hook,
        tools=(sys.executable, "-I", "-m", "inview.workers.mcp_server", *address),
        conversation=conversation,
    )
    kind = all_engines()[agent.engine]
    return kind(replace(setup, limits=boundaries(team, kind(setup)).for_sandbox()))


def boundaries(team: Team, engine: Engine) -> Boundaries:
    setup = engine.setup
    return Boundaries(
        team,
        setup.agent.name,
        setup.env,
        own_files=[engine.mail_folder()],
        scratch=engine.scratch_paths(),
        hook_files=[os.path.dirname(setup.hook[-2]), *engine.hook_paths()],
        teammates_hook_files=[path for other in _other_engines(team, setup) for path in other.hook_paths()],
    )


def _other_engines(team: Team, setup: Setup) -> list[Engine]:
    """One for each kind and set of variables, and for each folder around this agent's. The rest are closed."""
    own, paths = setup.agent, Paths(team.state_dir)
    kinds = {
        (agent.engine, tuple(agent.env.items()), within(own.cwd, agent.cwd) and agent.cwd): agent
        for agent in team.agents.values()
        if agent.name != own.name
    }
    return [
        all_engines()[agent.engine](
            replace(setup, agent=agent, env=setup.env | agent.env, private=Path(paths.agent(agent.name, "engine")))
        )
        for agent in kinds.values()
    ]


def new_secret() -> str:
    return secrets.token_hex(16)


def issue_ticket(engine: Engine, secret: str) -> None:
    """The secret is in a file because engines strip variables, and other users can read arguments."""
    ticket = Path(engine.setup.hook[-1])
    for old in ticket.parent.glob("ticket-*"):
        old.unlink()
    rule = json.dumps([*engine.mcp_rule, engine.refusal(_NO_ANSWER)])
    replace_file(str(ticket), f"{secret}\n{rule}".encode())
