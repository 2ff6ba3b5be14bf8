"""Finds what turns inview's hooks off in Codex."""

import base64
import plistlib
import sys
import tomllib
from collections.abc import Iterator
from pathlib import Path

from ....config.team import Agent
from ..common.options import given_words, has_option, option_values
from ..common.settings import dig
from ..facts import Cause, Json
from .settings import read_toml

MANAGED_FILES = (Path("/etc/codex/requirements.toml"), Path("/etc/codex/managed_config.toml"))
MACOS_PREFERENCES = Path("/Library/Managed Preferences")  # A device profile puts its settings here.


def find_causes(agent: Agent) -> list[Cause]:
    words = given_words(agent)
    found = [_flag_cause("--disable hooks", "turns hooks off")] if "hooks" in option_values(words, "--disable") else []
    for flag in ("--remote", "--cloud"):
        if has_option(words, flag):
            found.append(_flag_cause(flag, "runs the conversation away from inview's hooks"))
    for path, settings in _managed_settings():
        remedy = f"Ask whoever manages {path} to allow hooks, then restart the agent."
        if settings.get("allow_managed_hooks_only"):
            found.append(Cause(f"{path} sets `allow_managed_hooks_only`, which shuts out inview's hooks.", remedy))
        if dig(settings, "features", "hooks") is False:
            found.append(Cause(f"{path} sets `features.hooks = false`, which outranks inview's flags.", remedy))
    return found


def _managed_settings() -> Iterator[tuple[Path, Json]]:
    for path in MANAGED_FILES:
        yield path, read_toml(path)
    if sys.platform == "darwin":
        for path in MACOS_PREFERENCES.glob("**/com.openai.codex.plist"):  # for the machine, or for one user
            for key in ("requirements_toml_base64", "config_toml_base64"):
                yield path, _toml_in_plist(path, key)


def _toml_in_plist(path: Path, key: str) -> Json:
    try:
        return tomllib.loads(base64.b64decode(dig(plistlib.loads(path.read_bytes()), key) or "").decode())
    except (OSError, ValueError):
        return {}


def _flag_cause(flag: str, effect: str) -> Cause:
    remedy = f"Take `{flag}` out of the agent's arguments, reload, and restart the agent."
    return Cause(f"Codex is started with `{flag}`, which {effect}.", remedy)
