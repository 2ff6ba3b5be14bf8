"""Where Qwen Code's files are, as far as the environment alone tells."""

import sys
from functools import cached_property
from pathlib import Path

from ..facts import Setup

SYSTEM_FOLDER = Path("/Library/Application Support/QwenCode" if sys.platform == "darwin" else "/etc/qwen-code")
DEFAULTS_VARIABLE = "QWEN_CODE_SYSTEM_DEFAULTS_PATH"


class QwenPaths:
    def __init__(self, setup: Setup) -> None:
        self._cwd, self._env = setup.agent.cwd, setup.env

    def expand(self, written: str) -> Path:
        """A path from a variable or a setting, which may be relative or start with `~`."""
        if written[:2] in ("~", "~/"):
            written = (self._env.get("HOME") or str(Path.home())) + written[1:]
        return self.project / written

    @cached_property
    def project(self) -> Path:
        return Path(self._cwd).resolve()

    @cached_property
    def home(self) -> Path:
        return self.expand(self._env.get("QWEN_HOME") or "~/.qwen")

    @property
    def system_settings(self) -> Path:
        return self.expand(self._env.get("QWEN_CODE_SYSTEM_SETTINGS_PATH") or str(SYSTEM_FOLDER / "settings.json"))

    @property
    def system_defaults(self) -> Path:
        usual = self.system_settings.with_name("system-defaults.json")
        return self.expand(self._env.get(DEFAULTS_VARIABLE) or str(usual))

    @property
    def project_settings(self) -> Path:
        return self.project / ".qwen/settings.json"

    @property
    def settings_files(self) -> list[Path]:
        """A later file overrides an earlier one."""
        return [self.system_defaults, self.home / "settings.json", self.project_settings, self.system_settings]

    @property
    def env_files(self) -> list[Path]:
        return [self.home / ".env", self.project / ".qwen/.env"]
