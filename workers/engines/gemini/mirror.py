"""Links the owner's files into the agent's home, and moves what Gemini CLI saves there to the owner's."""

import contextlib
import errno
import json
import os
import time
from collections.abc import Collection, Iterator
from fnmatch import fnmatchcase
from pathlib import Path

from ....config.paths import replace_file
from .login import LOGIN, Login
from .moves import KEPT, Mover, changed_at, copy_over, entries, is_same, move_behind_link, replace_link
from .paths import GeminiPaths
from .settings import NAME

_UNFINISHED = ("*.tmp", "*.lock")
# Each of these has a module of its own, or is Gemini's index of its own home.
_NOT_SHARED = ("tmp", "history", "extensions", "settings.json*", "trustedFolders.json*", "projects.json*", KEPT)
_COUNTERS = "state.json*"  # Gemini rewrites it at every start, to count the tips that it has shown.
_SETTLED_AFTER = 1.0  # Gemini has finished with what it has not touched for this many seconds.


class Mirror:
    def __init__(self, paths: GeminiPaths, mover: Mover) -> None:
        self._paths, self._mover = paths, mover
        self._login = Login(paths, mover)
        self._linked: dict[Path, int] = {}  # Each has the time of the owner's file when the link was last seen.

    def prepare(self, home_names: Collection[str]) -> None:
        """`home_names` are what Gemini will look for beside `.gemini`, since to it `~` is the agent's home."""
        paths = self._paths
        earlier = [Path(link) for link in json.loads(paths.link_list.read_bytes())] if paths.link_list.exists() else []
        with self._mover.trying(paths.agent_config / LOGIN):
            self._login.prepare(was_linked=any(link.name == LOGIN for link in earlier))
        for own, owners in self._pairs():
            with self._mover.trying(own):
                if own.is_symlink() or fnmatchcase(own.name, _COUNTERS):
                    self._drop(own, owners)
                elif own.parent.name == "extensions" and own.is_dir() and owners.is_dir():
                    self._mover.set_aside(own, owners)  # Two versions of an extension do not mix.
                elif own.name != LOGIN and own in earlier and own.is_file() and not owners.exists():
                    self._mover.set_aside(own, owners)  # The owner has deleted theirs, which may have been a token.
                elif own.name != LOGIN:
                    self._mover.merge(own, owners)
        for link in filter(Path.is_symlink, entries(paths.agent_home)):
            link.unlink()
        for name in home_names:
            self._link(paths.agent_home / name, paths.owner_config.parent / name)
        self._link_new_files()
        replace_file(str(paths.link_list), json.dumps(sorted(map(str, self._linked))).encode())

    def tend(self) -> None:
        """Does for a running Gemini what it would have done with the owner's own home."""
        with self._mover.trying(self._paths.agent_config / LOGIN):
            self._login.tend()
        for own, owners in self._pairs():
            with self._mover.trying(own):
                if own.is_symlink():
                    self._linked[own] = changed_at(owners)
                elif own.name == LOGIN or fnmatchcase(own.name, _COUNTERS):
                    continue
                elif time.time() - own.stat().st_mtime >= _SETTLED_AFTER:
                    self._hand_back(own, owners)
        self._link_new_files()

    @staticmethod
    def _drop(own: Path, owners: Path) -> None:
        """Links are made anew. The agent keeps its own counters only if the owner has none."""
        if own.is_symlink() or owners.exists():
            own.unlink()

    def _hand_back(self, own: Path, owners: Path) -> None:
        """What this leaves is merged at the next start."""
        if own.is_file() and own in self._linked:  # Gemini has read the owner's file, and saved it over the link.
            if changed_at(owners) == self._linked[own]:
                copy_over(own, owners)
            elif not is_same(own, owners):  # The owner or a teammate has changed it too.
                self._mover.set_aside(own, owners)
            replace_link(own, owners)
        elif own.is_file() and not owners.exists():
            move_behind_link(own, owners)
        elif own.is_dir() and not os.path.lexists(owners):
            owners.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
            try:
                own.rename(owners)
            except OSError as error:
                if error.errno == errno.EXDEV:
                    return
                raise
            own.symlink_to(owners)
        else:
            return
        self._linked[own] = changed_at(owners)

    def _link_new_files(self) -> None:
        """A link that Gemini has removed in this run stays away, or it could never sign out."""
        for folder, owners_folder in self._folders():
            for owners in shared(owners_folder):
                if folder / owners.name not in self._linked:
                    self._link(folder / owners.name, owners)

    def _link(self, link: Path, target: Path) -> None:
        # `Path.exists` raises for a name that is too long, and its error would quote that part of the settings.
        if os.path.exists(target):
            with contextlib.suppress(FileExistsError, FileNotFoundError):  # The state folder may have been deleted.
                link.symlink_to(target)
                self._linked[link] = changed_at(target)

    def _pairs(self) -> Iterator[tuple[Path, Path]]:
        """Each shared entry of the agent's home, with its place in the owner's."""
        for folder, owners_folder in self._folders():
            yield from ((own, owners_folder / own.name) for own in shared(folder))

    def _folders(self) -> list[tuple[Path, Path]]:
        agents, owners = self._paths.agent_config, self._paths.owner_config
        return [(agents, owners), (agents / "extensions", owners / "extensions")]


def shared(folder: Path) -> list[Path]:
    left_out = (*_UNFINISHED, *([NAME] if folder.name == "extensions" else _NOT_SHARED))
    return [path for path in entries(folder) if not any(fnmatchcase(path.name, name) for name in left_out)]
