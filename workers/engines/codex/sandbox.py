"""Restates the owner's Codex sandbox as a permission profile, with the agent's folder limits added."""

from pathlib import Path
from typing import Any, ClassVar, NamedTuple

import msgspec

from ..common.options import given_words, has_option, option_values, without_options
from ..common.programs import run_helper
from ..decoding import Payload, decode
from ..facts import Json, Limits, Setup
from .settings import codex_home, helper_command, override, read_toml

TRIAL_TIMEOUT = 20.0

_MODE_OPTIONS = ("-s", "--sandbox")
_SANDBOX_SETTINGS = {"sandbox_mode", "sandbox_workspace_write", "default_permissions", "approval_policy", "projects"}
_OUTRANK_PROFILES = ("--dangerously-bypass-approvals-and-sandbox", "--yolo", "--approve-for-me", "--remote", "--cloud")
_LEFT_ALONE = "so inview left the sandbox as it is, and shell commands are not held to the agent's folder limits."


class NarrowedSandbox(NamedTuple):
    args: list[str]  # the agent's arguments without `--sandbox`, which would outrank the profile
    flags: list[str]
    holds_every_limit: bool


class _Project(Payload, frozen=True):
    trust_level: str | None = None


class _WorkspaceWrite(Payload, frozen=True):
    essential: ClassVar[frozenset[str]] = frozenset({"exclude_slash_tmp", "exclude_tmpdir_env_var"})

    writable_roots: tuple[str, ...] = ()
    network_access: bool = False
    exclude_slash_tmp: bool = False
    exclude_tmpdir_env_var: bool = False


class _Settings(Payload, frozen=True):
    # To ignore one of these would make the sandbox wider than the owner has it.
    essential: ClassVar[frozenset[str]] = frozenset(_SANDBOX_SETTINGS)

    sandbox_mode: str | None = None
    default_permissions: str | None = None
    approval_policy: Any = None  # a word, or a table of finer rules
    projects: dict[str, _Project] | None = None
    sandbox_workspace_write: _WorkspaceWrite = _WorkspaceWrite()


class _Profile(NamedTuple):
    extends: str
    filesystem: dict[str, str]
    network: bool | None = None  # None leaves it as the extended profile has it.

    def flags(self) -> list[str]:
        table: Json = {"extends": self.extends, "filesystem": self.filesystem}
        if self.network is not None:
            table["network"] = {"enabled": self.network}
        return override("permissions.inview", table) + override("default_permissions", "inview")


def narrow_sandbox(setup: Setup, limits: Limits, owners_settings: Json) -> NarrowedSandbox | None:
    """None means that the sandbox is off, cannot be restated or cannot run here, and is left alone."""
    agent = setup.agent
    if has_option(given_words(agent), *_OUTRANK_PROFILES) or _named_profile_sets_sandbox(setup):
        return None
    try:
        settings = decode(owners_settings, _Settings, setup.report)
    except msgspec.ValidationError:
        setup.report(f"Codex's sandbox settings have a shape that inview does not know, {_LEFT_ALONE}")
        return None
    profile = _owners_profile(settings, _last_value(setup, *_MODE_OPTIONS), Path(agent.cwd))
    if profile is None:
        return None
    granted = {agent.cwd, *((agent.folders and agent.folders.write) or ())}
    writable = {str(Path(path).resolve()) for path in granted} if profile.extends == ":workspace" else set()
    entries = _limit_entries(limits, writable, str(setup.mail_folder.resolve()))
    # With one denied path, even a command that the owner approves stays in the sandbox, and so off the network.
    never_asks = (_last_value(setup, "-a", "--ask-for-approval") or settings.approval_policy) == "never"
    holds_every_limit = never_asks or bool(profile.network) or "deny" not in entries.values()
    if not holds_every_limit:
        entries = {path: "read" if access == "deny" else access for path, access in entries.items()}
    flags = profile._replace(filesystem=profile.filesystem | entries).flags()
    if not _runs_here(setup, flags):
        return None
    return NarrowedSandbox(without_options(agent.args, _MODE_OPTIONS), flags, holds_every_limit)


def _last_value(setup: Setup, *names: str) -> str | None:
    return next(reversed(option_values(setup.agent.args, *names)), None)


def _named_profile_sets_sandbox(setup: Setup) -> bool:
    """The app server takes no `--profile`, so the settings that it tells leave that file out."""
    name = _last_value(setup, "-p", "--profile")
    return bool(name and _SANDBOX_SETTINGS & read_toml(codex_home(setup) / f"{name}.config.toml").keys())


def _owners_profile(settings: _Settings, mode_option: str | None, cwd: Path) -> _Profile | None:
    mode = mode_option or settings.default_permissions or settings.sandbox_mode
    if mode in ("read-only", ":read-only"):
        return _Profile(":read-only", {})
    if mode == ":workspace":
        return _Profile(":workspace", {})
    distrusted = {path for path, project in (settings.projects or {}).items() if project.trust_level == "untrusted"}
    if mode not in (None, "workspace-write") or any(str(path) in distrusted for path in (cwd, *cwd.parents)):
        return None
    workspace = settings.sandbox_workspace_write
    filesystem = dict.fromkeys(workspace.writable_roots, "write")
    if workspace.exclude_slash_tmp:
        filesystem[":slash_tmp"] = "read"
    if workspace.exclude_tmpdir_env_var:
        filesystem[":tmpdir"] = "read"
    return _Profile(":workspace", filesystem, workspace.network_access)


def _limit_entries(limits: Limits, writable: set[str], mail_folder: str) -> dict[str, str]:
    """The access for each path. Only `writable` is ever opened, so Codex keeps `.git` behind its own prompt."""
    readable, entries = (*limits.read, *limits.write, mail_folder), {}
    paths = [*limits.no_read, *limits.no_write, *readable]
    for path in paths:
        if _is_closed(path, limits.no_read, readable):
            if any(Path(opened).is_relative_to(path) for opened in readable):
                # Nothing can be read below a denied folder, so deny what lies beside the way to the opened one.
                entries[path] = "read"
                paths += [str(child) for child in Path(path).glob("*") if not child.is_symlink()]
            else:
                entries[path] = "deny"
        elif path in writable and path in limits.write:
            entries[path] = "write"
        elif _is_closed(path, limits.no_write, limits.write) or _is_closed(path, limits.no_read, ()):
            entries[path] = "read"
    return entries


def _is_closed(path: str, closed: tuple[str, ...], opened: tuple[str, ...]) -> bool:
    """The nearest listed folder decides."""
    folders = map(str, (Path(path), *Path(path).parents))
    nearest = next((folder for folder in folders if folder in closed or folder in opened), None)
    return nearest in closed and nearest not in opened


def _runs_here(setup: Setup, flags: list[str]) -> bool:
    trial = ["sandbox", "--permission-profile", "inview", "--include-managed-config", "--", "true"]
    try:
        ran = run_helper([*helper_command(setup.agent), *flags, *trial], setup.env, setup.agent.cwd, TRIAL_TIMEOUT)
    except TimeoutError:
        setup.report(f"A trial of Codex's sandbox did not end within {TRIAL_TIMEOUT:g} s, {_LEFT_ALONE}")
        return False
    return ran.returncode == 0
