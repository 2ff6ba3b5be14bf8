"""Runs a team in which Kelly's hooks die, Oscar asks and Pam finishes, and saves the dashboard as it then looks."""

import asyncio
import re
import shlex
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import yaml

from inview.supervisor.client import actions, team_control
from inview.supervisor.client.client import Client
from inview.supervisor.client.waiting import wait_for
from inview.supervisor.dashboard.app import Dashboard
from inview.workers.fake.desk import Desk

QUESTION = "The export works, and its tests pass. Should it include cancelled invoices too?"
BRANCHES = ("main", "invoices", "fix-tax", "csv")
NAMES = ("michael", "kelly", "oscar", "pam")


def write_config(folder: Path) -> Path:
    agents: dict[str, dict] = {name: {"preset": "fake", "folder": name, "args": ["--desk", "."]} for name in NAMES}
    for name, branch in zip(NAMES, BRANCHES, strict=True):
        subprocess.run(["git", "init", "--quiet", "--initial-branch", branch, folder / name], check=True)
    config = {"state_dir": "state", "agents": agents}
    (folder / "inview.yaml").write_text(yaml.safe_dump(config, sort_keys=False))
    return folder / "inview.yaml"


def work(client: Client, folder: Path) -> None:
    michael, kelly, oscar, pam = (Desk(folder / name) for name in NAMES)
    wait_for(lambda: all(client.row(name)["sight"] == "in_sight" for name in NAMES), 60, "Somebody did not check in.")

    def give(name: str, desk: Desk, job: str, steps: str) -> None:
        desk.order(f"plan {steps}")
        actions.send(client, name, job)

    pam.order(shlex.join(["answers", QUESTION]))
    give("michael", michael, "Plan the move to the new billing API", "work:9 sleep:8 work:200")
    give("kelly", kelly, "Look at the March invoices", "work:6 sleep:4 work:200")
    give("oscar", oscar, "Fix the rounding of taxes", "work:4 sleep:10 work:14 'ask:git push origin fix-tax'")
    give("pam", pam, "Export invoices as CSV", "work:7 sleep:6 work:9")
    time.sleep(18)
    kelly.order("hooks off")
    wait_for(lambda: len(client.cards()) == 2 and client.row("pam")["done"], 90, "The cards did not come.")
    time.sleep(3)


async def snapshot(config: str, size: tuple[int, int]) -> str:
    dashboard = Dashboard(config)
    async with dashboard.run_test(size=size) as pilot:
        await pilot.pause(2)
        await pilot.press("z", "z", "z", "end")  # This zooms to 2 s a cell, and selects Pam.
        await pilot.pause(2)
        svg = dashboard.export_screenshot()
    return re.sub(r"@font-face \{.*?\}", "", svg, flags=re.DOTALL)  # It would fetch a font from the web.


def main(file: str, columns: str, rows: str) -> None:
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch, "office")
        client = Client(str(write_config(folder)))
        try:
            team_control.up(client)
            work(client, folder)
            svg = asyncio.run(snapshot(client.config, (int(columns), int(rows))))
        finally:
            team_control.down(client)
            client.close()
    if scratch in svg:
        raise SystemExit("The picture shows a path of this machine, so it was not saved.")
    Path(file).write_text(svg, "utf-8")


if __name__ == "__main__":
    main(*sys.argv[1:])
