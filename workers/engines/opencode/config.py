"""Adds inview's parts to the owner's two configs that come from variables: the inline one, and the interface's."""

import json
import os
import re
from pathlib import Path
from typing import Any

from ..common.settings import merged_settings, without_comments
from ..facts import Json, Setup

INLINE_CONFIG, INTERFACE_CONFIG = "OPENCODE_CONFIG_CONTENT", "OPENCODE_TUI_CONFIG"
_SERVER = "inview"


def inline_config(setup: Setup, plugin: Path) -> Json | None:
    """None if the owner's is not valid. OpenCode merges it over the owner's files, and adds up their plugins."""
    try:
        config = _parse(setup.env.get(INLINE_CONFIG) or "{}")
        config["plugin"] = [*config.get("plugin", []), [plugin.as_uri(), {"hook": setup.hook}]]
        if setup.tools:
            server = {"type": "local", "command": setup.tools, "timeout": 60_000}
            config["mcp"] = config.get("mcp", {}) | {_SERVER: server}
            rules = config.get("permission", {})
            config["permission"] = ({"*": rules} if isinstance(rules, str) else rules) | {f"{_SERVER}_*": "allow"}
    except (ValueError, AttributeError, TypeError):
        return None
    # OpenCode records no tokens for the request that names a conversation, so no cap could count them.
    return merged_settings(config, {"agent": {"title": {"disable": True}}}) if setup.capped else config


def interface_config(setup: Setup, plugin: Path, report: Path) -> Json | None:
    """None if the owner's variable names a file that is not valid. Their `tui.json` files apply as well."""
    config: Json = {}
    try:
        if (named := setup.env.get(INTERFACE_CONFIG)) and (file := Path(setup.agent.cwd, named)).exists():
            config = _with_absolute_paths(_parse(file.read_text("utf-8", "replace")), file.parent)
        config["plugin"] = [
            *config.get("plugin", []),
            [plugin.as_uri(), {"report": str(report), "wakeLine": setup.wake_line, "hook": setup.hook}],
        ]
    except (OSError, ValueError, AttributeError, TypeError):
        return None
    return config


def _parse(text: str) -> Any:
    """OpenCode allows comments and trailing commas."""
    return json.loads(re.sub(r'("(?:\\.|[^"\\])*")|,(?=\s*[]}])', lambda found: found[1] or "", without_comments(text)))


def _with_absolute_paths(value: Any, folder: Path) -> Any:
    """OpenCode takes the paths of plugins, sounds and `{file:...}` from the folder of the config that has them."""
    if isinstance(value, dict):
        return {
            key: {name: os.path.join(folder, path) for name, path in inner.items()}
            if key == "sounds"
            else _with_absolute_paths(inner, folder)
            for key, inner in value.items()
        }
    if isinstance(value, list):
        return [_with_absolute_paths(inner, folder) for inner in value]
    if isinstance(value, str):
        return re.sub(r"^(?=\.\.?/)|(?<=\{file:)(?![/~])", lambda _: f"{folder}/", value)
    return value
