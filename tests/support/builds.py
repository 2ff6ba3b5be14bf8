"""Installs a build of inview, from git or from the work tree, into a scratch venv."""

import os
import shutil
import subprocess
import sys
import sysconfig
import venv
from pathlib import Path

from . import ROOT

_NOT_SOURCE = shutil.ignore_patterns(".*", "build", "dist", "*.egg-info", "__pycache__")


class MissingRevision(Exception):
    pass


def export_revision(revision, folder):
    """Write the files of a git revision into `folder`."""
    archive = subprocess.run(["git", "-C", ROOT, "archive", revision, "--"], capture_output=True)
    if archive.returncode != 0:
        raise MissingRevision(
            f"{revision} is not in the git history of {ROOT}. Use a full clone, or run `git fetch --unshallow`. "
            f"git said: {archive.stderr.decode().strip()}"
        )
    folder.mkdir(parents=True, exist_ok=True)
    subprocess.run(["tar", "-x", "-C", folder], input=archive.stdout, check=True)


def export_work_tree(folder):
    """Write the work tree's files into `folder`. They get the present time, as they would from `git pull`."""
    shutil.copytree(ROOT, folder, ignore=_NOT_SOURCE, copy_function=shutil.copy, dirs_exist_ok=True)


class ScratchVenv:
    """A venv that links to the running one's packages, all but inview, so that nothing else has to be installed."""

    def __init__(self, folder):
        venv.create(folder, symlinks=True)
        self.python = str(folder / "bin/python")
        self.inview = str(folder / "bin/inview")
        (self.packages,) = folder.glob("lib/python*/site-packages")
        for entry in Path(sysconfig.get_path("purelib")).iterdir():
            if "inview" not in entry.name and entry.name != "__pycache__":
                (self.packages / entry.name).symlink_to(entry)

    def install(self, source):
        """Build inview in the folder `source`, and put it in place of any build that is installed."""
        pip = [sys.executable, "-m", "pip", "--disable-pip-version-check", "--python", self.python]
        result = subprocess.run([*pip, "install", "--no-deps", source], capture_output=True, text=True)
        assert result.returncode == 0, result.stdout + result.stderr


def link_packages(folder):
    """Make `folder` hold the running venv's packages and the work tree's inview, as links."""
    (folder / "inview").mkdir(parents=True)
    for part in ("config", "hookshim", "supervisor", "workers"):
        (folder / "inview" / part).symlink_to(ROOT / part)
    for entry in Path(sysconfig.get_path("purelib")).iterdir():
        if "inview" not in entry.name and entry.name != "__pycache__":
            (folder / entry.name).symlink_to(entry)


def inview_command(python):
    return [str(python), "-P", "-c", "from inview.supervisor.cli import main; main()"]


class RemovablePython:
    """A Python whose processes reach the interpreter, the standard library and every package through one folder."""

    def __init__(self, folder):
        self._folder, base = folder, folder / "base"
        (base / "bin").mkdir(parents=True)
        shutil.copy(os.path.realpath(sys.executable), base / "bin/python3")
        (base / "lib").symlink_to(Path(sys.base_prefix, "lib"))
        subprocess.run([base / "bin/python3", "-m", "venv", "--without-pip", folder / "venv"], check=True)
        self.python = folder / "venv/bin/python"
        self.packages = next(folder.glob("venv/lib/python3.*/site-packages"))
        link_packages(self.packages)
        listing = [self.python, "-P", "-c", "import sys; print(*sys.path, sep='\\n')"]
        paths = subprocess.run(listing, capture_output=True, text=True, check=True).stdout.splitlines()
        assert all(Path(path).is_relative_to(folder) for path in paths), paths

    def trust(self, certificate):
        """Add to the certificates that come with the packages."""
        link = self.packages / "certifi"
        original = link.resolve()
        link.unlink()
        shutil.copytree(original, link)
        with (link / "cacert.pem").open("a") as bundle:
            bundle.write(certificate.read_text())

    def remove(self):
        self._folder.rename(self._folder.with_name("removed"))
