"""Copies Gemini CLI's project memory, plans and saved chats to the owner's folder, and the owner's memory back.

Links would not do: Gemini's file tools refuse a path that leads out of the agent's own temporary folder.
"""

import json
import os
from collections.abc import Iterator
from pathlib import Path

from ....config.paths import replace_file
from ..common.conversations import UUID
from ..common.settings import read_json
from . import projects
from .moves import Mover, changed_at, copy_over, entries, is_same
from .paths import GeminiPaths

_MEMORY = "memory"


class Notes:
    def __init__(self, paths: GeminiPaths, mover: Mover) -> None:
        self._paths, self._mover = paths, mover
        self._owners: Path | None = None
        self._in_step: dict[str, list[int]] = {}  # The times of the agent's file and the owner's, when last equal.

    @property
    def _record(self) -> Path:
        return record_of(self._paths.temp)

    def prepare(self) -> None:
        paths = self._paths
        for temp in entries(paths.agent_config / "tmp"):
            if (temp / _MEMORY).is_symlink():
                (temp / _MEMORY).unlink()
            if temp != paths.temp and projects.is_abandoned(temp) and (paths.all_chats / temp.name).is_dir():
                for entry in notes_in(temp):  # The agent's folder has been renamed.
                    if not (paths.temp / entry.name).exists():
                        entry.rename(paths.temp / entry.name)
        self._owners = projects.find_folder(paths.owner_config, paths.project)
        self._in_step = read_json(self._record) if self._owners else {}
        self.tend()

    def tend(self) -> None:
        temp, before = self._paths.temp, dict(self._in_step)
        names = {file.relative_to(temp) for entry in notes_in(temp) for file in files_in(entry)}
        if self._owners and temp.is_dir():
            names |= {file.relative_to(self._owners) for file in files_in(self._owners / _MEMORY)}
        for name in sorted(names):
            with self._mover.trying(temp / name):
                self._bring_in_step(name)
        if self._in_step != before:
            with self._mover.trying(self._record):
                replace_file(str(self._record), json.dumps(self._in_step).encode())

    def _bring_in_step(self, name: Path) -> None:
        """Only the owner's side can delete a file, so nothing of theirs goes with the state folder."""
        self._owners = self._owners or projects.claim_folder(self._paths.owner_config, self._paths.project)
        own, owners = self._paths.temp / name, self._owners / name
        own_then, owners_then = self._in_step.get(str(name), (0, 0))
        own_now, owners_now = changed_at(own), changed_at(owners)
        if (own_now, owners_now) == (own_then, owners_then):
            return
        is_edited = own_now not in (0, own_then)
        if is_same(own, owners):
            pass
        elif is_edited and owners_now in (0, owners_then):
            copy_over(own, owners)
            owners_now = changed_at(owners)
        elif owners_now:
            if is_edited:
                self._mover.set_aside(own, owners)
            copy_over(owners, own)
            own_now = changed_at(own)
        elif name.parts[0] == _MEMORY:
            own.unlink()
        self._in_step[str(name)] = [own_now, owners_now]


def record_of(temp: Path) -> Path:
    """It exists once notes have been copied from this folder."""
    return temp.with_suffix(".copied")


def notes_in(temp: Path) -> list[Path]:
    """Each conversation has a folder for its plans and tasks."""
    kept = (_MEMORY, "checkpoint-", "plans")
    return [entry for entry in entries(temp) if entry.name.startswith(kept) or UUID.fullmatch(entry.name)]


def files_in(path: Path) -> Iterator[Path]:
    if path.is_file():
        yield path
    for folder, _, names in os.walk(path):
        yield from (Path(folder, name) for name in names if not name.endswith((".tmp", ".lock")))
