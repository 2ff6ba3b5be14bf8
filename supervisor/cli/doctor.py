"""The `doctor` command, which prints what `supervisor/doctor/` finds."""

import sys

import click
import msgspec

from ...config.errors import UserError
from ...config.names import title
from ...config.paths import Paths
from ...config.team import Team
from ...config.text import span
from ..client import team_control
from ..client.client import Client
from ..doctor.diagnosis import diagnose
from ..doctor.interrupts import interrupt_once
from ..doctor.report import AgentReport, EngineReport
from ..doctor.selection import installed_team, named_agents
from ..keeper.version_records import VersionRecords
from .options import as_json
from .output import say, say_json, say_wrapped

_COLOURS = {"ok": "green", "failed": "red"}
_ENFORCERS = {
    "hook": "the hook",
    "sandbox": "the engine's sandbox",
    "nothing": "nothing that inview can count on",
    "unknown": "not known, as it was not tried",
}


@click.command()
@click.argument("names", nargs=-1, metavar="[NAME]...")
@as_json
@click.pass_obj
def doctor(client: Client, names: tuple[str, ...], as_json: bool) -> None:
    """Prove that each engine's hooks work here. It makes no paid call.

    NAME is an agent or a preset. With no config, it checks every installed engine that inview knows.
    """
    interrupt_once()
    team = _team(client)
    chosen = named_agents(team, names)
    if not as_json:
        say("Trying each engine in a scratch home, against a mock model ...")
    engines: list[EngineReport] = []
    agents: list[AgentReport] = []
    for engine, members in diagnose(team, chosen):
        engines.append(engine)
        agents += members
        if not as_json:
            _show(engine, members)
    _note_passes(team, engines)
    failed = {name for engine in engines if engine.failed for name in engine.agents}
    failed |= {agent.name for agent in agents if agent.causes}
    watched = (engine for engine in engines if engine.bridge_traits.reports)
    unchecked = [name for engine in watched if engine.not_started for name in engine.agents]
    if as_json:
        say_json(msgspec.to_builtins({"ok": not failed, "engines": engines, "agents": agents}))
    else:
        verdict = f"Something failed for: {', '.join(sorted(failed))}." if failed else "Nothing failed."
        rest = f" Not tried: {', '.join(unchecked)}." if unchecked else ""
        say(f"\n{verdict}{rest}", "red" if failed else "yellow" if unchecked else "green", bold=True)
    sys.exit(1 if failed else 0)


def _note_passes(team: Team, engines: list[EngineReport]) -> None:
    """This clears the card about a version that failed the supervisor's own run of these checks."""
    tried = {(engine.engine, engine.version) for engine in engines}
    for name, version in tried - {(engine.engine, engine.version) for engine in engines if engine.failed}:
        if version:
            VersionRecords(Paths(team.state_dir)).mark_passed(name, version)


def _team(client: Client) -> Team:
    try:
        config = client.config
    except UserError:
        return installed_team()
    return team_control.load_team(config)


def _show(engine: EngineReport, agents: list[AgentReport]) -> None:
    heading = f"\n{engine.product}{f' {engine.version}' if engine.version else ''}, for {', '.join(engine.agents)}"
    if engine.not_started:
        say(heading, bold=True)
        say_wrapped(f"Not started. {engine.not_started}")
        if (reason := engine.checks["deny"].reason) and reason != engine.not_started:
            say_wrapped(reason)
    else:
        say(f"{heading} ({span(engine.seconds)})", bold=True)
        if engine.too_old:
            say_wrapped(engine.too_old)
        for name, check in engine.checks.items():
            label = "check-in" if name == "check_in" else name.replace("_", " ")
            say(f"  {label:<11}{check.result.replace('_', ' ')}", _COLOURS.get(check.result))
            for text in (check.reason, check.remedy):
                if text and text != engine.too_old:
                    say_wrapped(text, " " * 13)
    for agent in agents:
        _show_agent(agent)


def _show_agent(agent: AgentReport) -> None:
    say(f"  {title(agent.name)}", bold=True)
    if agent.causes:
        say("    Its own settings: failed", "red")
    for cause in agent.causes:
        say_wrapped(f"{cause.finding} {cause.remedy or ''}".strip(), " " * 6)
    if agent.left_out:
        say_wrapped(f"Left out of the trial: {', '.join(agent.left_out)}", " " * 4)
    say_wrapped(f"Limits: {'; '.join(agent.limits)}", " " * 4)
    say(f"      on file tools:      {_ENFORCERS[agent.file_tools]}")
    say(f"      on shell commands:  {_ENFORCERS[agent.shell_commands]}")
