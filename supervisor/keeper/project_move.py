"""Follows the project's folder when it is renamed or moved under a running team."""

import contextlib
import os

from msgspec.structs import replace

from ...config.team import Agent, Folders, Team


class ProjectFolder:
    """An open descriptor stays with a folder wherever it goes."""

    def __init__(self, path: str) -> None:
        self._path = path
        self._descriptor: int | None = None
        self._opened_as: str | None = None
        self.moved_to()

    def moved_to(self) -> str | None:
        if (now := self._locate()) is not None:
            return None if now == self._opened_as else now
        self.close()
        with contextlib.suppress(OSError):  # A deleted folder may have been made again.
            self._descriptor = os.open(self._path, os.O_RDONLY | os.O_DIRECTORY)
            self._opened_as = self._locate()
        return None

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
