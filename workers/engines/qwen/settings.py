"""Reads the owner's Qwen Code settings, and finds those that turn hooks off."""

from functools import cached_property
from pathlib import Path
from typing import Any

from ..common.gemini_family import setting_values, texts_in
from ..common.options import given_words, option_values
from ..common.settings import read_commented_json
from ..facts import Cause, Json, Setup
from .paths import QwenPaths

_ENCODING = "utf-8-sig"  # Qwen Code skips a byte order mark.
_TOOL_SANDBOX = ("tools", "executionSandbox")


def read_settings(file: Path) -> Json:
    return read_commented_json(file, _ENCODING)


class Settings:
    def __init__(self, setup: Setup, paths: QwenPaths) -> None:
        self._agent, self._env, self._paths = setup.agent, setup.env, paths
        self._included_folders: tuple[str, ...] = ()

    def load(self) -> None:
        """Read what Qwen Code reads when it starts. Raises for a file that it would refuse, since it would quote it."""
        files = self._paths.settings_files
        if not self._values(*_TOOL_SANDBOX):
            files.remove(self._paths.project_settings)  # It then resets that file if it is broken, and carries on.
        for file in files:
            read_settings(file)
        folders = [folder for _, value in self._values("context", "includeDirectories") for folder in texts_in(value)]
        for value in option_values(given_words(self._agent), "--include-directories", "--add-dir"):
            folders += [part.strip() for part in value.split(",")]
        self._included_folders = tuple(folders)

    @property
    def workspace_folders(self) -> tuple[str, ...]:
        """What a search that names no folder covers."""
        return (".", *self._included_folders)

    @cached_property
    def runtime_folder(self) -> Path:
        """Where Qwen Code keeps transcripts and temporary files. Like the engine, this reads the setting only once."""
        chosen = self._env.get("QWEN_RUNTIME_DIR") or self._in_force("advanced", "runtimeOutputDir")[1]
        return self._paths.expand(chosen) if chosen and isinstance(chosen, str) else self._paths.home

    def causes(self) -> list[Cause]:
        found = []
        for keys in (("disableAllHooks",), _TOOL_SANDBOX):
            file, value = self._in_force(*keys)
            if value:
                found.append(Cause(f"{file} sets `{'.'.join(keys)}`, which turns hooks off.", "Take that setting out."))
        return found

    def _in_force(self, *keys: str) -> tuple[Path | None, Any]:
        values = self._values(*keys)
        return values[-1] if values else (None, None)

    def _values(self, *keys: str) -> list[tuple[Path, Any]]:
        """Each file that has this setting, with the value. The last one wins."""
        return setting_values(self._paths.settings_files, *keys, encoding=_ENCODING)
