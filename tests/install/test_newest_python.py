"""How CI chooses its newest Python, with scripts in place of the Pythons and of micromamba."""

import shutil
import subprocess

import pytest

from support import ROOT


def write_script(path, body):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(f"#!/bin/sh\n{body}\n")
    path.chmod(0o755)


@pytest.mark.parametrize("micromamba", ["missing", "failing", "working"])
def test_it_is_the_newest_to_be_had_and_an_older_one_is_named(tmp_path, micromamba):
    shutil.copytree(ROOT / "scripts", tmp_path / "scripts")
    programs, pyenv = tmp_path / "bin", tmp_path / "my home/.pyenv/versions/3.13.0/bin/python3"
    write_script(pyenv, 'echo 13 "$0"')
    write_script(programs / "python3", 'echo 9 "$0"')
    write_script(programs / "python3.14", "exit 127")
    write_script(tmp_path / "package/bin/python", 'echo 15 "$0"')
    for name in ("dirname", "seq", "sort", "tail", "cp"):
        (programs / name).symlink_to(shutil.which(name))
    (tmp_path / ".venvs").mkdir()
    if micromamba != "missing":
        write_script(programs / "micromamba", 'cp -R package "$5"' if micromamba == "working" else "exit 1")
    env = {"PATH": str(programs), "HOME": str(tmp_path / "my home")}
    result = subprocess.run("scripts/newest-python", cwd=tmp_path, env=env, capture_output=True, text=True, check=True)
    if micromamba == "working":
        assert (result.stdout, result.stderr) == (f"{tmp_path}/.venvs/conda-python/bin/python\n", "")
    else:
        assert result.stdout == f"{pyenv}\n"
        assert "3.15 is NOT tested" in result.stderr
