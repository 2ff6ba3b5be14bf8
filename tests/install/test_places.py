"""Installs that Python finds only by way of the owner's variables."""

import subprocess
import sys
from pathlib import Path

import pytest

from support.builds import inview_command, link_packages
from support.crew import fake
from support.tools_client import ToolsClient

BASE_PYTHON = sys._base_executable


@pytest.mark.parametrize("way", ["pip install --user", "PYTHONPATH"])
def test_an_agent_with_another_home_runs_and_has_its_tools(crew, tmp_path, way):
    crew.env = {"PATH": crew.env["PATH"], "HOME": str(tmp_path / "home"), "INVIEW_NO_DESKTOP": "1"}
    if way == "PYTHONPATH":
        link_packages(tmp_path / "packages")
        crew.env["PYTHONPATH"] = "packages"
    else:
        asked = subprocess.run([BASE_PYTHON, "-m", "site", "--user-site"], env=crew.env, capture_output=True, text=True)
        link_packages(Path(asked.stdout.strip()))
    crew.write({"kelly": fake(env={"HOME": str(crew.folder), "PYTHONPATH": ""})})
    up = [*inview_command(BASE_PYTHON), "-c", crew.file, "up", "--detach"]
    subprocess.run(up, env=crew.env, cwd=tmp_path, check=True)
    crew.reaches("kelly", sight="in_sight")
    (crew.folder / "mcp.py").write_text("raise SystemExit('A module of the project has been imported.')")
    with ToolsClient(crew, "kelly", BASE_PYTHON, cwd=tmp_path) as tools:
        assert "kelly" in tools.call("list_team")
