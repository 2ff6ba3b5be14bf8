"""The folders that Gemini CLI's file tools may use. It refuses any other path before it asks a hook."""

import contextlib
import os
import sys
from functools import cached_property
from pathlib import Path

from ..common.gemini_family import texts_in
from ..common.options import given_words, option_values
from ..facts import Setup
from .moves import replace_link
from .paths import GeminiPaths
from .settings import Settings
from .trust import is_trusted, read_rules

_OPTION = "--include-directories"


class Workspace:
    def __init__(self, setup: Setup, paths: GeminiPaths, settings: Settings) -> None:
        self._setup, self._paths, self._settings = setup, paths, settings
        self.searched: tuple[str, ...] = (".",)  # This is what a search that names no folder covers.

    @property
    def project(self) -> Path:
        return self._paths.project

    @cached_property
    def opened(self) -> list[Path]:
        """Those of `folders.read` and `folders.write` that Gemini would not have without inview."""
        if not (folders := self._setup.agent.folders):
            return []
        # On macOS, Gemini's sandbox for tools lets commands write in every folder of the workspace.
        makes_writable = sys.platform == "darwin" and self._settings.value("security", "toolSandboxing")
        asked = (*(folders.write or ()), *(() if makes_writable else folders.read))
        has = [self.project, *(self._real(folder) for folder in self._included)]
        real = dict.fromkeys(Path(folder).resolve() for folder in asked)
        return [folder for folder in real if not any(folder.is_relative_to(other) for other in has)]

    def prepare(self) -> list[str]:
        """Returns the options that add the opened folders."""
        usable = [folder for folder in self.opened if self._is_usable(folder)]
        self.searched = (".", *self._included, *map(str, usable))
        return [word for number, folder in enumerate(usable) for word in (_OPTION, self._spelling(folder, number))]

    @cached_property
    def _included(self) -> list[str]:
        """The folders that the owner has given Gemini itself."""
        lists = self._settings.values("context", "includeDirectories")
        words = option_values(given_words(self._setup.agent), _OPTION)
        typed = (folder.strip() for word in words for folder in word.split(","))
        return [*(folder for _, value in lists for folder in texts_in(value)), *filter(None, typed)]

    def _real(self, folder: str) -> Path:
        home = self._paths.owner_config.parent
        return Path(os.path.realpath(home / folder[2:] if folder[:2] in ("~", "~/") else self.project / folder))

    def _is_usable(self, folder: Path) -> bool:
        """Gemini fails at its start if a folder is missing, and could not make one outside its workspace."""
        if is_trusted(folder, read_rules(self._paths)) is False:
            self._setup.tell(f"{self._paths.owner_trust} says not to trust {folder}, so Gemini CLI cannot use it.")
            return False
        folders = self._setup.agent.folders
        if not folder.suffix and folders and folder in (Path(path).resolve() for path in folders.write or ()):
            with contextlib.suppress(OSError):
                folder.mkdir(exist_ok=True)
        return folder.is_dir()

    def _spelling(self, folder: Path, number: int) -> str:
        """Gemini splits the option's value at commas, and trims it."""
        if "," not in str(folder) and not str(folder)[-1].isspace():
            return str(folder)
        self._paths.folder_links.mkdir(exist_ok=True)
        replace_link(link := self._paths.folder_links / str(number), folder)
        return str(link)
