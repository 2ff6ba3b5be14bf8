"""Where Gemini CLI's files are, for the owner and for one agent."""

import hashlib
from functools import cached_property
from pathlib import Path

from ..facts import Setup


class GeminiPaths:
    def __init__(self, setup: Setup) -> None:
        self._setup = setup
        self.agent_home = setup.private / "gemini"
        self.agent_config = self.agent_home / ".gemini"
        self.link_list = setup.private / "gemini-links.json"  # It names the links that the last launch made.
        self.system_settings = Path(setup.env.get("GEMINI_CLI_SYSTEM_SETTINGS_PATH") or "/etc/gemini-cli/settings.json")

    @cached_property
    def project(self) -> Path:
        return Path(self._setup.agent.cwd).resolve()

    @cached_property
    def owner_config(self) -> Path:
        env = self._setup.env
        return Path(env.get("GEMINI_CLI_HOME") or env.get("HOME") or Path.home(), ".gemini")

    @cached_property
    def temp(self) -> Path:
        """Gemini's temporary folder for the project, in the agent's home. Its file tools may write there."""
        return self.agent_config / "tmp" / hashlib.sha256(bytes(self.project)).hexdigest()[:12]

    @property
    def chats(self) -> Path:
        """The agent's transcripts are kept outside `temp`, so that its file tools cannot change them."""
        return self._setup.private / "gemini-chats" / self.temp.name

    @property
    def owner_settings(self) -> Path:
        return self.owner_config / "settings.json"

    @property
    def project_settings(self) -> Path:
        return self.project / ".gemini" / "settings.json"

    @property
    def settings_files(self) -> list[Path]:
        """A later file overrides an earlier one."""
        return [self.owner_settings, self.project_settings, self.system_settings]

    @property
    def extension_switches(self) -> Path:
        return self.owner_config / "extensions" / "extension-enablement.json"


def replace_link(link: Path, target: Path) -> None:
    link.unlink(missing_ok=True)
    link.symlink_to(target)
