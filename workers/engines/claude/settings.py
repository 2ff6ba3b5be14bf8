"""The two halves of the one `--settings` file: what the agent's arguments give, and what inview adds."""

import re
from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple, TypedDict

import msgspec

from ....config.team import Agent
from ..common.asking import DIALOG_HOOK_TIMEOUT
from ..common.options import given_words, option_values
from ..common.settings import dig, hook_command, read_rules, rule_path
from ..decoding import decode_json
from ..facts import Json, Limits, Setup

SERVER = "inview"  # the name of inview's MCP server
_HOOK_TIMEOUT = 30


class _Permissions(TypedDict, total=False):
    allow: list[str]
    ask: list[str]
    deny: list[str]


class _Sandbox(TypedDict, total=False):
    filesystem: Json


class _MergedParts(TypedDict, total=False):
    """inview checks only the parts that it merges. The engine checks the rest."""

    env: Json
    hooks: Json
    permissions: _Permissions
    sandbox: _Sandbox


class GivenSettings(NamedTuple):
    origin: str  # words for the owner
    content: Json


def given_settings(agent: Agent) -> GivenSettings:
    """The agent's last `--settings`, since the engine reads no other. Raises OSError or ValueError."""
    value = next(reversed(_given_values(agent)), "{}")
    if _is_inline(value):
        return GivenSettings("the agent's `--settings`", _parsed(value.encode()))
    file = Path(agent.cwd, value)
    return GivenSettings(str(file), _anchored(_parsed(file.read_bytes()), file.resolve().parent))


def given_files(agent: Agent) -> list[Path]:
    return [Path(agent.cwd, value) for value in _given_values(agent) if not _is_inline(value)]


def _given_values(agent: Agent) -> list[str]:
    return option_values(given_words(agent), "--settings")


def _is_inline(value: str) -> bool:
    return value.lstrip().startswith("{")


def _parsed(text: bytes) -> Json:
    settings = decode_json(text)
    msgspec.convert(settings, _MergedParts)
    return settings


def _anchored(settings: Json, folder: Path) -> Json:
    """Makes relative paths absolute. They start from their file's folder, and inview's file is somewhere else."""
    for kind in ("allow", "ask", "deny"):
        rules = dig(settings, "permissions", kind) or []
        for number, rule in enumerate(rules):
            if relative := re.fullmatch(r"(Read|Edit|Write)\((/(?!/).*)\)", rule):
                rules[number] = f"{relative[1]}({rule_path(folder)}{relative[2]})"
    for paths in (dig(settings, "sandbox", "filesystem") or {}).values():
        for number, path in enumerate(paths if isinstance(paths, list) else ()):
            if isinstance(path, str) and not path.startswith(("/", "~")):
                paths[number] = str(folder / path)
    return settings


def inview_settings(setup: Setup, events: Iterable[str], limits: Limits | None) -> Json:
    handler = {"type": "command", "command": hook_command(setup.hook), "timeout": _HOOK_TIMEOUT}
    hooks = {name: [{"hooks": [handler]}] for name in events}
    # Without `onFailure`, a pause that outlasts the timeout would let a refused tool run.
    hooks["PreToolUse"] = [{"hooks": [handler | {"onFailure": "block"}]}]
    hooks["PermissionRequest"] = [{"hooks": [handler | {"timeout": DIALOG_HOOK_TIMEOUT}]}]
    mail = setup.mail_folder
    allow = read_rules(mail)
    if setup.tools:
        allow.append(f"mcp__{SERVER}")
    # A message from another session would be work that passes inview's holds, caps and hop limit.
    settings: Json = {"hooks": hooks, "permissions": {"allow": allow}, "crossSessionInbound": "refuse"}
    if setup.agent.enable_hooks:
        settings["disableAllHooks"] = False
    # The sandbox cuts off the local network, so turning it on is left to the owner. Until then these do nothing.
    # It never holds the file tools, which is why no launch counts as sandboxed.
    if limits:
        settings["sandbox"] = {"filesystem": _sandbox_paths(limits, mail.resolve())}
    return settings


def _sandbox_paths(limits: Limits, mail_folder: Path) -> Json:
    """These only narrow the owner's sandbox. `allowRead` beats `denyRead`, but nothing beats `denyWrite`."""
    readable = [*limits.read, *limits.write, str(mail_folder)]
    closed = dict.fromkeys((*limits.no_read, *limits.no_write))
    return {
        "denyRead": list(limits.no_read),
        "allowRead": [path for path in readable if any(Path(path).is_relative_to(top) for top in limits.no_read)],
        "denyWrite": [top for top in closed if not any(Path(path).is_relative_to(top) for path in limits.write)],
    }
