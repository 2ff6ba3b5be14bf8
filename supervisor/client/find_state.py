"""Finds the state folder that belongs to a config file."""

import os

from ...config.errors import UserError
from ...config.paths import Paths, running_team_link
from ..process import locks


def anything_runs(paths: Paths) -> bool:
    return os.path.isdir(paths.locks) and any(locks.is_held(paths.lock(name)) for name in os.listdir(paths.locks))


def current_state(config: str) -> Paths:
    """A running team is found without reading its config, which is slow to parse and may be broken."""
    if os.path.islink(link := running_team_link(config)) and anything_runs(paths := Paths(os.readlink(link))):
        return paths
    from ...config.loader import state_dir_of

    paths = Paths(state_dir_of(config))
    if anything_runs(paths) and (other := os.readlink(paths.config_link)) != config:
        raise UserError(f"{paths.state} is in use by the team of {other}. Give this one another `state_dir`.")
    return paths


def state_left_up(config: str) -> Paths | None:
    """The state of a team that was never brought down, even if only its engines are left and its config is gone."""
    try:
        paths = Paths(os.readlink(running_team_link(config)))
        return paths if os.readlink(paths.config_link) == config else None
    except OSError:
        return None
