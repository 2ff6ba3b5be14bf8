"""Where Claude Code keeps its files."""

import sys
from pathlib import Path

from ....config.git_repository import find_repository
from ..common.conversations import folder_slug
from ..facts import Setup

MANAGED = Path("/Library/Application Support/ClaudeCode" if sys.platform == "darwin" else "/etc/claude-code")
LOCAL_SETTINGS = "settings.local.json"


def config_folder(setup: Setup) -> Path:
    chosen = setup.env.get("CLAUDE_CONFIG_DIR")
    return Path(setup.agent.cwd, chosen or Path(setup.env.get("HOME") or Path.home(), ".claude"))


def user_settings(setup: Setup) -> Path:
    return config_folder(setup) / "settings.json"


def project_settings(setup: Setup) -> list[Path]:
    """The one that wins comes first. The local file at the top of a repository holds for all its folders."""
    folder = Path(setup.folder or setup.agent.cwd)
    local = [top / ".claude" / LOCAL_SETTINGS for top in dict.fromkeys((_project(folder), folder))]
    return [*local, folder / ".claude/settings.json"]


def keybindings(setup: Setup) -> Path:
    return config_folder(setup) / "keybindings.json"


def managed_settings() -> list[Path]:
    return [MANAGED / "managed-settings.json", *sorted(MANAGED.glob("managed-settings.d/*.json"))]


def default_memory_folder(setup: Setup) -> Path:
    return config_folder(setup) / "projects" / folder_slug(_project(Path(setup.agent.cwd).resolve())) / "memory"


def worktree_named(setup: Setup, name: str) -> Path:
    """A name may have slashes, and its folder has `+` in their place."""
    return _project(Path(setup.folder or setup.agent.cwd)) / ".claude/worktrees" / name.replace("/", "+")


def _project(folder: Path) -> Path:
    """All worktrees of a repository are one project to the engine, and a submodule is a project of its own."""
    repository = find_repository(folder)
    for top in (folder, *folder.parents):
        if repository and top == repository.work_tree:
            return repository.main_work_tree
        if (top / ".git").is_file():
            return top
    return folder
