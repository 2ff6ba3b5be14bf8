"""Which version of its engine each agent was started with, and which is on disk now."""

import contextlib
import os
import threading
from collections.abc import Iterable, Mapping
from typing import NamedTuple

from ...config.paths import Paths
from ...config.team import Agent, Team
from ...workers.engines import all_engines
from ...workers.engines.common.programs import Installed, fingerprint_of, installed_version
from ...workers.launch.setup import make_setup
from ...workers.state.saved import SavedState, SavedStateFile

SETTLED_AFTER = 5.0  # An installer may still be at work on a program that changed more recently.
ASK_AGAIN_AFTER = 300.0


class Sighting(NamedTuple):
    agent: Agent
    launched: str | None  # the version that its worker last found
    last_good: str | None
    on_disk: Installed | None  # None until it is known


class InstalledVersions:
    def __init__(self, paths: Paths) -> None:
        self._paths = paths
        self._saved: dict[str, tuple[int, SavedState]] = {}
        self._versions: dict[str, str] = {}  # by fingerprint
        self._ask_at: dict[str, float] = {}

    def remember(self, known: Iterable[Installed]) -> None:
        self._versions.update(known)

    def look(self, team: Team, runs: Mapping[str, str], now: float) -> list[Sighting]:
        """`runs` has the run of each agent to look at. A program that has changed is asked in a thread."""
        fingerprints: dict[object, str | None] = {}
        sightings = []
        for name, run in runs.items():
            agent = team.agents[name]
            if not (agent.bridge_traits.reports and all_engines()[agent.engine].has_mock):
                continue
            saved = self._load(name)
            if not saved.version:
                continue
            self.remember([Installed(*saved.version)])
            folder = agent.cwd if agent.command[1:] else ""  # Only the later words can name files in it.
            program = agent.command, agent.env.get("PATH", os.environ.get("PATH")), folder
            if program not in fingerprints:
                fingerprints[program] = fingerprint_of(*program)
            on_disk = None
            if (fingerprint := fingerprints[program]) and fingerprint in self._versions:
                on_disk = Installed(fingerprint, self._versions[fingerprint])
            elif fingerprint and now >= self._ask_at.setdefault(fingerprint, now + SETTLED_AFTER):
                self._ask_at[fingerprint] = now + ASK_AGAIN_AFTER
                with contextlib.suppress(RuntimeError):  # At a limit on processes, it is asked later.
                    threading.Thread(target=self._ask, args=(team, name, run), daemon=True).start()
            sightings.append(Sighting(agent, saved.version[1], saved.good_version, on_disk))
        self._ask_at = {key: at for key, at in self._ask_at.items() if key in fingerprints.values()}
        return sightings

    def _ask(self, team: Team, name: str, run: str) -> None:
        """The program gets the run's marker, so it cannot outlive the agent."""
        with contextlib.suppress(OSError):
            setup = make_setup(team, name, run, None)
            engine = all_engines()[setup.agent.engine]
            if found := installed_version(setup, engine.version_args, engine.version_home):
                self.remember([found])

    def _load(self, name: str) -> SavedState:
        try:
            changed_at = os.stat(self._paths.agent(name, "memory.json")).st_mtime_ns
        except OSError:
            return SavedState()
        if name not in self._saved or self._saved[name][0] != changed_at:
            self._saved[name] = changed_at, SavedStateFile(self._paths, name).load()
        return self._saved[name][1]
