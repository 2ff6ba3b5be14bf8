"""Looks for end-of-turn hooks other than inview's. The engine keeps only the last one's reply."""

import contextlib
import re
from collections.abc import Iterable, Iterator
from pathlib import Path

from ....config.git_repository import find_repository
from ..common.options import given_words, option_values
from ..facts import Setup
from . import paths

_OWNERS = ("settings.json", "config.json", "hooks/*.json")
_PROJECTS = (".github/hooks/*.json", ".github/copilot/settings*.json", ".claude/settings*.json")
_PLUGINS = ("*.json", "*/*.json", ".github/plugin/*.json")  # A manifest holds its hooks, or names their file.


def has_stop_hook(setup: Setup) -> bool:
    return any(map(_names_stop_hook, _hook_files(setup)))


def _hook_files(setup: Setup) -> Iterator[Path]:
    config, start = paths.config_folder(setup), Path(setup.folder or setup.agent.cwd).resolve()
    yield from _matching(config, _OWNERS)
    yield from _matching(paths.managed_settings().parent, ("*.json", "policy.d/*.json"))
    given = (start / folder for folder in option_values(given_words(setup.agent), "--plugin-dir"))
    for plugin in (*_matching(config, ("installed-plugins/*/*",)), *given):
        yield from _matching(plugin, _PLUGINS)
    repository = find_repository(start)
    for folder in (start, *start.parents):
        yield from _matching(folder, _PROJECTS)
        if repository and folder == repository.work_tree:
            return


def _matching(folder: Path, patterns: Iterable[str]) -> Iterator[Path]:
    for pattern in patterns:
        with contextlib.suppress(OSError):
            yield from folder.glob(pattern)


def _names_stop_hook(settings: Path) -> bool:
    try:
        return bool(re.search(rb'"(agentStop|Stop)"\s*:', settings.read_bytes()))
    except OSError:
        return False
