"""Follows the project's folder when it is renamed, moved or deleted under a running team."""

import os
import re
from typing import Literal, NamedTuple

from msgspec.structs import replace

from ...config.team import Agent, Folders, Team

_TRASH = re.compile(r"/(\.Trash(es|-\d+)?|Trash/files)/")  # File managers delete by moving there.


class Whereabouts(NamedTuple):
    kind: Literal["here", "moved", "replaced", "gone"]
    path: str = ""  # where it has moved to


class ProjectFolder:
    """An open descriptor stays with a folder wherever it goes."""

    def __init__(self, path: str) -> None:
        self._path = path
        self._descriptor: int | None = None
        self._opened_as: str | None = None
        self.look()

    def look(self) -> Whereabouts:
        now = self._locate()
        self._opened_as = self._opened_as or now  # It may have been out of reach when it was opened.
        if now and now == self._opened_as:
            return Whereabouts("here")
        if now and not _TRASH.search(now):
            return Whereabouts("moved", now)
        try:
            descriptor = os.open(self._path, os.O_RDONLY | os.O_DIRECTORY)
        except FileNotFoundError:
            return Whereabouts("gone")
        except OSError:  # A disk that does not answer is no deletion.
            return Whereabouts("here")
        self.close()
        self._descriptor, was_open = descriptor, self._opened_as is not None
        self._opened_as = self._locate()
        return Whereabouts("replaced" if was_open and self._opened_as else "here")

    def close(self) -> None:
        if self._descriptor is not None:
            os.close(self._descriptor)
        self._descriptor = None

    def _locate(self) -> str | None:
        """This is the one way to a descriptor's path that every system has. The supervisor itself works in `/`."""
        if self._descriptor is None:
            return None
        try:
            os.fchdir(self._descriptor)
            return os.getcwd()
        except OSError:
            return None
        finally:
            os.chdir("/")


def moved_team(team: Team, folder: str) -> Team:
    """The team as it would be in `folder`. The config is not read again, since the owner may be halfway through it."""
    old = os.path.dirname(team.config)

    def moved(path: str) -> str:
        if not os.path.isabs(path):
            return path
        relative = os.path.relpath(path, old)
        new = os.path.normpath(f"{folder}/{relative}")
        was_inside = relative.split("/")[0] != ".."
        return new if was_inside or (os.path.lexists(new) and not os.path.lexists(path)) else path

    def moved_agent(agent: Agent) -> Agent:
        limits = agent.folders
        if limits:
            limits = Folders(tuple(map(moved, limits.read)), limits.write and tuple(map(moved, limits.write)))
        command = tuple(moved(word) if os.path.lexists(moved(word)) else word for word in agent.command)
        own = agent.folder and moved(agent.folder)
        return replace(agent, command=command, cwd=moved(agent.cwd), folder=own, folders=limits)

    agents = {name: moved_agent(agent) for name, agent in team.agents.items()}
    return replace(team, config=moved(team.config), state_dir=moved(team.state_dir), agents=agents)
