"""The home that Gemini CLI is given: inview's extension, and the owner's files.

It is in inview's state folder, which the owner may delete at any time. So whatever Gemini saves there goes on to the
owner's own home, at each start and while Gemini runs.
"""

import json
import re
import time

from ..facts import Setup
from .chats import Chats
from .extension import write_extension
from .mirror import Mirror
from .moves import Mover
from .notes import Notes
from .own_settings import write_settings
from .paths import GeminiPaths
from .settings import Settings
from .side_calls import telemetry_settings
from .trust import Trust
from .workspace import Workspace

_TEND_EVERY = 1.0


class Home:
    def __init__(self, setup: Setup, paths: GeminiPaths, settings: Settings, workspace: Workspace) -> None:
        self._setup, self._paths, self._settings, self._workspace = setup, paths, settings, workspace
        mover = Mover(paths.owner_config, setup.agent.name, setup.tell)
        self.chats = Chats(paths, mover, setup.report)
        self._mirror, self._notes, self._trust = Mirror(paths, mover), Notes(paths, mover), Trust(setup, paths, mover)
        self._is_built = False
        self._tend_at = 0.0

    def build(self) -> dict[str, str]:
        """Returns the environment that makes Gemini use it."""
        setup, paths = self._setup, self._paths
        for folder in (paths.agent_home, paths.temp):
            folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        write_extension(setup, paths)
        settings = write_settings(setup, paths, telemetry_settings(setup, paths, self._settings))
        variables = [value for name, value in setup.env.items() if name.startswith("GEMINI_")]
        named = re.findall(r'~/([^/",]+)', json.dumps([settings, setup.agent.args, variables], ensure_ascii=False))
        self._mirror.prepare({".agents", ".env", *named})
        self._notes.prepare()
        self.chats.prepare()
        trust_file = self._trust.prepare(self._workspace.opened)
        self._is_built = True
        return setup.env | {
            "GEMINI_CLI_HOME": str(paths.agent_home),
            "GEMINI_CLI_TRUSTED_FOLDERS_PATH": str(trust_file),
        }

    def on_started_up(self) -> None:
        self._trust.on_started_up()

    def tend(self, at_once: bool = False) -> None:
        if self._is_built and (at_once or time.monotonic() >= self._tend_at):
            self._tend_at = time.monotonic() + _TEND_EVERY
            for part in (self.chats, self._mirror, self._notes, self._trust):
                part.tend()
