"""Where Qwen Code's files are, as far as the environment alone tells."""

import sys
from functools import cached_property
from pathlib import Path

from ..facts import Setup
from .worktrees import name_to_reattach

SETTINGS_VARIABLE = "QWEN_CODE_SYSTEM_SETTINGS_PATH"
DEFAULTS_VARIABLE = "QWEN_CODE_SYSTEM_DEFAULTS_PATH"


def system_folder() -> Path:
    return Path("/Library/Application Support/QwenCode" if sys.platform == "darwin" else "/etc/qwen-code")


class QwenPaths:
    def __init__(self, setup: Setup) -> None:
        self._cwd, self._works_in, self._env = setup.agent.cwd, setup.folder, setup.env

    def expand(self, written: str) -> Path:
        """A path from a variable or a setting, which may be relative or start with `~`."""
        if written[:2] in ("~", "~/"):
            written = (self._env.get("HOME") or str(Path.home())) + written[1:]
        return self.project / written

    @cached_property
    def agents_folder(self) -> Path:
        return Path(self._cwd).resolve()

    @cached_property
    def project(self) -> Path:
        """Where the engine starts, and reads the project's settings. It goes into a worktree of its own by itself."""
        if self._works_in and not name_to_reattach(Path(self._works_in), self.agents_folder):
            return Path(self._works_in)
        return self.agents_folder

    @cached_property
    def home(self) -> Path:
        return self.expand(self._env.get("QWEN_HOME") or "~/.qwen")

    @property
    def system_settings(self) -> Path:
        return self.expand(self._env.get(SETTINGS_VARIABLE) or str(system_folder() / "settings.json"))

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
    def hook_files(self) -> list[Path]:
        """Every file that could turn hooks off in a later run. This opens none."""
        projects = dict.fromkeys((self.agents_folder, Path(self._works_in or self.agents_folder)))
        in_projects = [folder / ".qwen" / name for folder in projects for name in ("settings.json", ".env")]
        return [
            self.system_defaults,
            self.system_settings,
            self.home / "settings.json",
            self.home / ".env",
            *in_projects,
        ]
