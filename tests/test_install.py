"""The ways in which people install inview, beside supervisord, which owns the import name `supervisor`."""

import shutil
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parent.parent


def run(*command, cwd):
    result = subprocess.run(command, cwd=cwd, capture_output=True, text=True)
    assert result.returncode == 0, result.stdout + result.stderr
    return result.stdout


@pytest.mark.parametrize("way", ["wheel", "git"])
def test_an_installed_inview_runs_its_demo_from_another_folder(tmp_path, monkeypatch, way):
    monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path / "user-state"))
    source, programs = tmp_path / "source", tmp_path / "venv/bin"
    shutil.copytree(ROOT, source, ignore=shutil.ignore_patterns(".*", "build", "*.egg-info", "__pycache__"))
    run(sys.executable, "-m", "venv", "--without-pip", "venv", cwd=tmp_path)
    pip = (sys.executable, "-m", "pip", "--disable-pip-version-check")
    if way == "wheel":
        run(*pip, "wheel", "--no-deps", source, cwd=tmp_path)
        (package,) = tmp_path.glob("inview-*.whl")
    else:
        for words in (
            ["init"],
            ["add", "."],
            ["-c", "user.name=t", "-c", "user.email=t@example.org", "commit", "-m", "t"],
        ):
            run("git", *words, cwd=source)
        package = f"git+{source.as_uri()}"
    run(*pip, "--python", programs / "python", "install", "--no-compile", package, "supervisor", cwd=tmp_path)
    shutil.rmtree(source)
    assert "Every step happened" in run(programs / "inview", "demo", cwd=tmp_path)
    assert run(programs / "supervisord", "--version", cwd=tmp_path).startswith("4.")
    run(programs / "python", "-c", "from inview.supervisor.cli import main; main(['--help'])", cwd=tmp_path)
