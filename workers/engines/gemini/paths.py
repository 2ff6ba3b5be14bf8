"""Where Gemini CLI's files are, for the owner and for one agent."""

import hashlib
import re
import secrets
import sys
from functools import cached_property
from pathlib import Path

from ....config.git_repository import find_repository
from ..common.options import given_words, has_option, option_values
from ..facts import Setup

HOME, ALL_CHATS = "gemini", "gemini-chats"  # These are in the agent's private folder.
WORKTREE_OPTIONS = ("-w", "--worktree")
PROJECT_MARK = ".project_root"  # Gemini gives a project the temporary folder that has this file, with its path in it.
_IN_AN_AGENTS_HOME = re.compile(r"/agents/[^/]+/engine/gemini(/|$)")


class GeminiPaths:
    def __init__(self, setup: Setup) -> None:
        self._setup = setup
        self.agent_home = setup.private / HOME
        self.agent_config = self.agent_home / ".gemini"
        self.agent_settings = self.agent_config / "settings.json"
        self.all_chats = setup.private / ALL_CHATS
        self.link_list = setup.private / "gemini-links.json"  # It names the links that the last launch made.
        self.seen_logins = setup.private / "gemini-logins.json"
        self.given_settings = setup.private / "gemini-settings.json"
        self.start_trust = setup.private / "gemini-trust.json"
        self.telemetry = setup.private / "gemini-telemetry.log"
        self.folder_links = setup.private / "gemini-folders"
        system = "/Library/Application Support/GeminiCli" if sys.platform == "darwin" else "/etc/gemini-cli"
        self.system_settings = Path(setup.env.get("GEMINI_CLI_SYSTEM_SETTINGS_PATH") or Path(system, "settings.json"))
        self.system_defaults = Path(
            setup.env.get("GEMINI_CLI_SYSTEM_DEFAULTS_PATH") or self.system_settings.with_name("system-defaults.json")
        )

    @cached_property
    def worktree(self) -> Path | None:
        """The one that `--worktree` asks for. inview names it if the owner has not, to know where Gemini will work."""
        agent = self._setup.agent
        words = given_words(agent)
        if self._setup.folder or not has_option(words, *WORKTREE_OPTIONS):
            return None
        if not (repository := find_repository(Path(agent.cwd).resolve())):
            return None
        name = next(iter(option_values(words, *WORKTREE_OPTIONS)), "").strip() or f"{agent.name}-{secrets.token_hex(3)}"
        return repository.shared_folder.parent / ".gemini" / "worktrees" / name

    @cached_property
    def project(self) -> Path:
        """The folder that Gemini works in."""
        return Path(self._setup.folder or self.worktree or self._setup.agent.cwd).resolve()

    @cached_property
    def owner_config(self) -> Path:
        return Path(self._owners("GEMINI_CLI_HOME") or self._setup.env.get("HOME") or Path.home(), ".gemini")

    def _owners(self, variable: str) -> str | None:
        """A tmux server that an agent started hands that agent's home on to the shell in which `up` is typed."""
        value = self._setup.env.get(variable)
        return None if value and _IN_AN_AGENTS_HOME.search(value) else value

    @cached_property
    def temp(self) -> Path:
        """Gemini's temporary folder for the project, in the agent's home. Its file tools may write there."""
        return self.agent_config / "tmp" / hashlib.sha256(bytes(self.project)).hexdigest()[:12]

    @property
    def chats(self) -> Path:
        """The agent's transcripts are kept outside `temp`, so that its file tools cannot change them."""
        return self.all_chats / self.temp.name

    @property
    def owner_settings(self) -> Path:
        return self.owner_config / "settings.json"

    @property
    def owner_trust(self) -> Path:
        return Path(self._owners("GEMINI_CLI_TRUSTED_FOLDERS_PATH") or self.owner_config / "trustedFolders.json")

    @property
    def project_settings(self) -> Path:
        """Gemini reads them before it moves into a new worktree."""
        return Path(self._setup.folder or self._setup.agent.cwd).resolve() / ".gemini" / "settings.json"

    @property
    def settings_files(self) -> list[Path]:
        """A later file overrides an earlier one."""
        return [self.system_defaults, self.owner_settings, self.project_settings, self.system_settings]

    @property
    def extension_switches(self) -> Path:
        return self.owner_config / "extensions" / "extension-enablement.json"
