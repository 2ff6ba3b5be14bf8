"""Writes the agent's user settings: the owner's, what was changed at the agent's terminal, and what inview needs.

They are a copy and not a link, because only settings can turn the updater off or trust an MCP server.
"""

import contextlib
import hashlib
import json
import os
from typing import Any

from ....config.errors import UserError
from ....config.paths import replace_file
from ..common.gemini_family import texts_in
from ..common.settings import dig, merged_settings, read_commented_json, read_json
from ..facts import Json, Setup
from .paths import GeminiPaths
from .settings import NAME, UPDATE_SWITCHES


def write_settings(setup: Setup, paths: GeminiPaths, defaults: Json) -> Json:
    owners = read_commented_json(paths.owner_settings)
    given = _with_inviews(defaults | owners, setup, owners)
    settings = given
    with contextlib.suppress(UserError):  # A copy that has been spoilt is replaced.
        found = read_commented_json(paths.agent_settings)
        if found and paths.given_settings.exists():
            settings = keep_changes(read_json(paths.given_settings), found, given)
        elif not os.path.exists(paths.owner_settings):
            settings = defaults | found
    settings = _with_inviews(settings, setup, owners)
    replace_file(str(paths.agent_settings), json.dumps(settings, indent=2).encode())
    replace_file(str(paths.given_settings), json.dumps(digests(given)).encode())
    return settings


def digests(value: Any) -> Any:
    """The same keys with a digest for each value, since a value may be a secret."""
    if isinstance(value, dict):
        return {key: digests(item) for key, item in value.items()}
    return None if value is None else hashlib.sha256(json.dumps(value).encode()).hexdigest()


def keep_changes(given_before: Any, found: Any, given_now: Any) -> Any:
    """What was changed at the agent's terminal holds until the owner changes the same setting. None means unset."""
    if digests(given_now) == given_before:
        return found
    if not (isinstance(found, dict) and isinstance(given_now, dict)):
        return given_now
    merged = {
        key: keep_changes(dig(given_before, key), found.get(key), given_now.get(key)) for key in found | given_now
    }
    return {key: value for key, value in merged.items() if value is not None}


def _with_inviews(settings: Json, setup: Setup, owners: Json) -> Json:
    settings = merged_settings(settings, {"general": dict.fromkeys(UPDATE_SWITCHES, False)})
    servers = settings.get("mcpServers")
    servers = {name: server for name, server in servers.items() if name != NAME} if isinstance(servers, dict) else {}
    if tools := setup.tools:
        servers[NAME] = {"command": tools[0], "args": list(tools[1:]), "trust": True}
        allowed = dig(settings, "mcp", "allowed")
        if allowed and isinstance(allowed, list) and NAME not in allowed:
            settings = merged_settings(settings, {"mcp": {"allowed": [NAME]}})
    settings["mcpServers"] = servers

    # `/hooks disable-all` at the agent's terminal names inview's hooks too, and a restart must bring those back.
    disabled = texts_in(dig(settings, "hooksConfig", "disabled"))
    if NAME in disabled and (setup.agent.enable_hooks or NAME not in texts_in(dig(owners, "hooksConfig", "disabled"))):
        settings["hooksConfig"] = settings["hooksConfig"] | {"disabled": [name for name in disabled if name != NAME]}
    if setup.agent.enable_hooks:
        settings = merged_settings(settings, {"hooksConfig": {"enabled": True}})
    return settings
