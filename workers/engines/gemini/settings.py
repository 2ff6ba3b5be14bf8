"""Reads the owner's Gemini CLI settings, and finds those that turn hooks off."""

import os
import stat
from pathlib import Path
from typing import Any

from ....config.team import Agent
from ..common.gemini_family import setting_values, texts_in
from ..common.options import given_words, option_values
from ..common.settings import read_commented_json
from ..facts import Cause
from .paths import GeminiPaths

NAME = "inview"  # The extension, its hooks and the MCP server all have this name.


class Settings:
    def __init__(self, agent: Agent, paths: GeminiPaths) -> None:
        self._agent, self._paths = agent, paths
        self._included_folders: tuple[str, ...] = ()

    def load(self) -> None:
        """Read what Gemini reads when it starts. Raises for a file that it would refuse, since it would quote it."""
        read_commented_json(self._paths.owner_settings)
        read_commented_json(self._paths.project_settings)
        if _only_root_can_write(self._paths.system_settings):  # Gemini skips it otherwise.
            read_commented_json(self._paths.system_settings)
        folders = [folder for _, value in self._values("context", "includeDirectories") for folder in texts_in(value)]
        for value in option_values(given_words(self._agent), "--include-directories"):
            folders += value.split(",")
        self._included_folders = tuple(folders)

    @property
    def workspace_folders(self) -> tuple[str, ...]:
        """What a search that names no folder covers."""
        return (".", *self._included_folders)

    def causes(self) -> list[Cause]:
        found = []
        for file, enabled in self._values("hooksConfig", "enabled")[-1:]:
            if not enabled:
                found.append((file, "sets hooksConfig.enabled to false"))
        for file, names in self._values("hooksConfig", "disabled"):
            if NAME in texts_in(names):
                found.append((file, f"lists {NAME} in hooksConfig.disabled"))
        for file, patterns in self._values("security", "allowedExtensions"):
            if patterns:
                found.append((file, "sets security.allowedExtensions, which keeps out the extension with the hooks"))
        switches = self._paths.extension_switches
        rules = [rule for _, value in setting_values([switches], NAME, "overrides") for rule in texts_in(value)]
        if any(rule.startswith("!") for rule in rules):
            found.append((switches, f"disables the {NAME} extension, which carries the hooks"))
        return [Cause(f"{file} {does}.", f"Remove that from {file}, then restart the agent.") for file, does in found]

    def _values(self, *keys: str) -> list[tuple[Path, Any]]:
        """Each file that has this setting, with the value. The last one wins."""
        return setting_values(self._paths.settings_files, *keys)


def _only_root_can_write(file: Path) -> bool:
    if not os.path.exists(file):
        return False
    statuses = (path.stat() for path in (file, *file.absolute().parents, *file.resolve().parents))
    return all(status.st_uid == 0 and not status.st_mode & (stat.S_IWGRP | stat.S_IWOTH) for status in statuses)
