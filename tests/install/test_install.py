"""The ways in which people install inview, beside supervisord, which owns the import name `supervisor`."""

import shutil
import subprocess
import sys

import pytest

from support import ROOT
from support.crew import fake, until


def run(*command, cwd):
    result = subprocess.run(command, cwd=cwd, capture_output=True, text=True)
    assert result.returncode == 0, result.stdout + result.stderr
    return result.stdout


@pytest.mark.parametrize("way", ["wheel", "git"])
def test_an_installed_inview_runs_its_demo_from_another_folder_and_follows_an_upgrade(tmp_path, crew, way):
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
    source = source.rename(tmp_path / "moved")
    assert "Every step happened" in run(programs / "inview", "demo", cwd=tmp_path)
    assert run(programs / "supervisord", "--version", cwd=tmp_path).startswith("4.")
    run(programs / "python", "-c", "from inview.supervisor.cli import main; main(['--help'])", cwd=tmp_path)

    crew.write({"kelly": fake(), "oscar": fake()})
    run(programs / "inview", "-c", crew.file, "up", "--detach", cwd=tmp_path)
    before = crew.reaches("oscar", activity="idle")
    crew.reaches("kelly", activity="idle")
    crew.order("kelly", "turn work:600")
    with (source / "hookshim/shim.py").open("a") as shim:
        shim.write("# A newer build.\n")
    run(*pip, "--python", programs / "python", "install", "--no-compile", "--no-deps", source, cwd=tmp_path)
    until(lambda: (row := crew.row("oscar"))["run"] != before["run"] and row["sight"] == "in_sight")
    crew.reaches("kelly", outdated=True, sight="in_sight", activity="working")
    assert "older build" in crew.cli("status")
    assert len(crew.desk("kelly").journal("start")) == 1
    crew.order("kelly", "esc")
    crew.reaches("kelly", outdated=False, sight="in_sight")
    assert not crew.cards()
    assert not crew.json("why", "kelly")["unseen"]
