"""Reads the owner's trusted folders, and spares them a dialog for each folder that their config already names."""

import contextlib
import json
import os
from collections.abc import Sequence
from pathlib import Path

from ....config.errors import UserError
from ....config.paths import replace_file
from ..common.options import given_words, has_option
from ..common.settings import read_commented_json, read_json
from ..facts import Json, Setup
from .moves import Mover, copy_over, replace_link
from .paths import GeminiPaths
from .settings import Settings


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


def why_no_tools(setup: Setup, paths: GeminiPaths, settings: Settings) -> str | None:
    """In a folder that has no rule Gemini asks, and that dialog has a card of its own."""
    if not setup.tools or _skips_trust(setup) or settings.value("security", "folderTrust", "enabled") is False:
        return None
    if is_trusted(paths.project, read_rules(paths)) is not False:
        return None
    return f"{paths.owner_trust} says not to trust {paths.project}, where Gemini CLI then starts no MCP server."


def _skips_trust(setup: Setup) -> bool:
    return setup.env.get("GEMINI_CLI_TRUST_WORKSPACE") == "true" or has_option(given_words(setup.agent), "--skip-trust")


class Trust:
    """Gemini reads the rules once, as it starts. Only then are the folders added, so no nested Gemini trusts them."""

    def __init__(self, setup: Setup, paths: GeminiPaths, mover: Mover) -> None:
        self._setup, self._paths, self._mover = setup, paths, mover
        self._link = paths.agent_config / "trustedFolders.json"
        self._is_widened = self._is_linked = False

    def prepare(self, opened: Sequence[Path]) -> Path:
        """Returns the file that Gemini is to read."""
        self.tend()
        self._is_linked = False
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
                self._hand_back_answers()
                replace_link(self._link, self._paths.owner_trust)
                self._is_widened, self._is_linked = False, True
            self.tend()

    def tend(self) -> None:
        with self._mover.trying(self._link):
            self._hand_back_answers()
            if self._is_linked and (rules := read_rules(self._paths)) != read_json(self._paths.start_trust):
                replace_file(str(self._paths.start_trust), json.dumps(rules).encode())

    def _hand_back_answers(self) -> None:
        """An answer is saved over the link, with all that Gemini was shown. Only the answer goes to the owner."""
        shown, saved = read_json(self._paths.start_trust), {} if self._link.is_symlink() else read_json(self._link)
        if not (saved and self._paths.start_trust.exists()):
            return
        if answers := {folder: rule for folder, rule in saved.items() if shown.get(folder) != rule}:
            try:
                rules = read_commented_json(self._paths.owner_trust) | answers
            except UserError:
                return  # The answer waits until the owner has mended the file.
            replace_file(str(draft := self._link.with_suffix(".tmp")), json.dumps(rules, indent=2).encode())
            copy_over(draft, self._paths.owner_trust)
            draft.unlink()
        replace_link(self._link, self._paths.owner_trust)
        self._is_linked = True

    def _trusts_own_folder(self, rules: Json) -> bool:
        setup = self._setup
        if _skips_trust(setup):
            return True
        return all(is_trusted(folder, rules) for folder in (self._paths.project, Path(setup.agent.cwd).resolve()))
