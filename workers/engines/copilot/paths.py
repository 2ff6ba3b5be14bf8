"""Where Copilot keeps its files."""

import sys
from pathlib import Path

from ..facts import Setup

EVENT_LOG = "events.jsonl"


def config_folder(setup: Setup) -> Path:
    home = Path(setup.env.get("HOME") or Path.home())
    return Path(setup.agent.cwd, setup.env.get("COPILOT_HOME") or home / ".copilot")


def conversations_folder(setup: Setup) -> Path:
    return config_folder(setup) / "session-state"


def managed_settings() -> Path:
    folder = "/Library/Application Support/GitHubCopilot" if sys.platform == "darwin" else "/etc/github-copilot"
    return Path(folder, "managed-settings.json")
