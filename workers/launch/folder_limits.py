"""Works out an agent's folder limits from the roster, and from where the engines keep their files."""

import os
from pathlib import Path

from msgspec.structs import replace

from ...config.paths import Paths
from ...config.team import Team
from ..engines import all_engines
from ..engines.fault_guard import GuardedEngine
from ..guards.folders import FolderLimits
from ..guards.paths import within


def make_folder_limits(team: Team, engine: GuardedEngine, works_in: str | None = None) -> FolderLimits:
    setup = engine.setup
    return FolderLimits(
        team,
        setup.agent.name,
        setup.env,
        own_files=[engine.mail_folder()],
        scratch=engine.scratch_paths(),
        hook_files=[
            os.path.dirname(setup.hook[-2]),
            *engine.hook_paths(engine.traits, replace(setup, folder=works_in)),
        ],
        teammates_hook_files=_teammates_hook_files(team, engine),
        works_in=works_in,
        opened=engine.opened_folders(),
    )


def _teammates_hook_files(team: Team, engine: GuardedEngine) -> list[Path]:
    """Teammates with the same engine and variables have the same files, so only one of them is asked about.

    Their files differ inside their own folders, but those are closed to this agent unless they enclose its folder.
    """
    setup, paths = engine.setup, Paths(team.state_dir)
    distinct = {
        (agent.engine, tuple(agent.env.items()), within(setup.agent.cwd, agent.cwd) and agent.cwd): agent
        for agent in team.agents.values()
        if agent.name != setup.agent.name
    }
    files: list[Path] = []
    for agent in distinct.values():
        private = Path(paths.agent(agent.name, "engine"))
        theirs = replace(setup, agent=agent, env=setup.env | agent.env, private=private, folder=None)
        files += engine.hook_paths(all_engines()[agent.engine], theirs)
    return files
