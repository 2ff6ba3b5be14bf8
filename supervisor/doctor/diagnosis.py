"""One run of doctor: which agents to look at, one trial for those that run alike, and each one's real settings."""

import contextlib
import os
import shutil
import subprocess
import time
from collections.abc import Iterator, Sequence
from functools import cache
from typing import NamedTuple

import msgspec
import yaml
from msgspec.structs import replace

from ...config.errors import UserError
from ...config.loader import built_in_presets
from ...config.names import find, fold
from ...config.team import Agent, Team
from ...workers.engines import all_engines
from ...workers.engines.base import Engine
from ...workers.sight.causes import installed_version
from ..client import team_control
from . import isolation, settings
from .checks import Checks, cannot_refuse
from .isolation import Scratch
from .report import CHECKS, AgentReport, Check, EngineReport
from .trial import NAME, Trial, built_in_preset

_NO_BRIDGE = "It has no bridge, so inview does not watch it and there is nothing to check."
_NO_REHEARSAL = "inview cannot point this command at the mock model, so starting it might make paid calls."
_OWN_ACCOUNT = (
    "Its `command` names a key, a provider or a home, so starting it might make paid calls. "
    "Move that to `env` or `args`, which doctor can leave out."
)


class TrialAgent(NamedTuple):
    """An agent as a trial runs it."""

    agent: Agent
    left_out: list[str]
    not_started: str | None


def installed_team() -> Team:
    """For an owner with no config: one agent in this folder for each built-in engine that is installed."""
    agents = {
        name: {"preset": name, "folder": os.getcwd()}
        for name, preset in built_in_presets().items()
        if _rehearses(preset.get("engine", "generic")) and preset.get("command") and shutil.which(preset["command"][0])
    }
    if not agents:
        raise UserError("There is no inview.yaml here, and no engine that inview knows is on the PATH.")
    with Scratch() as scratch:
        (config := scratch.root / "inview.yaml").write_text(yaml.safe_dump({"state_dir": "state", "agents": agents}))
        team = team_control.load_team(str(config))
    return replace(team, config=os.path.abspath("inview.yaml"))


def chosen(team: Team, names: Sequence[str]) -> list[Agent]:
    """A preset's name stands for all its agents."""
    wanted = set()
    for name in names:
        of_preset = [agent.name for agent in team.agents.values() if agent.preset == name]
        is_agent = fold(name) in map(fold, team.agents)
        wanted.update(of_preset if of_preset and not is_agent else [find(name, team.agents)])
    return [agent for agent in team.agents.values() if agent.name in wanted or not names]


def visit(team: Team, agents: Sequence[Agent]) -> Iterator[tuple[EngineReport, list[AgentReport]]]:
    understudies = {agent.name: trial_agent(agent) for agent in agents}
    alike: dict[bytes, list[Agent]] = {}
    for agent in agents:
        stand_in, _, not_started = understudies[agent.name]
        alike.setdefault(msgspec.json.encode([stand_in, not_started]), []).append(agent)
    for group in alike.values():
        began = time.monotonic()
        report = _try_out(understudies[group[0].name], [agent.name for agent in group])
        members = [_agent_report(team, agent, understudies[agent.name], report) for agent in group]
        _advise(report, members)
        report.seconds = round(time.monotonic() - began, 1)
        yield report, members


def trial_agent(agent: Agent) -> TrialAgent:
    program, options = isolation.split_command(agent.command, agent.cwd)
    stand_in = Agent(
        name=NAME,
        command=tuple(program),
        cwd="",
        env=isolation.inherited(agent.env),
        engine=agent.engine,
        bridge=agent.bridge,
        proxy=agent.proxy and replace(agent.proxy, upstream=""),
        checks_in=agent.checks_in,
    )
    if agent.bridge == "none":
        return TrialAgent(replace(stand_in, command=()), [], _NO_BRIDGE)
    if not _rehearses(agent.engine):
        return TrialAgent(stand_in, [], _NO_REHEARSAL)
    if isolation.names_an_account(program):
        return TrialAgent(stand_in, [], _OWN_ACCOUNT)
    has_short_options = any(word.startswith("-") and not word.startswith("--") for word in (*options, *agent.args))
    long = _long_names(tuple(program), agent.env.get("PATH")) if has_short_options else {}
    options, unused_options = isolation.safe_arguments(options, agent.cwd, long)
    args, unused_args = isolation.safe_arguments(agent.args, agent.cwd, long)
    passed_on = built_in_preset(agent.engine).get("env", {}) | stand_in.env
    variables = [name for name, value in agent.env.items() if passed_on.get(name) != value]
    left_out = list(dict.fromkeys([*unused_options, *unused_args, *variables]))
    return TrialAgent(replace(stand_in, command=(*program, *options), args=tuple(args)), left_out, None)


def _rehearses(engine: str) -> bool:
    return all_engines()[engine].rehearse is not Engine.rehearse


@cache
def _long_names(program: tuple[str, ...], path: str | None) -> dict[str, str]:
    with Scratch() as scratch, contextlib.suppress(OSError, subprocess.SubprocessError):
        env = scratch.env | ({"PATH": path} if path else {})
        said = subprocess.run(
            [*program, "--help"], env=env, cwd=scratch.home, input=b"", capture_output=True, timeout=30
        )
        return isolation.long_names((said.stdout + said.stderr).decode(errors="replace"))
    return {}


def _try_out(trial_agent: TrialAgent, names: list[str]) -> EngineReport:
    agent, not_started = trial_agent.agent, trial_agent.not_started
    version, checks = None, {}
    if not not_started:
        with Trial(agent) as trial:
            if trial.rehearsal:
                version = installed_version(trial.engine)
                checks = dict(Checks(trial).run())
            else:
                not_started = _NO_REHEARSAL
    if why := cannot_refuse(agent.bridge):  # This is known without a trial.
        checks["deny"] = Check("not_available", why)
    product = all_engines()[agent.engine].product
    if agent.engine == "generic":
        product = os.path.basename(agent.command[0]) if agent.command else "No engine"
    return EngineReport(
        engine=agent.engine,
        product=product,
        version=version and version[1],
        bridge=agent.bridge,
        agents=names,
        not_started=not_started,
        checks={name: checks.get(name, Check("not_available", not_started)) for name in CHECKS},
    )


def _agent_report(team: Team, agent: Agent, trial_agent: TrialAgent, engine: EngineReport) -> AgentReport:
    causes, sandboxed = settings.examine(team, agent.name, may_run=not engine.not_started)
    if agent.bridge in ("none", "proxy"):  # It needs no hooks.
        causes = []
    file_tools, shell_commands = settings.enforcers(engine, causes, sandboxed)
    return AgentReport(
        name=agent.name,
        causes=causes,
        left_out=trial_agent.left_out,
        limits=settings.limits(team, agent),
        file_tools=file_tools,
        shell_commands=shell_commands,
    )


def _advise(report: EngineReport, members: list[AgentReport]) -> None:
    """Give each failure what to do about it. Only a cause that all these agents have can be the trial's too."""
    shared = [cause for cause in members[0].causes if all(cause in member.causes for member in members)]
    otherwise = (
        f"Check that the agent's `command` and `args` work in a new home and an empty folder. If they do, upgrade "
        f"inview, or use the version of {report.product} that docs/engines.md lists."
    )
    for name, check in report.checks.items():
        if check.result == "failed":
            known = " ".join(f"{cause.finding} {cause.remedy or ''}".strip() for cause in shared)
            report.checks[name] = replace(check, remedy=known if known and name == "check_in" else otherwise)
