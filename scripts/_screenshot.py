"""Runs a team in which Kelly's hooks die, and saves the dashboard as it then looks. See scripts/screenshot."""

import asyncio
import re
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

BUILD = "import time\nwhile True: print('built', flush=True); time.sleep(9)"
NAMES = ("michael", "kelly", "oscar", "pam")


def write_config(folder: Path) -> Path:
    agents: dict[str, dict] = {name: {"preset": "fake", "folder": name, "args": ["--desk", "."]} for name in NAMES}
    agents["builds"] = {"command": [sys.executable, "-c", BUILD]}
    for name in NAMES:
        (folder / name).mkdir(parents=True)
    config = {"lead": "michael", "state_dir": "state", "agents": agents}
    (folder / "inview.yaml").write_text(yaml.safe_dump(config, sort_keys=False))
    return folder / "inview.yaml"


def work(client: Client, folder: Path) -> None:
    michael, kelly, oscar, pam = (Desk(folder / name) for name in NAMES)
    wait_for(lambda: all(client.row(name)["sight"] == "in_sight" for name in NAMES), 60, "Somebody did not check in.")
    michael.order("turn work:8")
    kelly.order("turn work:6 sleep:9 work:200")
    oscar.order("turn work:4 sleep:16 work:10 sleep:20 work:200")
    time.sleep(20)
    pam.order("turn work:7 sleep:10 work:9")
    time.sleep(25)
    kelly.order("hooks off")
    wait_for(client.cards, 60, "No card came.")
    actions.send(client, "kelly", "Please look at the March invoices.")
    time.sleep(30)


async def snapshot(config: str, size: tuple[int, int]) -> str:
    dashboard = Dashboard(config)
    async with dashboard.run_test(size=size) as pilot:
        await pilot.press("z", "z", "z")  # This zooms to 2 s a cell.
        await pilot.pause(4)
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
    Path(file).write_text(svg, "utf-8")


if __name__ == "__main__":
    main(*sys.argv[1:])
