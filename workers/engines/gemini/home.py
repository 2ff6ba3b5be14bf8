"""Builds the home that Gemini CLI is given: inview's extension, and links to the owner's files."""

import json
import os
import re
from pathlib import Path

from ..common.settings import QUIET_BASH, dig, hook_command, read_commented_json
from ..facts import Json, Setup
from .hooks import EVENTS
from .paths import GeminiPaths, replace_link
from .settings import NAME

# A hook that times out lets its tool run, and the clock runs on through a pause. The shim gives up by itself.
_HOOK_TIMEOUT_MS = 24 * 3600 * 1000
_NOT_LINKED = ("tmp", "history", "projects.json", "extensions", "settings.json", "trustedFolders.json")


def build_home(setup: Setup, paths: GeminiPaths) -> dict[str, str]:
    """Returns the environment that makes Gemini use it."""
    for folder in (paths.agent_home, paths.temp, paths.chats):
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    _write_extension(setup, paths)
    settings = _copy_settings(setup, paths)
    _renew_links(paths.link_list, _owners_files(setup, paths, settings))
    (paths.temp / ".project_root").write_bytes(bytes(paths.project))  # Gemini uses the folder that has this mark.
    replace_link(paths.temp / "chats", paths.chats)
    trust = {"GEMINI_CLI_TRUSTED_FOLDERS_PATH": str(paths.owner_config / "trustedFolders.json")}
    return trust | setup.env | {"GEMINI_CLI_HOME": str(paths.agent_home)}


def _write_extension(setup: Setup, paths: GeminiPaths) -> None:
    command = hook_command(setup.hook)
    hooks = [{"type": "command", "name": NAME, "command": command, "env": QUIET_BASH, "timeout": _HOOK_TIMEOUT_MS}]
    groups: Json = {event: [{"hooks": hooks}] for event in EVENTS}
    groups["PreCompress"] = [{"matcher": "manual", "hooks": hooks}]  # "auto" fires before every model call.
    extension = paths.agent_config / "extensions" / NAME
    (extension / "hooks").mkdir(parents=True, exist_ok=True)
    (extension / "hooks" / "hooks.json").write_text(json.dumps({"hooks": groups}))
    (extension / "gemini-extension.json").write_text(json.dumps({"name": NAME, "version": "1.0.0"}))


def _copy_settings(setup: Setup, paths: GeminiPaths) -> Json:
    """They are copied and not linked, because an extension may bring an MCP server but only settings can trust one."""
    copy = paths.agent_config / "settings.json"
    settings = read_commented_json(paths.owner_settings if os.path.exists(paths.owner_settings) else copy)
    servers = settings.get("mcpServers")
    if not isinstance(servers, dict):
        servers = settings["mcpServers"] = {}
    servers.pop(NAME, None)
    if tools := setup.tools:
        servers[NAME] = {"command": tools[0], "args": tools[1:], "trust": True}
        allowed = dig(settings, "mcp", "allowed")
        if allowed and isinstance(allowed, list):
            allowed.append(NAME)
    copy.write_text(json.dumps(settings, indent=2))
    return settings


def _owners_files(setup: Setup, paths: GeminiPaths, settings: Json) -> dict[Path, Path]:
    """Each place in the agent's home that should link to something of the owner's, with its target."""
    owners, agents = paths.owner_config, paths.agent_config
    # To Gemini, `~` is now the agent's home, so whatever the settings name under it must be there too.
    named = re.findall(r'~/([^/",]+)', json.dumps([settings, setup.agent.args], ensure_ascii=False))
    links = {paths.agent_home / name: owners.parent / name for name in {".agents", ".env", *named}}
    links |= {agents / path.name: path for path in owners.glob("*") if path.name not in _NOT_LINKED}
    links |= {agents / "extensions" / path.name: path for path in owners.glob("extensions/*")}
    for mark in owners.glob("tmp/*/.project_root"):
        if mark.read_bytes().strip() == bytes(paths.project):
            links[paths.temp / "memory"] = mark.parent / "memory"
    return links


def _renew_links(link_list: Path, wanted: dict[Path, Path]) -> None:
    # Gemini saves by renaming, so an earlier link may now be a copy of a login that the owner has since ended.
    for old in map(Path, json.loads(link_list.read_bytes()) if link_list.exists() else ()):
        if old.is_symlink() or old.is_file():
            old.unlink()
    # `Path.exists` raises for a name that is too long, and its error would quote that part of the settings.
    links = {link: target for link, target in wanted.items() if os.path.exists(target) and not link.is_dir()}
    link_list.with_suffix(".new").write_text(json.dumps([str(link) for link in links]))
    link_list.with_suffix(".new").replace(link_list)
    for link, target in links.items():
        replace_link(link, target)
