"""Reads the owner's Qwen Code settings, and finds those that turn hooks off."""

import contextlib
import re
from collections.abc import Iterator
from functools import cached_property
from pathlib import Path
from typing import Any

from ....config.errors import UserError
from ..common.gemini_family import setting_values, texts_in
from ..common.options import given_words, split_options
from ..common.settings import dig, read_commented_json
from ..facts import Cause, Json, Setup
from .command_line import FOLDER_LISTS
from .paths import QwenPaths

OWN_NAME = "inview"  # The group of hooks and the MCP server both have this name.
_ENCODING = "utf-8-sig"  # Qwen Code skips a byte order mark.
_HOOKS_OFF = "disableAllHooks"
_TOOL_SANDBOX = ("tools", "executionSandbox")
_PERMISSION_HOOK = re.compile(rb"""PermissionRequest["']?\s*:""")  # a key in JSON or YAML


def read_settings(file: Path) -> Json:
    return read_commented_json(file, _ENCODING)


def _linked_folder(extension: Path) -> Path | None:
    """`qwen extensions link` leaves an extension where it is."""
    try:
        installed = read_settings(extension / ".qwen-extension-install.json")
        return Path(installed["source"]) if installed.get("type") == "link" else None
    except (OSError, ValueError, KeyError, TypeError, UserError):
        return None


class Settings:
    def __init__(self, setup: Setup, paths: QwenPaths) -> None:
        self._agent, self._env, self._paths = setup.agent, setup.env, paths
        self._included_folders: dict[str, None] = {}

    def load(self) -> None:
        """Read what Qwen Code reads when it starts. Raises for a file that it would refuse, since it would quote it."""
        files = self._paths.settings_files
        if not self._values(*_TOOL_SANDBOX):
            files.remove(self._paths.project_settings)  # It then resets that file if it is broken, and carries on.
        for file in files:
            read_settings(file)
        self._note_included_folders()
        for option in split_options(given_words(self._agent)):
            if option.name in FOLDER_LISTS:
                values = filter(None, (option.attached, *option.following))
                self._included_folders |= dict.fromkeys(map(str.strip, ",".join(values).split(",")))

    def workspace_folders(self) -> tuple[str, ...]:
        """What a search that names no folder covers. `/directory add` saves its folder in the project's settings."""
        self._note_included_folders()
        return (".", *self._included_folders)

    def _note_included_folders(self) -> None:
        """One that is taken out of the settings stays in the running engine's workspace."""
        for _, value in self._values("context", "includeDirectories"):
            self._included_folders |= dict.fromkeys(texts_in(value))

    def overrides(self) -> Json:
        """What must go above the owner's and the project's settings, since they say otherwise."""
        found: Json = {}
        if any(value is not False for _, value in self._values("agents", "crossSessionMessaging")):
            found["agents"] = {"crossSessionMessaging": False}
        files = [file for file, value in self._values(_HOOKS_OFF) if value]
        if self._agent.enable_hooks and files and self._paths.system_settings not in files:
            found[_HOOKS_OFF] = False
        return found

    def has_permission_hook(self) -> bool:
        """Whether a setting, extension, skill or subagent has a hook besides inview's that could answer a request."""
        lists = (groups for _, groups in self._values("hooks", "PermissionRequest") if isinstance(groups, list))
        if any(dig(group, "name") != OWN_NAME for groups in lists for group in groups):
            return True
        for file in self._other_hook_files():
            with contextlib.suppress(OSError):
                if file.is_file() and _PERMISSION_HOOK.search(file.read_bytes()):
                    return True
        return False

    def _other_hook_files(self) -> Iterator[Path]:
        home, project = self._paths.home, self._paths.project
        extensions = [_linked_folder(folder) or folder for folder in home.glob("extensions/*")]
        for folder in extensions:
            yield from (*folder.glob("*.json"), *folder.glob("hooks/*.json"))
        for folder in (home, self._paths.expand("~/.agents"), project / ".qwen", project / ".agents", *extensions):
            yield from (*folder.glob("skills/*/SKILL.md"), *folder.glob("agents/*.md"))

    def sets_telemetry(self) -> bool:
        return bool(self._values("telemetry", "enabled"))

    @cached_property
    def runtime_folder(self) -> Path:
        """Where Qwen Code keeps transcripts and temporary files. Like the engine, this reads the setting only once."""
        chosen = self._env.get("QWEN_RUNTIME_DIR") or self._in_force("advanced", "runtimeOutputDir")[1]
        return self._paths.expand(chosen) if chosen and isinstance(chosen, str) else self._paths.home

    def causes(self) -> list[Cause]:
        found = []
        file, value = self._in_force(_HOOKS_OFF)
        if value and _HOOKS_OFF not in self.overrides():
            if file == self._paths.system_settings:
                remedy = "Ask whoever manages this machine to take that setting out."
            else:
                remedy = "Set `enable_hooks: true` for this agent, which turns on your own and the project's hooks too."
            found.append(Cause(f"{file} sets `{_HOOKS_OFF}`, which turns hooks off.", remedy))
        file, value = self._in_force(*_TOOL_SANDBOX)
        if value:
            finding = f"{file} sets `{'.'.join(_TOOL_SANDBOX)}`, which turns hooks off."
            found.append(Cause(finding, "Take that setting out."))
        return found

    def _in_force(self, *keys: str) -> tuple[Path | None, Any]:
        values = self._values(*keys)
        return values[-1] if values else (None, None)

    def _values(self, *keys: str) -> list[tuple[Path, Any]]:
        """Each file that has this setting, with the value. The last one wins."""
        return setting_values(self._paths.settings_files, *keys, encoding=_ENCODING)
