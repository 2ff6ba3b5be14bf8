"""Which state folder is a config's, after its project has been renamed or copied, and from any shell.

The project holds a note that names its state folder, and the state folder records the project's path and inode. A copy
has the note too, so a note counts only while the recorded project is not to be found somewhere else.
"""

import contextlib
import itertools
import json
import os
import re
from collections.abc import Collection, Iterator
from typing import Any, NamedTuple

from .paths import Paths, digest, replace_file, state_roots

_NOTES = ".inview-team"  # beside the config, with a file for each config there
_DEFAULT_STATE = re.compile(r"/[^/]*-[0-9a-f]{16}$")


class Origin(NamedTuple):
    """Where a team last ran. State from version 0.1.0 has no inodes."""

    config: str
    state: str
    project_inode: int | None = None
    state_inode: int | None = None


def default_state_dir(config: str, agents: Collection[str]) -> str:
    """`agents` are the names in the config, which tell a renamed config from a new one."""
    for state in _candidates(config):
        if _is_mine(state) and belongs(state, config, agents):
            return state
    noted = _notes(os.path.dirname(config)).get(os.path.basename(config), "")
    if os.path.dirname(noted) in state_roots() and not read_origin(noted):
        return noted  # It has been deleted, and a team may still be running on it.
    fresh = (_by_path(state_roots()[0], config, "+" * taken) for taken in itertools.count())
    return next(state for state in fresh if not read_origin(state))


def belongs(state: str, config: str, agents: Collection[str]) -> bool:
    """Whether a state folder that this config lays claim to has not turned out to be another's."""
    if not (origin := read_origin(state)):
        return False
    folder, name = os.path.split(config)
    if _project_now(origin, folder) not in (folder, None):
        return False
    if (old_name := os.path.basename(origin.config)) == name:
        return True
    return not os.path.exists(f"{folder}/{old_name}") and any(one in agents for one in _team(state).get("agents", ()))


def _project_now(origin: Origin, asking: str) -> str | None:
    """The folder that a team last ran in, if it can be found. `asking` is one that may be it."""
    old = os.path.dirname(origin.config)
    if origin.project_inode in (None, _inode(old)) and (os.path.exists(origin.config) or _leads_to(old, origin)):
        return old
    for folder in (asking, *_folders_in(os.path.dirname(old))):
        # Inodes are reused, so one alone proves nothing.
        if _inode(folder) == origin.project_inode and _leads_to(folder, origin):
            return folder
    return old if _leads_to(old, origin) else None


def read_origin(state: str) -> Origin | None:
    with contextlib.suppress(OSError, ValueError, TypeError), open(Paths(state).origin, "rb") as file:
        return Origin(**json.load(file))
    team = _team(state)
    return Origin(team["config"], team["state_dir"]) if {"config", "state_dir"} <= team.keys() else None


def is_duplicate(state: str) -> bool:
    """Whether the folder was copied or restored since its team last ran. Its locks and sockets are then another's."""
    origin = read_origin(state)
    if not origin:
        return False
    return origin.state != state if origin.state_inode is None else origin.state_inode != _inode(state)


def other_project(state: str, config: str) -> str | None:
    """The folder of another project that this state belongs to."""
    origin, folder = read_origin(state), os.path.dirname(config)
    found = origin and _project_now(origin, folder)
    return None if found == folder else found


def news_for_owner(state: str, config: str) -> str | None:
    """A copy and a move can look alike, so `up` says which it takes this for."""
    folder, name = os.path.split(config)
    if origin := read_origin(state):
        old = os.path.dirname(origin.config)
        return None if old == folder else f"This is the team that last ran in {old}."
    original = (noted := _notes(folder).get(name)) and other_project(noted, config)
    return f"This is a copy of {original}, so it starts a new team." if original else None


def record(config: str, state: str) -> None:
    """Ties the two together."""
    folder = os.path.dirname(config)
    origin = Origin(config, state, _inode(folder), _inode(state))
    replace_file(Paths(state).origin, json.dumps(origin._asdict()).encode())
    if not _DEFAULT_STATE.search(state):  # The config itself names any other.
        return
    with contextlib.suppress(OSError):  # In a project that cannot be written, the path alone finds the state.
        with contextlib.suppress(FileExistsError):
            os.mkdir(f"{folder}/{_NOTES}")
        replace_file(f"{folder}/{_NOTES}/.gitignore", b"*\n")
        replace_file(_note_path(config), os.fsencode(state))
        for name, noted in _notes(folder).items():
            if noted == state and name != os.path.basename(config):
                os.unlink(_note_path(f"{folder}/{name}"))


def _note_path(config: str) -> str:
    return f"{os.path.dirname(config)}/{_NOTES}/{os.path.basename(config)}.state"


def _candidates(config: str) -> Iterator[str]:
    """The likeliest first, since the last means opening every team's folder."""
    folder, name = os.path.split(config)
    notes = _notes(folder)
    if name in notes:
        yield notes[name]
    yield from (_by_path(root, config) for root in state_roots())
    yield from notes.values()
    for state in (state for root in state_roots() for state in _folders_in(root)):
        with contextlib.suppress(OSError):  # `git clean` removes the notes.
            if os.path.dirname(os.readlink(Paths(state).config_link)) == folder:
                yield state


def _by_path(root: str, config: str, salt: str = "") -> str:
    return f"{root}/{os.path.basename(os.path.dirname(config))[:40]}-{digest(config + salt)}"


def _notes(folder: str) -> dict[str, str]:
    """By the name of the config, its state folder."""
    notes = {}
    with contextlib.suppress(OSError):
        for name in sorted(name for name in os.listdir(f"{folder}/{_NOTES}") if name.endswith(".state")):
            with contextlib.suppress(OSError), open(f"{folder}/{_NOTES}/{name}", "rb") as file:
                notes[name.removesuffix(".state")] = os.fsdecode(file.read(4096)).strip()
    return {name: state for name, state in notes.items() if _DEFAULT_STATE.search(state) and "\0" not in state}


def _leads_to(folder: str, origin: Origin) -> bool:
    """Whether the folder has a note of this state, or holds the state itself."""
    inside = os.path.relpath(origin.state, os.path.dirname(origin.config))
    if not inside.startswith("../"):
        return os.path.exists(Paths(f"{folder}/{inside}").team)
    return origin.state in _notes(folder).values()


def _team(state: str) -> dict[str, Any]:
    with contextlib.suppress(OSError, ValueError), open(Paths(state).team, "rb") as file:
        return team if isinstance(team := json.load(file), dict) else {}
    return {}


def _folders_in(parent: str) -> list[str]:
    try:
        with os.scandir(parent) as entries:
            return [entry.path for entry in entries if entry.is_dir(follow_symlinks=False)]
    except OSError:
        return []


def _inode(path: str) -> int:
    try:
        return os.stat(path).st_ino
    except OSError:
        return -1


def _is_mine(state: str) -> bool:
    """A project that several people share has the note of whoever last ran it."""
    try:
        return os.stat(state).st_uid == os.getuid()
    except OSError:
        return False
