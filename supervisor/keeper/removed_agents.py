"""Tells an agent that comes back to the config from a new one that has only its name."""

import contextlib
import logging
import os
import secrets
from pathlib import Path

import msgspec

from ...config.paths import Paths, replace_file
from ...config.team import Team
from ...workers.state.saved import SavedState
from ...workers.state.stints import forget_stints

log = logging.getLogger(__name__)


def note_comings_and_goings(paths: Paths, before: Team, team: Team) -> Team:
    """The router may never see the team that a name was missing from, so it tells one that is added by its mark."""
    for name in before.agents.keys() - team.agents.keys():
        with contextlib.suppress(OSError):
            replace_file(_note(paths, name), _job(before, name))
    marks = {name: before.joined.get(name) if name in before.agents else secrets.token_hex(8) for name in team.agents}
    return msgspec.structs.replace(team, joined={name: mark for name, mark in marks.items() if mark})


def state_to_start_from(paths: Paths, team: Team, name: str, saved: SavedState) -> SavedState:
    """One that comes back as it was, as after a change of branch, continues. Any other starts with nothing."""
    try:
        removed = Path(_note(paths, name)).read_bytes()
    except OSError:
        return saved
    if removed != _job(team, name):
        log.info("%s is a new agent. To continue the old one without inview: %s", name, saved.resume_command)
        saved = SavedState()
        forget_stints(paths, name)
    saved = msgspec.structs.replace(saved, interrupted=False)  # Its work has gone to the lead, so it must not carry on.
    replace_file(paths.agent(name, "memory.json"), msgspec.json.encode(saved))
    os.unlink(_note(paths, name))
    return saved


def _job(team: Team, name: str) -> bytes:
    agent = team.agents[name]
    return msgspec.json.encode([agent.engine, os.path.relpath(agent.cwd, os.path.dirname(team.config)), agent.prompt])


def _note(paths: Paths, name: str) -> str:
    return paths.agent(name, "removed.json")
