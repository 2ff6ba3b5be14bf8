"""Installs a build of inview, from git or from the work tree, into a scratch venv."""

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
