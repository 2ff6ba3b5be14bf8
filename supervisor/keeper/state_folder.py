"""Sets up a team's state folder and socket folder, and takes them down."""

import contextlib
import os
import shutil
import tempfile
from pathlib import Path

import msgspec

from ... import hookshim
from ...config import state_location
from ...config.paths import Paths, is_private_folder, replace_file, replace_link, running_team_links
from ...config.team import Team, TeamFile

_LONGEST_BASE = 50  # This leaves room for our own folder and socket names within 103 bytes.


def make_state_dir(paths: Paths) -> None:
    os.makedirs(paths.state, 0o700, exist_ok=True)
    os.chmod(paths.state, 0o700)
    for folder in (paths.locks, paths.logs):
        os.makedirs(folder, exist_ok=True)
    if not os.path.exists(ignore := f"{paths.state}/.gitignore"):
        replace_file(ignore, b"*\n")


def disown_copy(paths: Paths, config: str) -> str | None:
    """For a state folder on which nothing runs, if it is a duplicate. Returns what the owner should know.

    Its locks and sockets lead to the original's processes. If the original project is still there, this one is another
    team, which must not deliver the same mail or continue the same conversations.
    """
    origin = state_location.read_origin(paths.state)
    if not (origin and state_location.is_duplicate(paths.state)):
        return None
    shutil.rmtree(paths.locks, ignore_errors=True)
    for path in (paths.sockets_link, paths.stopped, paths.table, paths.version_check):
        Path(path).unlink(missing_ok=True)
    original = state_location.other_project(paths.state, config)
    if origin.state == paths.state or not original:
        return None
    contents = [path for path in Path(paths.state).iterdir() if path.name != ".gitignore"]
    aside = tempfile.mkdtemp(prefix="copied-", dir=paths.state)
    for path in contents:
        path.rename(f"{aside}/{path.name}")
    return f"This is a copy of {original}, so it starts a new team. The state that came with it is now in {aside}."


def _own_socket_folder(paths: Paths) -> str | None:
    with contextlib.suppress(OSError):
        if is_private_folder(folder := os.readlink(paths.sockets_link)):
            return folder
    return None


def make_socket_folder(paths: Paths) -> None:
    if _own_socket_folder(paths):
        return
    with contextlib.suppress(OSError):  # Running processes keep trying the old path, so it is the best one.
        old = Path(os.readlink(paths.sockets_link))
        old.parent.mkdir(0o700, exist_ok=True)  # A shell may have had a temporary folder of its own.
        old.mkdir(0o700)
        return
    base = tempfile.gettempdir()
    base = base if len(os.fsencode(base)) <= _LONGEST_BASE and os.path.isdir(base) else "/tmp"
    replace_link(paths.sockets_link, tempfile.mkdtemp(prefix="inview-", dir=base))


def keep_sockets_fresh(paths: Paths) -> None:
    """Systems clear out old files in their temporary folder."""
    if folder := _own_socket_folder(paths):
        for path in (folder, *Path(folder).iterdir()):
            with contextlib.suppress(OSError):
                os.utime(path)


def install_shim(paths: Paths) -> None:
    """Engines run a copy, so that an upgrade cannot pull it from under them."""
    source = Path(hookshim.__path__[0], "shim.py").read_bytes()
    with contextlib.suppress(OSError):
        if Path(paths.shim).read_bytes() == source:
            return
    replace_file(paths.shim, source)


def publish(paths: Paths, team: Team) -> None:
    for name in team.agents:
        os.makedirs(paths.agent(name, "engine"), exist_ok=True)
        os.makedirs(paths.agent(name, "mail"), exist_ok=True)
    replace_file(paths.team, msgspec.json.encode(team))
    _remove_running_links(paths, unless_of=team.config)
    replace_link(paths.config_link, team.config)
    state_location.record(team.config, paths.state)
    with contextlib.suppress(OSError):  # Without it, commands read the config file instead.
        link = running_team_links(team.config)[0]
        os.makedirs(os.path.dirname(link), 0o700, exist_ok=True)
        replace_link(link, paths.state)


def stored_team(paths: Paths) -> Team | None:
    """The team as it last ran."""
    with contextlib.suppress(OSError, msgspec.DecodeError):
        return TeamFile(paths.team).current()
    return None


def _remove_running_links(paths: Paths, unless_of: str = "") -> None:
    with contextlib.suppress(OSError):
        if (config := os.readlink(paths.config_link)) != unless_of:
            for link in running_team_links(config):
                Path(link).unlink(missing_ok=True)


def clear(paths: Paths) -> None:
    if folder := _own_socket_folder(paths):
        shutil.rmtree(folder, ignore_errors=True)
    _remove_running_links(paths)
    for path in (paths.sockets_link, paths.stopped, paths.table):
        Path(path).unlink(missing_ok=True)
