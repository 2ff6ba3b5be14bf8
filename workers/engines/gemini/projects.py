"""Finds the folder in which Gemini CLI keeps a project's conversations, by its own rules."""

import itertools
import os
import re
from pathlib import Path

from ..common.settings import read_json
from .moves import entries
from .paths import PROJECT_MARK

_MARKED = ("tmp", "history")


def project_of(folder: Path) -> Path | None:
    try:
        return Path(os.fsdecode(root)) if (root := (folder / PROJECT_MARK).read_bytes().strip()) else None
    except OSError:
        return None


def is_abandoned(folder: Path) -> bool:
    """Whether its project has been renamed or removed."""
    return bool((project := project_of(folder)) and not os.path.exists(project))


def find_folder(config: Path, project: Path) -> Path | None:
    registered = _registry(config).get(str(project))
    if registered and _is_free(config, registered, project):
        return config / "tmp" / registered
    folders = (folder for base in _MARKED for folder in entries(config / base))
    return next((config / "tmp" / folder.name for folder in folders if project_of(folder) == project), None)


def claim_folder(config: Path, project: Path) -> Path:
    """Gemini adopts a folder that has the project's mark, so its list of projects is left alone."""
    stem = re.sub(r"[^a-z0-9]+", "-", project.name.lower()).strip("-") or "project"
    taken = set(_registry(config).values())
    names = itertools.chain([stem], (f"{stem}-{number}" for number in itertools.count(1)))
    free = (config / "tmp" / name for name in names if name not in taken and _is_free(config, name, project))
    folder = find_folder(config, project)
    while not (folder and _mark(folder, project)):
        folder = next(free)
    return folder


def _mark(folder: Path, project: Path) -> bool:
    """False if another project has just taken the folder."""
    folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    try:
        with (folder / PROJECT_MARK).open("xb") as mark:
            mark.write(bytes(project))
    except FileExistsError:
        return project_of(folder) == project
    return True


def _is_free(config: Path, name: str, project: Path) -> bool:
    return all(project_of(config / base / name) in (None, project) for base in _MARKED)


def _registry(config: Path) -> dict[str, str]:
    """Gemini ignores all of a list that has a bad entry."""
    projects = read_json(config / "projects.json").get("projects")
    if not isinstance(projects, dict):
        return {}
    is_valid = all(isinstance(name, str) and re.fullmatch(r"[a-z0-9-]+", name) for name in projects.values())
    return projects if is_valid else {}
