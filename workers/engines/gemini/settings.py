"""Reads the owner's Gemini CLI settings."""

import os
import stat
from pathlib import Path
from typing import Any

from ..common.gemini_family import setting_values
from ..common.settings import read_commented_json
from .paths import GeminiPaths

NAME = "inview"  # The extension, its hooks and the MCP server all have this name.
UPDATE_SWITCHES = ("enableAutoUpdate", "enableAutoUpdateNotification")  # Gemini updates itself only if both are on.


class Settings:
    def __init__(self, paths: GeminiPaths) -> None:
        self._paths = paths

    def check(self) -> None:
        """Raises for a file that Gemini would refuse, since it would quote it."""
        for file in self.files():
            read_commented_json(file)

    def values(self, *keys: str) -> list[tuple[Path, Any]]:
        """Each file that has this setting, with the value. The last one wins."""
        return setting_values(self.files(), *keys)

    def value(self, *keys: str) -> Any:
        return next((value for _, value in reversed(self.values(*keys))), None)

    def files(self) -> list[Path]:
        """Gemini skips a system file that anyone but root could have written."""
        system = (self._paths.system_defaults, self._paths.system_settings)
        return [file for file in self._paths.settings_files if file not in system or _only_root_can_write(file)]

    def outranks_the_copy(self, file: Path) -> bool:
        return file in (self._paths.project_settings, self._paths.system_settings)

    def forced_updates(self) -> Path | None:
        """The file that turns the updater on again, over the agent's own settings."""
        winners = [winner for switch in UPDATE_SWITCHES for winner in self.values("general", switch)[-1:]]
        forcing = [file for file, value in winners if value and self.outranks_the_copy(file)]
        return forcing[0] if len(forcing) == len(UPDATE_SWITCHES) else None


def _only_root_can_write(file: Path) -> bool:
    if not os.path.exists(file):
        return False
    statuses = (path.stat() for path in (file, *file.absolute().parents, *file.resolve().parents))
    return all(status.st_uid == 0 and not status.st_mode & (stat.S_IWGRP | stat.S_IWOTH) for status in statuses)
