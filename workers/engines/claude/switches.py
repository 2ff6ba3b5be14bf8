"""Finds the flags, variables and settings that turn inview's hooks or its team tools off."""

from collections.abc import Iterator
from pathlib import Path

from ..common.options import given_words, has_option, option_values
from ..common.settings import dig, read_json
from ..facts import Cause, Json, Setup
from ..fault_guard import describe_error
from . import paths
from .settings import SERVER, GivenSettings, given_settings

_HOOKS_OFF_FLAGS = ("--bare", "--safe-mode")
_HOOKS_OFF_VARIABLES = ("CLAUDE_CODE_SIMPLE", "CLAUDE_CODE_SAFE_MODE")
_HOOKS_OFF = "disableAllHooks"


def hooks_causes(setup: Setup) -> list[Cause]:
    agent, user_file = setup.agent, paths.user_settings(setup)
    found = [
        Cause(f"The agent is started with `{flag}`, which turns hooks off.", f"Take `{flag}` out of its `args`.")
        for flag in _HOOKS_OFF_FLAGS
        if flag in (*agent.command, *agent.args)
    ]
    try:
        given = given_settings(agent)
    except (OSError, ValueError) as error:
        finding = f"The agent's `--settings` cannot be read: {describe_error(error)}."
        found.append(Cause(finding, "Mend them or take them out."))
        given = GivenSettings("", {})
    # The project's settings are not searched, because the engine ignores these variables there.
    for where, settings in (("the agent's environment", {"env": setup.env}), (user_file, read_json(user_file)), given):
        for name in _HOOKS_OFF_VARIABLES:
            if str(dig(settings, "env", name)).lower() in ("1", "true", "yes", "on"):
                found.append(Cause(f"{name} is set in {where}, which turns hooks off.", f"Unset {name} there."))
    if origin := hooks_turned_off_in(setup, given):
        remedy = (
            "Take it out, or give the agent `enable_hooks: true` in inview's config. "
            "With either, your own hooks and the project's run too."
        )
        found.append(Cause(f"`{_HOOKS_OFF}` is set in {origin}, which turns inview's hooks off with the rest.", remedy))
    for file in paths.managed_settings():
        for key in _policies_against_hooks(read_json(file)):
            finding = f"{file} sets `{key}`, which turns inview's hooks off."
            found.append(Cause(finding, "Ask whoever manages this machine to take that setting out."))
    return found


def hooks_turned_off_in(setup: Setup, given: GivenSettings) -> str | None:
    """Where the owner or the project has turned all hooks off, unless the config or a policy overrules that."""
    if setup.agent.enable_hooks or any(_HOOKS_OFF in read_json(file) for file in paths.managed_settings()):
        return None
    if _HOOKS_OFF in given.content:
        return given.origin if given.content[_HOOKS_OFF] is True else None
    words = given_words(setup.agent)
    sources = next(reversed(option_values(words, "--setting-sources")), "user,project,local")
    if has_option(words, "--restricted"):
        return None
    # A project cannot turn on what the owner has turned off.
    if "user" in sources and read_json(paths.user_settings(setup)).get(_HOOKS_OFF) is True:
        return str(paths.user_settings(setup))
    for file in paths.project_settings(setup):
        source = "local" if file.name == paths.LOCAL_SETTINGS else "project"
        if source in sources and (value := read_json(file).get(_HOOKS_OFF)) is not None:
            return str(file) if value is True else None
    return None


def _policies_against_hooks(policy: Json) -> Iterator[str]:
    yield from (key for key in (_HOOKS_OFF, "allowManagedHooksOnly") if policy.get(key) is True)
    if policy.get(key := "strictPluginOnlyCustomization") is True or "hooks" in _entries(policy, key):
        yield key


def policy_against_tools() -> Path | None:
    """The managed file that keeps inview's MCP server out. Under some, `--mcp-config` stops the engine."""
    if (servers := paths.MANAGED / "managed-mcp.json").exists():
        return servers
    policies = {file: read_json(file) for file in paths.managed_settings()}
    for file, policy in policies.items():
        if policy.get("disableSideloadFlags") is True or {"serverName": SERVER} in _entries(policy, "deniedMcpServers"):
            return file
    allowed = [entry for policy in policies.values() for entry in _entries(policy, "allowedMcpServers")]
    if any(dig(entry, "serverName") == SERVER or dig(entry, "serverCommand") for entry in allowed):
        return None  # Whether a command matches is left to the engine.
    return next((file for file, policy in policies.items() if "allowedMcpServers" in policy), None)


def _entries(policy: Json, key: str) -> list[object]:
    return entries if isinstance(entries := policy.get(key), list) else []
