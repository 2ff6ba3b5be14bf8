"""The list of conversations that an agent has had, and when it had each. `inview recap` reads it.

The times matter, since the owner may work in the same conversation before inview adopts it, or after `down`.
"""

import contextlib
import logging
import os
import time
from typing import TYPE_CHECKING

import msgspec
from msgspec import Struct

from ...config.paths import Paths
from ...config.team import Team
from ...supervisor.process import durable
from .saved import SavedState, SavedStateFile

if TYPE_CHECKING:
    from ..engines.facts import Transcripts

MOST_STINTS = 1000
NOTICED_WITHIN = 10.0  # An engine may work in a conversation for this long before the worker knows which it is.

log = logging.getLogger(__name__)


class Stint(Struct, kw_only=True):
    """One conversation, for as long as one run was in it. The keys never change, and new ones have defaults."""

    engine: str
    conversation: str
    since: float
    until: float | None = None
    transcript: str | None = None  # None means that it was never found.
    had_turn: bool = False  # The model has responded, so the engine must have made a transcript.
    folder: str  # where it worked
    project: str  # the config's folder, which shows whether the project has been moved since
    inherited: bool = False  # It was made from memory.json, so there may have been others before it.


class StintList(Struct):
    stints: list[Stint] = []
    agent_since: float = 0  # Before this, the name was another agent's.
    dropped_until: float = 0  # The stints before this were dropped, to keep the list short.


def _file(paths: Paths, name: str) -> str:
    return paths.agent(name, "conversations.json")


def load_stints(paths: Paths, team: Team, name: str) -> StintList:
    """Without a list, as after version 0.1.0, memory.json still has the last conversation."""
    with contextlib.suppress(OSError, msgspec.DecodeError):
        return msgspec.json.decode(durable.load_json(_file(paths, name)), type=StintList)
    saved = SavedStateFile(paths, name).load()
    if not (conversation := saved.conversation) or name not in team.agents:
        return StintList()
    # A subagent's path is longer than its conversation's. Some engines name a file by the start of its id.
    named = ([path for path in saved.offsets if part in path] for part in (conversation, conversation[:8]))
    found = [min(paths, key=len) for paths in named if paths]
    try:
        saved_at = os.stat(paths.agent(name, "memory.json")).st_mtime
    except OSError:
        return StintList()
    if not (found or saved.resume_command):  # It is from `resume:`, and no run has had it yet.
        return StintList()
    stint = Stint(
        engine=saved.engine,
        conversation=conversation,
        since=0,
        until=saved_at,
        transcript=min(found, key=lambda path: (path.count("/"), len(path)), default=None),
        had_turn=saved.had_turn or bool(found),
        folder=saved.folder.path if saved.folder else team.agents[name].cwd,
        project=os.path.dirname(team.config),
        inherited=True,
    )
    return StintList([stint])


def forget_stints(paths: Paths, name: str) -> None:
    """For a new agent that has only the name of an old one."""
    durable.replace_durably(_file(paths, name), msgspec.json.encode(StintList(agent_since=time.time())))


class StintKeeper:
    def __init__(self, paths: Paths, team: Team, name: str) -> None:
        """It must be made before this run first saves memory.json."""
        self._path, self._project = _file(paths, name), os.path.dirname(team.config)
        self._own_folder = team.agents[name].cwd
        self._began = self._looked_at = time.time()
        self._list = load_stints(paths, team, name)
        self._open: dict[str, Stint] = {}
        self._facts: object = None
        self._written = b""
        for stint in self._list.stints:
            stint.until = stint.until or self._began  # Its worker was killed.

    def follow(self, saved: SavedState, files: "Transcripts | None", has_gone: bool) -> None:
        """This is called at each step, and writes only when something has changed."""
        now, facts = time.time(), (saved.conversation, saved.had_turn, saved.folder, files)
        if facts != self._facts or has_gone:
            self._update(saved, files, now)
            self._facts = facts
            self._save(has_gone)
        self._looked_at = now

    def close(self) -> None:
        for stint in self._open.values():
            stint.until = time.time()
        self._save()

    def _update(self, saved: SavedState, files: "Transcripts | None", now: float) -> None:
        if current := saved.conversation:
            stint = self._open.get(current) or self._begin(saved.engine, current)
            stint.had_turn |= saved.had_turn
            stint.folder = saved.folder.path if saved.folder else self._own_folder
        if files and files.conversation in self._open:
            self._open[files.conversation].transcript = str(files.main)
        # Some engines let a conversation go on behind the one on screen.
        followed = {str(path) for path in (files.main, *files.subagents)} if files else set()
        for conversation, stint in list(self._open.items()):
            if conversation != current and stint.transcript not in followed:
                self._open.pop(conversation).until = now

    def _begin(self, engine: str, conversation: str) -> Stint:
        since = max(self._began, self._looked_at - NOTICED_WITHIN) if self._open else self._began
        stint = Stint(engine=engine, conversation=conversation, since=since, folder="", project=self._project)
        self._open[conversation] = stint
        stints = self._list.stints
        stints.append(stint)
        if len(stints) > MOST_STINTS:
            self._list.dropped_until = stints.pop(0).until or since
        return stint

    def _save(self, has_gone: bool = False) -> None:
        data = msgspec.json.encode(self._list)
        try:
            if data != self._written or has_gone:
                durable.save_json(self._path, data)
                self._written = data
        except OSError as error:
            log.warning("%s cannot be written: %s", self._path, error)
