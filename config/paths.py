"""Where a team keeps its files and sockets. Every command imports this, so it stays clear of slow imports."""

import contextlib
import os
import stat
import zlib

from .errors import UserError

_MIN_FREE_BYTES = 1 << 20
CONFIG_NAMES = ("inview.yaml", "inview.yml")


def find_config(given: str | None) -> str:
    """The file that was named, or else the nearest one in this folder or above."""
    if given:
        return os.path.realpath(os.path.expanduser(given))
    folder = os.getcwd()
    while True:
        paths = [os.path.realpath(os.path.join(folder, name)) for name in CONFIG_NAMES]
        running = (path for path in paths if any(map(os.path.islink, running_team_links(path))))
        if path := next(filter(os.path.exists, paths), None) or next(running, None):  # A team outlives its file.
            return path
        if folder == os.path.dirname(folder):
            raise UserError("There is no inview.yaml here or in any folder above. Run `inview init`, or use -c FILE.")
        folder = os.path.dirname(folder)


def digest(text: str) -> str:
    data = os.fsencode(text)
    return f"{zlib.crc32(data):08x}{zlib.adler32(data):08x}"


def state_roots() -> list[str]:
    """New state goes in the first. A service manager often lacks the variable, so the usual place is searched too."""
    bases = (os.environ.get("XDG_STATE_HOME"), os.path.expanduser("~/.local/state"))
    return list(dict.fromkeys(os.path.realpath(f"{base}/inview") for base in bases if base))


def running_team_links(config: str) -> list[str]:
    """A link to the state of a running team, so that commands find it even while its config file is broken."""
    return [f"{root}/running/{digest(config)}" for root in state_roots()]


def is_private_folder(path: str) -> bool:
    """Once a folder in the temporary folder has gone, anyone may make one of the same name."""
    try:
        status = os.lstat(path)
    except OSError:
        return False
    return stat.S_ISDIR(status.st_mode) and status.st_uid == os.getuid() and not status.st_mode & 0o077


def replace_file(path: str, data: bytes) -> None:
    """Readers see the old contents or the new, never a part."""
    draft = f"{path}.new"
    with open(os.open(draft, os.O_WRONLY | os.O_CREAT | os.O_TRUNC, 0o600), "wb") as file:
        file.write(data)
    os.replace(draft, path)


def replace_link(path: str, target: str) -> None:
    with contextlib.suppress(FileNotFoundError):
        os.unlink(path)
    os.symlink(target, path)


class Paths:
    def __init__(self, state: str) -> None:
        self.state = state
        self.config_link = f"{state}/config"
        self.origin = f"{state}/origin.json"
        self.sockets_link = f"{state}/sockets"  # It leads to a short path, since a socket's may have only 103 bytes.
        self.team = f"{state}/team.json"
        self.stopped = f"{state}/stopped.json"
        self.spared = f"{state}/spared.json"
        self.colours = f"{state}/colours.json"
        self.table = f"{state}/table.json"
        self.mail_db = f"{state}/mail.db"
        self.sight_db = f"{state}/sight.db"
        self.shim = f"{state}/shim.py"
        self.versions = f"{state}/versions"
        self.version_check = f"{state}/version-check"  # a link to the scratch folder of the check that is running
        self.trial = f"{state}/trial"  # Only a team that doctor has made has this. It holds doctor's pid.
        self.locks = f"{state}/locks"
        self.spend = f"{state}/spend"  # It is apart from the agents' folders, since it outlasts them.
        self.logs = f"{state}/logs"

    def disk_trouble(self) -> str | None:
        room = os.statvfs(self.state)
        if room.f_blocks and (room.f_bfree if os.geteuid() == 0 else room.f_bavail) * room.f_frsize < _MIN_FREE_BYTES:
            return f"The disk that holds {self.state} is full. Nothing stored has been lost; free some space."
        return None

    def lock(self, name: str) -> str:
        return f"{self.locks}/{name}"

    def log(self, name: str) -> str:
        return f"{self.logs}/{name}.log"

    def receipts(self, service: str) -> str:
        """The folder that records which notifications a service has sent."""
        return f"{self.state}/told/{service}"

    def agent(self, name: str, part: str = "") -> str:
        return f"{self.state}/agents/{name}/{part}".rstrip("/")

    def socket(self, purpose: str, agent: str = "") -> str:
        name = f"{purpose}-{digest(agent)}" if agent else purpose
        return f"{os.readlink(self.sockets_link)}/{name}"
