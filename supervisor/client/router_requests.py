"""Takes the owner's requests to the router, or carries them out in this process while the team is down."""

import functools
import os
from typing import TYPE_CHECKING, Any

from ...config.errors import UserError
from ..bus import messages as m
from .client import Client
from .waiting import wait_at_most, wait_for

if TYPE_CHECKING:
    from ...config.team import Team
    from ..router.offline import Request

_TIMEOUT, _FIRST_TABLE_WAIT = 30.0, 10.0


def ask_router(client: Client, request: "Request") -> Any:
    """A request that is made again as the team goes down has the same key, so it is stored once."""

    configured = functools.cache(lambda: _prepare_for_new_work(client))

    def attempt() -> m.Message | None:
        if _has_services(client):
            return _through_router(client, request)
        from ..router import offline
        from . import strays

        if strays.mail_is_served(client.paths):  # Its locks were deleted. A new mail.db would displace the router's.
            return None
        if isinstance(request, m.Send | m.TaskOrder):
            return offline.carry_out(client.paths, request, configured())
        if isinstance(request, m.TakeBack) and not os.path.exists(client.paths.mail_db):
            raise UserError(f"There is no {request.what} {request.id}.")
        return offline.carry_out(client.paths, request, None)

    failure = "Nothing was changed, since another process is using the mail. `inview status` shows what is running."
    return wait_for(attempt, _TIMEOUT, failure)


def _has_services(client: Client) -> bool:
    return bool(client.pid("supervisor") or client.pid("router"))


def _through_router(client: Client, request: "Request") -> m.Message | None:
    """None means that the team is just starting or ending."""
    paths = client.paths
    if isinstance(request, m.TaskOrder) and request.to:  # Until the first table, nobody can be given a task.
        wait_at_most(_FIRST_TABLE_WAIT, lambda: os.path.exists(paths.table) or not _has_services(client))
    try:
        return client.ask("router", request)
    except FileNotFoundError:  # It has no sockets.
        return None
    except UserError:
        if _has_services(client):
            raise
        return None


def _prepare_for_new_work(client: Client) -> "Team":
    """Make sure that the next `up` will use this state folder. Returns the team that is in the config."""
    from ...config import loader, state_location
    from ...workers.engines import all_engines
    from ..keeper import state_folder

    team, paths = loader.load(client.config, all_engines()), client.paths
    if other := state_location.other_project(paths.state, client.config):
        raise UserError(f"Nothing was stored, since {paths.state} holds the team of {other}. Use `inview up` first.")
    try:
        state_folder.make_state_dir(paths)
        if not state_location.read_origin(paths.state):
            state_location.record(client.config, paths.state)
    except OSError as error:
        if not state_location.read_origin(paths.state):  # Otherwise another command has just done the same.
            raise UserError(f"inview cannot keep its state in {paths.state}: {error.strerror}.") from None
    return team
