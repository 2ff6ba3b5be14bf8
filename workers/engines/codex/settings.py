"""Reads Codex's settings from its files and from the agent's arguments, and words new ones as `-c` flags."""

import json
import tomllib
from pathlib import Path
from typing import Any

from ....config.team import Agent
from ..common.options import option_values
from ..facts import Json, Setup

MANAGED_FILES = (Path("/etc/codex/requirements.toml"), Path("/etc/codex/managed_config.toml"))


def codex_home(setup: Setup) -> Path:
    chosen = setup.env.get("CODEX_HOME")
    return Path(setup.agent.cwd, chosen or Path(setup.env.get("HOME") or Path.home(), ".codex"))


def read_toml(file: Path) -> Json:
    try:
        return tomllib.loads(file.read_text())
    except (OSError, ValueError):
        return {}


def given_overrides(agent: Agent) -> list[str]:
    """Each `key=value` that the agent's arguments set."""
    return option_values(agent.args, "-c", "--config")


def helper_command(agent: Agent) -> list[str]:
    """Runs Codex with the agent's settings, and without those of its arguments that a subcommand would refuse."""
    return [*agent.command, *(f"--config={given}" for given in given_overrides(agent))]


def override(key: str, value: Any) -> list[str]:
    return ["-c", f"{key}={inline_toml(value)}"]


def inline_toml(value: Any) -> str:
    """A value on one line, which the TOML libraries cannot write."""
    if isinstance(value, dict):
        return "{" + ",".join(f"{inline_toml(key)}={inline_toml(item)}" for key, item in value.items()) + "}"
    if isinstance(value, list | tuple):
        return "[" + ",".join(map(inline_toml, value)) + "]"
    return json.dumps(value, ensure_ascii=False)
