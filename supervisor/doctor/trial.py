"""A throwaway team of one real engine, which talks to the mock model."""

import contextlib
import sys
import time
from collections.abc import Callable, Collection
from pathlib import Path
from typing import Any

import yaml
from msgspec.structs import replace

from ...config.loader import built_in_presets
from ...config.team import Agent, TeamFile
from ...config.text import one_line, span
from ...workers.engines import all_engines
from ...workers.engines.facts import Rehearsal, Setup
from ...workers.engines.interface import Engine
from ...workers.launch.setup import make_engine
from ...workers.launch.startup_files import Kind
from ...workers.mail.delivery import ECHO_TIMEOUT, FIRST_RETRY
from ...workers.mock.server import MockModel
from ..bus.messages import Inspection
from ..client import actions, team_control
from ..client.client import Client
from ..client.status import AgentRow
from ..keeper.trial_team import TrialTeam
from .isolation import Scratch
from .shell import imitate_noise

NAME = "trial"
STEP_TIMEOUT = 60.0  # for an engine that gives no sign of having failed
# An engine that stays like this for so long is not about to do what is awaited.
_STUCK_AFTER = {"idle": 10.0, "blocked": 4.0, "limited": 0.0}
_WAKE_RETRIED_WITHIN = 2 * ECHO_TIMEOUT + FIRST_RETRY  # A busy machine can lose the first wake line.


class Stuck(Exception):
    """What was awaited will not happen. The text says how that is known."""


def bare_engine(agent: Agent, home: Path, env: dict[str, str] | None = None) -> Engine:
    """An engine with no team, which is enough for its `mock` and its version.

    It has no guard, so it must not be asked anything that reads the owner's settings.
    """
    setup = Setup(agent=agent, env=env or {"HOME": str(home)}, private=home, mail_folder=home, hook=())
    return all_engines()[agent.engine](setup)


def built_in_preset(engine: str) -> dict[str, Any]:
    """The engine's preset, with none of the owner's changes."""
    return next((preset for preset in built_in_presets().values() if preset.get("engine") == engine), {})


class Trial(contextlib.ExitStack):
    """`agent` must hold nothing of the owner's. `entry` is its entry in the config, and may change until `start`."""

    def __init__(self, agent: Agent, noisy: Collection[Kind] = ()) -> None:
        """`noisy` names the start-up files that print in the trial, as the owner's do."""
        super().__init__()
        self._agent, self._noisy = agent, noisy
        self.bridge = agent.bridge_traits
        self._past_run: str | None = None  # the one that `restart` has ended

    def __enter__(self) -> "Trial":
        with contextlib.ExitStack() as stack:
            scratch, agent = stack.enter_context(Scratch()), self._agent
            self.model = stack.enter_context(MockModel())
            self.home, self.folder = scratch.home, scratch.root / "work"
            # This is inside the agent's folder, as some engines refuse a path outside it before they ask any hook.
            self.teammates_folder = self.folder / "teammate"
            self.teammates_folder.mkdir(parents=True)
            self.engine = bare_engine(replace(agent, cwd=str(self.folder), args=()), self.home, scratch.env | agent.env)
            if not self.engine.mock:
                raise ValueError("An engine that cannot be pointed at the mock model could make paid calls.")
            self.mock = self.engine.mock
            self.entry = self._config_entry(self.mock.rehearse(self.home, self.model.url))
            self.entry["env"] |= imitate_noise(self._noisy, self.home)
            self._env = scratch.env | self.entry["env"]
            self.client = Client(str(scratch.root / "inview.yaml"))
            self.push(stack.pop_all())
        return self

    def _config_entry(self, rehearsal: Rehearsal) -> dict[str, Any]:
        agent, preset = self._agent, built_in_preset(self._agent.engine)
        entry: dict[str, Any] = preset | {
            "command": list(agent.command),
            "args": [*agent.args, *rehearsal.args],
            "env": preset.get("env", {}) | agent.env | rehearsal.env,
            "engine": agent.engine,
            "bridge": agent.bridge,
            "checks_in": agent.checks_in,
            "enable_hooks": agent.enable_hooks,
            "folder": str(self.folder),
        }
        if proxy := agent.proxy:  # It must lead to the mock model, and never to the owner's upstream.
            given = entry["env"].get(proxy.variable, "")
            upstream = given if given.startswith(self.model.url) else self.model.url
            entry["proxy"] = {"variable": proxy.variable, "upstream": upstream, "tools": proxy.tools}
        return entry

    def start(self) -> None:
        idle_command = [sys.executable, "-I", "-S", "-c", "import signal; signal.pause()"]
        agents = {NAME: self.entry, "teammate": {"command": idle_command, "folder": str(self.teammates_folder)}}
        Path(self.client.config).write_text(yaml.safe_dump({"state_dir": "state", "agents": agents}))
        TrialTeam.declare(self.client.paths)
        self.callback(self.client.close)
        self.callback(team_control.down, self.client)
        team_control.up(self.client, self._env)

    def restart(self) -> None:
        self._past_run = self.row["run"]
        actions.restart(self.client, NAME)

    def send(self, text: str) -> int:
        return actions.send(self.client, NAME, text).id

    def mail_files(self) -> list[Path]:
        team = TeamFile(self.client.paths.team).current()
        return list(make_engine(team, NAME, "", None).mail_folder().glob("*"))

    @property
    def row(self) -> AgentRow:
        return self.client.row(NAME)

    def shows(self, holds: Callable[[Inspection], object]) -> bool:
        inspection = actions.inspect(self.client, NAME)
        return bool(inspection and holds(inspection))

    def wait(self, condition: Callable[[], object], timeout: float = STEP_TIMEOUT) -> None:
        """Gives up at the first sign that the condition will not come true."""
        began = changed = time.monotonic()
        last_state = None
        while True:
            # The row is read first, so that the condition sees whatever led to that row.
            row, now = self.row, time.monotonic()
            if condition():
                return
            state = row["activity"], row["run"], row["last_hook_at"]
            if state != last_state:
                last_state, changed = state, now
            if row["run"] != self._past_run and (trouble := self._trouble(row, now - changed)):
                raise Stuck(trouble)
            if now - began > timeout:
                raise Stuck(f"Doctor waited {span(timeout)}.{self._describe_screen()}")
            time.sleep(0.05)

    def _trouble(self, row: AgentRow, unchanged_for: float) -> str | None:
        if row["sight"] in ("down", "stopped") and row["detail"]:
            return row["detail"]
        if row["sight"] == "out_of_sight" and (inspection := actions.inspect(self.client, NAME)):
            evidence = inspection.evidence
            return evidence.bridge_error or evidence.ignored or "The engine worked, and its hook did not come."
        if unchanged_for < _STUCK_AFTER.get(row["activity"], STEP_TIMEOUT):
            return None
        if row["activity"] == "idle" and row["mail_wait"]:
            retried = unchanged_for >= _WAKE_RETRIED_WITHIN
            return f"Mail waits because {row['mail_wait']}.{self._describe_screen()}" if retried else None
        if row["activity"] == "idle":
            return "The engine is idle at its prompt."
        return f"The engine stopped at {row['detail'] or 'something unknown'}.{self._describe_screen()}"

    def _describe_screen(self) -> str:
        inspection = actions.inspect(self.client, NAME)
        screen = inspection.screen if inspection else ""
        rows = [row.strip("│ ") for row in screen.splitlines() if any(map(str.isalnum, row))]
        return f" Its screen ends: {one_line(' | '.join(rows[-6:]), 400)}" if rows else ""
