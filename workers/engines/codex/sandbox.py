"""Restates the owner's Codex sandbox as a permission profile, with the agent's folder limits added."""

from pathlib import Path
from typing import Any, ClassVar, NamedTuple

import msgspec

from ..common.options import without_options
from ..common.programs import run_helper
from ..decoding import Payload, decode
from ..facts import Json, Limits, Setup
from .arguments import last_value, makes_worktree, working_folder
from .owners_sandbox import MODE_OPTIONS, PROFILE, SANDBOX_SETTINGS, Mode
from .settings import OwnersSettings, helper_command, override

TRIAL_TIMEOUT = 20.0

_LEFT_ALONE = "so inview left the sandbox as it is, and shell commands are not held to the agent's folder limits."


class NarrowedSandbox(NamedTuple):
    args: tuple[str, ...]  # the agent's arguments without `--sandbox`, which would outrank the profile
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
    essential: ClassVar[frozenset[str]] = SANDBOX_SETTINGS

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
        return override(f"permissions.{PROFILE}", table) + override("default_permissions", PROFILE)


def narrow_sandbox(setup: Setup, limits: Limits, owners_settings: OwnersSettings, mode: Mode) -> NarrowedSandbox | None:
    """None means that the sandbox is off, cannot be restated or cannot run here, and is left alone."""
    agent = setup.agent
    if not mode.may_restate:
        return None
    try:
        settings = decode(owners_settings.effective, _Settings, setup.report)
    except msgspec.ValidationError:
        setup.report(f"Codex's sandbox settings have a shape that inview does not know, {_LEFT_ALONE}")
        return None
    profile = _owners_profile(mode.name, settings.sandbox_workspace_write)
    if profile is None:
        return None
    # From a worktree, Codex cannot write in the folder that it is a copy of.
    workspace = () if makes_worktree(agent) else (working_folder(agent),)
    granted = {*workspace, *((agent.folders and agent.folders.write) or ())}
    writable = {str(Path(path).resolve()) for path in granted} if profile.extends == ":workspace" else set()
    entries = _limit_entries(limits, writable, str(setup.mail_folder.resolve()))
    # With one denied path, even a command that the owner approves stays in the sandbox, and so off the network.
    policy = last_value(agent, "-a", "--ask-for-approval") or settings.approval_policy
    holds_every_limit = policy == "never" or bool(profile.network) or "deny" not in entries.values()
    if not holds_every_limit:
        entries = {path: "read" if access == "deny" else access for path, access in entries.items()}
    policy_flags = [] if policy else mode.policy_flags
    args = tuple(without_options(agent.args, MODE_OPTIONS))
    # An older Codex cannot run a command once two files are denied, though it can deny any number of folders.
    files = {path: "read" for path, access in entries.items() if access == "deny" and not Path(path).is_dir()}
    try:
        for opened in ({}, files) if files else ({},):
            flags = profile._replace(filesystem=profile.filesystem | entries | opened).flags() + policy_flags
            if _runs_here(setup, flags):
                return NarrowedSandbox(args, flags, holds_every_limit and not opened)
    except TimeoutError:
        setup.report(f"A trial of Codex's sandbox did not end within {TRIAL_TIMEOUT:g} s, {_LEFT_ALONE}")
    return None


def _owners_profile(mode: str, workspace: _WorkspaceWrite) -> _Profile | None:
    if mode in ("read-only", ":read-only"):
        return _Profile(":read-only", {})
    if mode == ":workspace":
        return _Profile(":workspace", {})
    if mode != "workspace-write":
        return None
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
    trial = ["sandbox", "--permission-profile", PROFILE, "--include-managed-config", "--", "true"]
    ran = run_helper([*helper_command(setup.agent), *flags, *trial], setup.env, setup.agent.cwd, TRIAL_TIMEOUT)
    return ran.returncode == 0
