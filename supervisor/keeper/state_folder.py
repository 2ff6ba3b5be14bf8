"""Sets up a team's state folder and socket folder, and takes them down."""

import contextlib
import os
import secrets
import shutil
import stat
import tempfile
from pathlib import Path

import msgspec

from ... import hookshim
from ...config.paths import Paths, replace_file, replace_link, running_team_link
from ...config.team import Team, TeamFile

_LONGEST_BASE = 50  # This leaves room for our own folder and socket names within 103 bytes.


def make_state_dir(paths: Paths) -> None:
    os.makedirs(paths.state, 0o700, exist_ok=True)
    os.chmod(paths.state, 0o700)
    for folder in (paths.locks, paths.logs):
        os.makedirs(folder, exist_ok=True)
    if not os.path.exists(ignore := f"{paths.state}/.gitignore"):
        replace_file(ignore, b"*\n")


def _own_socket_folder(paths: Paths) -> str | None:
    """After a reboot, anyone may have made a folder of the old name."""
    with contextlib.suppress(OSError):
        status = os.lstat(folder := os.readlink(paths.sockets_link))
        if stat.S_ISDIR(status.st_mode) and status.st_uid == os.getuid() and not status.st_mode & 0o077:
            return folder
    return None


def make_socket_folder(paths: Paths) -> None:
    if _own_socket_folder(paths):
        return
    with contextlib.suppress(OSError):  # Running processes keep trying the old path, so it is the best one.
        os.mkdir(os.readlink(paths.sockets_link), 0o700)
        return
    base = tempfile.gettempdir()
    base = base if len(os.fsencode(base)) <= _LONGEST_BASE else "/tmp"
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


def mark_newcomers(paths: Paths, team: Team) -> Team:
    """The router may never see the team that a name was missing from, so it tells a new agent by its mark."""
    try:
        last = TeamFile(paths.team).current()
    except (OSError, msgspec.DecodeError):
        return team
    marks = {name: last.joined.get(name) if name in last.agents else secrets.token_hex(8) for name in team.agents}
    return msgspec.structs.replace(team, joined={name: mark for name, mark in marks.items() if mark})


def publish(paths: Paths, team: Team) -> None:
    for name in team.agents:
        os.makedirs(paths.agent(name, "engine"), exist_ok=True)
        os.makedirs(paths.agent(name, "mail"), exist_ok=True)
    replace_file(paths.team, msgspec.json.encode(team))
    replace_link(paths.config_link, team.config)
    with contextlib.suppress(OSError):  # Without it, commands read the config file instead.
        os.makedirs(os.path.dirname(running_team_link(team.config)), 0o700, exist_ok=True)
        replace_link(running_team_link(team.config), paths.state)


def clear(paths: Paths) -> None:
    if folder := _own_socket_folder(paths):
        shutil.rmtree(folder, ignore_errors=True)
    with contextlib.suppress(OSError):
        os.unlink(running_team_link(os.readlink(paths.config_link)))
    for path in (paths.sockets_link, paths.stopped, paths.table):
        Path(path).unlink(missing_ok=True)
