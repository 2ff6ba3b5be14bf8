"""Reads the owner's trusted folders, and spares them a dialog for each folder that their config already names."""

import contextlib
import json
import os
from collections.abc import Sequence
from pathlib import Path

from ....config.errors import UserError
from ....config.paths import replace_file
from ..common.options import given_words, has_option
from ..common.settings import read_commented_json
from ..facts import Json, Setup
from .moves import Mover, copy_over, replace_link
from .paths import GeminiPaths


def read_rules(paths: GeminiPaths) -> Json:
    """Gemini itself names a file that is broken."""
    with contextlib.suppress(OSError, UserError):
        return read_commented_json(paths.owner_trust)
    return {}


def is_trusted(folder: Path, rules: Json) -> bool | None:
    """The longest rule that covers the folder decides. None means that Gemini would ask."""
    for path in sorted(rules, key=len, reverse=True):
        covered = os.path.dirname(path) if rules[path] == "TRUST_PARENT" else path
        if folder.is_relative_to(os.path.realpath(covered)):
            return rules[path] != "DO_NOT_TRUST"
    return None


class Trust:
    """Gemini reads the rules once, as it starts. Only then are the folders added, so no nested Gemini trusts them."""

    def __init__(self, setup: Setup, paths: GeminiPaths, mover: Mover) -> None:
        self._setup, self._paths, self._mover = setup, paths, mover
        self._link = paths.agent_config / "trustedFolders.json"
        self._is_widened = self._is_linked = False

    def prepare(self, opened: Sequence[Path]) -> Path:
        """Returns the file that Gemini is to read."""
        rules = read_rules(self._paths)
        undecided = {str(folder): "TRUST_FOLDER" for folder in opened if is_trusted(folder, rules) is None}
        if not undecided or not self._trusts_own_folder(rules):  # In an untrusted folder, Gemini asks about no others.
            return self._paths.owner_trust
        replace_file(str(self._paths.start_trust), json.dumps(rules | undecided).encode())
        replace_link(self._link, self._paths.start_trust)
        self._is_widened = True
        return self._link

    def on_started_up(self) -> None:
        if self._is_widened:
            with self._mover.trying(self._link):
                replace_link(self._link, self._paths.owner_trust)
                self._is_widened, self._is_linked = False, True

    def tend(self) -> None:
        """An answer at the agent's terminal is saved over the link."""
        if self._is_linked and self._link.is_file() and not self._link.is_symlink():
            with self._mover.trying(self._link):
                copy_over(self._link, self._paths.owner_trust)
                replace_link(self._link, self._paths.owner_trust)

    def _trusts_own_folder(self, rules: Json) -> bool:
        setup = self._setup
        if setup.env.get("GEMINI_CLI_TRUST_WORKSPACE") == "true" or has_option(
            given_words(setup.agent), "--skip-trust"
        ):
            return True
        return all(is_trusted(folder, rules) for folder in (self._paths.project, Path(setup.agent.cwd).resolve()))
