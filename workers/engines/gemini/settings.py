"""Reads the owner's Gemini CLI settings, and finds those that turn hooks off."""

import contextlib
import os
import stat
from pathlib import Path
from typing import Any

from ....config.errors import UserError
from ....config.team import Agent
from ..common.options import option_values
from ..common.settings import dig, read_commented_json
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
        folders = [folder for _, value in self._values("context", "includeDirectories") for folder in _texts(value)]
        for words in (self._agent.command, self._agent.args):
            folders += [part for value in option_values(words, "--include-directories") for part in value.split(",")]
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
            if NAME in _texts(names):
                found.append((file, f"lists {NAME} in hooksConfig.disabled"))
        for file, patterns in self._values("security", "allowedExtensions"):
            if patterns:
                found.append((file, "sets security.allowedExtensions, which keeps out the extension with the hooks"))
        switches = self._paths.extension_switches
        if any(rule.startswith("!") for rule in _texts(_value_in(switches, NAME, "overrides"))):
            found.append((switches, f"disables the {NAME} extension, which carries the hooks"))
        return [Cause(f"{file} {does}.", f"Remove that from {file}, then restart the agent.") for file, does in found]

    def _values(self, *keys: str) -> list[tuple[Path, Any]]:
        """Each file that has this setting, with the value. The last one wins."""
        values = ((file, _value_in(file, *keys)) for file in self._paths.settings_files)
        return [(file, value) for file, value in values if value is not None]


def _value_in(file: Path, *keys: str) -> Any:
    with contextlib.suppress(OSError, UserError):  # `load` names a broken file that matters.
        return dig(read_commented_json(file), *keys)
    return None


def _texts(value: Any) -> list[str]:
    """The texts in a setting that should be a list of them."""
    return [item for item in (value if isinstance(value, list) else [value]) if isinstance(item, str)]


def _only_root_can_write(file: Path) -> bool:
    if not os.path.exists(file):
        return False
    statuses = (path.stat() for path in (file, *file.absolute().parents, *file.resolve().parents))
    return all(status.st_uid == 0 and not status.st_mode & (stat.S_IWGRP | stat.S_IWOTH) for status in statuses)
