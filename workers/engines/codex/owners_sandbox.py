"""Works out which sandbox Codex would use with no inview."""

from collections.abc import Sequence
from typing import NamedTuple

from ....config.git_repository import find_repository
from ....config.team import Agent
from ..common.options import given_words, has_option, option_values
from .arguments import last_value, working_folder
from .settings import OwnersSettings, override

PROFILE = "inview"  # the name of the permission profile that inview adds
MODE_OPTIONS = ("-s", "--sandbox")
SANDBOX_SETTINGS = frozenset(
    {"sandbox_mode", "sandbox_workspace_write", "default_permissions", "approval_policy", "projects"}
)
_OUTRANK_PROFILES = ("--dangerously-bypass-approvals-and-sandbox", "--yolo", "--approve-for-me", "--remote", "--cloud")
_MODE_SETTINGS = ("default_permissions", "sandbox_mode")
_SANDBOX_MODES = ("read-only", "workspace-write", "danger-full-access")
# Codex's own approval policy outside a project, which it drops when it is given a mode or a profile.
_ASKS_OUTSIDE_A_PROJECT = {
    "sandbox_approval": False,
    "rules": False,
    "skill_approval": False,
    "request_permissions": True,
    "mcp_elicitations": True,
}


class Mode(NamedTuple):
    name: str  # a sandbox mode, or a permission profile
    may_restate: bool = True  # All that shapes it is known.
    outside_a_project: bool = False  # With no policy set, Codex then lets no command ask to leave the sandbox.

    @property
    def policy_flags(self) -> list[str]:
        return override("approval_policy", {"granular": _ASKS_OUTSIDE_A_PROJECT}) if self.outside_a_project else []


def owners_mode(agent: Agent, settings: OwnersSettings, past_profiles: Sequence[str]) -> Mode | None:
    """None if it cannot be told. `past_profiles` are those that the conversation has had, oldest first."""
    if has_option(given_words(agent), *_OUTRANK_PROFILES):
        return None
    given = _given_mode(agent) or _chosen_in_conversation(settings, past_profiles)
    name = given or settings.first_of(*_MODE_SETTINGS)
    mode = Mode(str(name)) if name else _default_mode(agent, settings)
    is_distrusted = settings.distrusts(working_folder(agent))
    awaited = (layer[key] for layer in settings.awaiting_trust for key in _MODE_SETTINGS if key in layer)
    if not mode or (is_distrusted and not name) or (not given and any(other != mode.name for other in awaited)):
        return None
    is_unsure = any(SANDBOX_SETTINGS & layer.keys() for layer in settings.left_out)
    is_in_wrapper = _given_mode(agent) != last_value(agent, *MODE_OPTIONS)  # It would outrank inview's profile.
    if is_unsure or is_in_wrapper or (is_distrusted and mode.name == "workspace-write"):
        return mode._replace(may_restate=False)
    return mode


def is_set_by_arguments(agent: Agent) -> bool:
    return bool(_given_mode(agent)) or has_option(given_words(agent), *_OUTRANK_PROFILES)


def flags_for(mode: Mode | None) -> list[str]:
    """The flags that choose a mode. One that cannot be told gives the narrowest."""
    mode = mode or Mode("read-only")
    if mode.name in _SANDBOX_MODES:
        return [*mode.policy_flags, "--sandbox", mode.name]
    return override("default_permissions", mode.name)


def is_kept(profile: str) -> bool:
    """Whether a choice in `/permissions` outlasts the run. Codex's wider profiles do not."""
    return profile == ":read-only" or not (profile.startswith(":") or profile == PROFILE)


def _given_mode(agent: Agent) -> str | None:
    """A wrapper in `command` may pass one on, or have an `-s` of its own."""
    values = option_values(given_words(agent), *MODE_OPTIONS)
    return next((value for value in reversed(values) if value in _SANDBOX_MODES), None)


def _chosen_in_conversation(settings: OwnersSettings, past_profiles: Sequence[str]) -> str | None:
    """What the owner chose with `/permissions` outlasts a restart, unless it is one of Codex's wider profiles."""
    last = next((name for name in reversed(past_profiles) if name != PROFILE), None)
    return last if last and (last == ":read-only" or settings.get("permissions", last)) else None


def _default_mode(agent: Agent, settings: OwnersSettings) -> Mode | None:
    folder = working_folder(agent)
    if settings.trust(folder) or find_repository(folder):  # Codex starts in a repository only once it is trusted.
        return Mode("workspace-write")
    if any(layer.is_projects for layer in settings.layers):
        return None
    # Anywhere else, Codex allows writes only if nothing at all has been said about its sandbox.
    is_shaped = any(settings.everywhere(key) for key in ("sandbox_workspace_write", "permissions", "network"))
    if is_shaped or has_option(agent.args, "--add-dir"):
        return Mode("read-only")
    return Mode("workspace-write", outside_a_project=not settings.get("approval_policy"))
