"""Finds the state folder that belongs to a config file."""

import os

from ...config.errors import UserError
from ...config.paths import Paths, running_team_links
from ..process import locks


def anything_runs(paths: Paths) -> bool:
    """A command that uses the mail while the team is down holds the router's lock, but puts no pid in it."""
    try:
        others = (name for name in os.listdir(paths.locks) if name != "router")
        return any(locks.is_held(paths.lock(name)) for name in others) or bool(locks.holder(paths.lock("router")))
    except (FileNotFoundError, NotADirectoryError):
        return False


def current_state(config: str) -> Paths:
    """A running team is found without reading its config, which is slow to parse and may be broken."""
    if (paths := state_left_up(config)) and anything_runs(paths):
        return paths
    from ...config.loader import names_in, state_dir_of
    from ...config.state_location import belongs, read_origin

    paths = Paths(state_dir_of(config))
    origin = read_origin(paths.state) if anything_runs(paths) else None
    if origin and origin.config != config and not belongs(paths.state, config, names_in(config)):
        raise UserError(f"{paths.state} is in use by the team of {origin.config}. Give this one another `state_dir`.")
    return paths


def state_left_up(config: str) -> Paths | None:
    """The state of a team that was never brought down, even if only its engines are left and its config is gone."""
    for link in filter(os.path.islink, running_team_links(config)):
        paths = Paths(os.readlink(link))
        if not os.path.islink(paths.config_link) or os.readlink(paths.config_link) == config:
            return paths
    return None
