"""`demo`: a tour with real processes and fake engines. It says only what the processes report."""

import signal
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import TypeVar

import click
import yaml

from ...config.errors import UserError
from ...workers.fake.desk import Desk
from ..client import actions, team_control
from ..client.client import Client
from ..client.waiting import wait_for
from .output import say, say_wrapped
from .status import show_status

STEP_TIMEOUT = 15.0
T = TypeVar("T")


@click.command()
def demo() -> None:
    """Take a short tour with fake engines. It needs no account and no config."""
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    with tempfile.TemporaryDirectory(prefix="inview-demo-") as folder:
        client = Client(str(_write_config(Path(folder))))
        try:
            _tour(client, Desk(Path(folder, "michael")), Desk(Path(folder, "kelly")))
        finally:
            team_control.down(client)
            client.close()
    say("\nEvery step happened, and nothing is left running.", "green", bold=True)


def _write_config(folder: Path) -> Path:
    agents: dict[str, dict] = {}
    for name in ("michael", "kelly"):
        (folder / name).mkdir()
        agents[name] = {"preset": "fake", "folder": name, "args": ["--desk", "."]}
    agents["builds"] = {"command": [sys.executable, "-uc", "import time\nwhile True: print('built'); time.sleep(1)"]}
    config = {"lead": "michael", "state_dir": "state", "watchdog": {"grace": "10s", "confirm": "1s"}, "agents": agents}
    (folder / "inview.yaml").write_text(yaml.safe_dump(config | {"notify_desktop": False}, sort_keys=False))
    return folder / "inview.yaml"


def _expect(what: str, condition: Callable[[], T | None]) -> T:
    return wait_for(condition, STEP_TIMEOUT, f"The demo failed: it waited {STEP_TIMEOUT:g} s for {what}.")


def _step(heading: str) -> None:
    if sys.stdout.isatty():
        time.sleep(2)  # The owner needs time to read the last step.
    say(f"\n{heading}", "cyan", bold=True)


def _tour(client: Client, michael: Desk, kelly: Desk) -> None:
    def sight(name: str) -> str:
        return client.row(name)["sight"]

    say("1. Michael (the lead), Kelly and a build command with no hooks start.", "cyan", bold=True)
    team_control.up(client)
    _expect("check-ins", lambda: [*map(sight, client.names())] == ["in_sight", "in_sight", "unwatched"])
    show_status(client.status())

    _step("2. Kelly's hooks die without a word, and she works on.")
    began = time.monotonic()
    kelly.order("hooks off", "turn work:60")
    (card,) = _expect("the card", client.cards)
    say(f"After {time.monotonic() - began:.1f} s:")
    show_status(client.status())

    _step("3. Mail for Kelly is held, and Michael is told.")
    text = "Please look at the March invoices."
    sent = actions.send(client, "kelly", text)
    say_wrapped(f"Mail {sent.id} is {sent.state}: {sent.why}.")
    _expect("Michael to be told", lambda: "Kelly is out of sight" in michael.mail())
    if sent.state != "held" or text in kelly.mail():
        raise UserError("The demo failed: Kelly's mail was not held.")
    say_wrapped(f"Michael's engine received:\n{michael.mail()}")

    _step("4. Restart & Continue brings Kelly back, and her mail arrives.")
    say_wrapped(actions.restart(client, "kelly"))
    _expect("the card to clear", lambda: sight("kelly") == "in_sight" and not client.cards())
    _expect("the mail", lambda: text in kelly.mail())
    say_wrapped(f"Card {card['id']} has cleared. Kelly's engine received:\n{kelly.mail()}")

    _step("5. Michael's worker is killed, and returns.")
    before = client.row("michael")
    say_wrapped(actions.kill(client, "michael"))
    _expect(
        "Michael to return", lambda: sight("michael") == "in_sight" and client.row("michael")["run"] != before["run"]
    )
    _expect("the rest of the mail", lambda: all(letter["state"] == "delivered" for letter in client.mail()))
    show_status(client.status())
