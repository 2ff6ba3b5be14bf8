"""One run of doctor: a trial for each group of agents that run alike, and a look at each agent's real settings."""

import os
import time
from collections.abc import Iterator, Sequence

import msgspec
from msgspec.structs import replace

from ...config.team import Agent, Team
from ...workers.engines import all_engines
from ...workers.engines.common.programs import installed_version, is_older
from . import settings
from .checks import Checks, cannot_refuse
from .report import CHECKS, AgentReport, Check, EngineReport
from .shell import ShellFindings, examine_shell
from .trial import Trial
from .trial_agent import TrialAgent, make_trial_agent


def diagnose(team: Team, agents: Sequence[Agent]) -> Iterator[tuple[EngineReport, list[AgentReport]]]:
    trial_agents = {agent.name: make_trial_agent(agent) for agent in agents}
    shells = {agent.name: examine_shell(team, agent.name) for agent in agents}
    groups: dict[bytes, list[Agent]] = {}
    for agent in agents:
        copy, _, not_started = trial_agents[agent.name]
        groups.setdefault(msgspec.json.encode([copy, not_started, shells[agent.name].noisy]), []).append(agent)
    for group in groups.values():
        began = time.monotonic()
        names = [agent.name for agent in group]
        report = run_trial(trial_agents[names[0]], shells[names[0]], names)
        members = [_agent_report(team, team.agents[name], trial_agents[name], shells[name], report) for name in names]
        checks = _with_remedies(report, members)
        yield replace(report, checks=checks, seconds=round(time.monotonic() - began, 1)), members


def run_trial(trial_agent: TrialAgent, shell: ShellFindings, names: list[str]) -> EngineReport:
    agent, not_started = trial_agent.agent, trial_agent.not_started
    installed, checks = None, {}
    if not not_started:
        with Trial(agent, shell.noisy) as trial:
            installed = installed_version(trial.engine.setup, trial.engine.version_args)
            checks = dict(Checks(trial).run())
    if why := cannot_refuse(agent.bridge_traits):  # This is known without a trial.
        checks["deny"] = Check("not_available", why)
    product = all_engines()[agent.engine].product
    if agent.engine == "generic":
        product = os.path.basename(agent.command[0]) if agent.command else "No engine"
    return EngineReport(
        engine=agent.engine,
        product=product,
        version=installed.version if installed else None,
        too_old=too_old(agent.engine, installed.version) if installed else None,
        bridge=agent.bridge,
        agents=names,
        not_started=not_started,
        checks={name: checks.get(name, Check("not_available", not_started)) for name in CHECKS},
    )


def too_old(engine: str, version: str) -> str | None:
    product, oldest = all_engines()[engine].product, all_engines()[engine].oldest_version
    if not (oldest and is_older(version, oldest)):
        return None
    return f"{product} {version} is older than {oldest}, the oldest version that is known to work. Upgrade it."


def _agent_report(
    team: Team, agent: Agent, trial_agent: TrialAgent, shell: ShellFindings, engine: EngineReport
) -> AgentReport:
    causes, sandboxed = settings.examine(team, agent.name, may_run=not engine.not_started)
    if not agent.bridge_traits.replies:  # It uses no hooks, so what turns them off does not matter.
        causes = []
    causes += shell.causes
    file_tools, shell_commands = settings.enforcers(engine, causes, sandboxed)
    return AgentReport(
        name=agent.name,
        causes=causes,
        left_out=trial_agent.left_out,
        limits=settings.limits(team, agent),
        file_tools=file_tools,
        shell_commands=shell_commands,
    )


def _with_remedies(report: EngineReport, members: list[AgentReport]) -> dict[str, Check]:
    """Say what to do about each failure. Only a cause that all these agents have can be the trial's too."""
    shared = [cause for cause in members[0].causes if all(cause in member.causes for member in members)]
    known = " ".join(f"{cause.finding} {cause.remedy or ''}".strip() for cause in shared)
    otherwise = report.too_old or (
        f"Check that the agent's `command` and `args` work in a new home and an empty folder. If they do, upgrade "
        f"inview, or use the version of {report.product} that docs/engines.md lists."
    )
    checks = dict(report.checks)
    for name, check in checks.items():
        if check.result == "failed":
            checks[name] = replace(check, remedy=known if known and name == "check_in" else otherwise)
    return checks
