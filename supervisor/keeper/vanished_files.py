"""Notices that files which a running team needs have gone, as after `git clean` or a sweep of the temporary folder."""

import contextlib
import os

from ...config.names import SERVICES
from ...config.paths import Paths, running_team_links
from ...config.team import Team


def needed_files(paths: Paths, team: Team) -> dict[str, str | None]:
    """Each path, with the process that must start again if it has gone. Each process sees to its own sockets."""
    shared = (paths.team, paths.shim, paths.origin, paths.config_link, paths.logs, paths.sockets_link)
    files: dict[str, str | None] = dict.fromkeys((*shared, running_team_links(team.config)[0]))
    files |= {paths.lock(name): name for name in (*SERVICES, *team.agents)}
    files |= {paths.agent(name, "engine"): name for name in team.agents}
    with contextlib.suppress(OSError):
        files[paths.socket("control")] = None
    return files | {paths.mail_db: "router", paths.sight_db: "watchdog"}


class VanishedFiles:
    """A file counts only once it has been seen, since some are made late and some cannot be made at all."""

    def __init__(self) -> None:
        self._needed: dict[str, str | None] = {}
        self._seen: set[str] = set()
        self._missing: set[str] = set()

    def watch(self, needed: dict[str, str | None]) -> None:
        self._needed = needed
        self._seen, self._missing = set(filter(os.path.lexists, needed)), set()

    def look(self, at_once: bool = False) -> dict[str, str | None]:
        """Nothing until two looks agree, or a deletion that is still under way would take the repairs with it."""
        present = set(filter(os.path.lexists, self._needed))
        self._seen |= present
        before, self._missing = self._missing, self._seen - present
        return {path: self._needed[path] for path in self._missing} if at_once or before == self._missing else {}
