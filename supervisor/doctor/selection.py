"""Which agents doctor looks at."""

import os
import shutil
from collections.abc import Sequence

import yaml
from msgspec.structs import replace

from ...config.errors import UserError
from ...config.loader import built_in_presets
from ...config.names import find, fold
from ...config.team import Agent, Team
from ...workers.engines import all_engines
from ..client import team_control
from .isolation import Scratch


def installed_team() -> Team:
    """For an owner with no config: one agent in this folder for each built-in engine that is installed."""
    agents = {
        name: {"preset": name, "folder": os.getcwd()}
        for name, preset in built_in_presets().items()
        if all_engines()[preset.get("engine", "generic")].has_mock
        and preset.get("command")
        and shutil.which(preset["command"][0])
    }
    if not agents:
        raise UserError("There is no inview.yaml here, and no engine that inview knows is on the PATH.")
    with Scratch() as scratch:
        config = scratch.root / "inview.yaml"
        config.write_text(yaml.safe_dump({"state_dir": "state", "agents": agents}))
        team = team_control.load_team(str(config))
    return replace(team, config=os.path.abspath("inview.yaml"))


def named_agents(team: Team, names: Sequence[str]) -> list[Agent]:
    """A preset's name stands for all its agents, and no name at all for the whole team."""
    wanted = set()
    for name in names:
        of_preset = [agent.name for agent in team.agents.values() if agent.preset == name]
        is_agent = fold(name) in map(fold, team.agents)
        wanted.update(of_preset if of_preset and not is_agent else [find(name, team.agents)])
    return [agent for agent in team.agents.values() if agent.name in wanted or not names]
