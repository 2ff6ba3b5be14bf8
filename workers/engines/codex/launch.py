"""Starts or resumes Codex with inview's hooks and tools."""

import os
import shlex
from pathlib import Path

from msgspec.structs import replace

from ....config.errors import UserError
from ....config.team import Agent
from ..facts import Cause, Launch, Limits, Setup
from ..fault_guard import describe_error
from ..interface import Launcher
from . import arguments
from .approvals import Approvals
from .causes import MANAGED_FILES, find_causes
from .hook_flags import HookFlags, others_stay_off
from .keys import submit_key
from .owners_sandbox import MODE_OPTIONS, PROFILE, Mode, flags_for, is_kept, is_set_by_arguments, owners_mode
from .records import TurnContext
from .rollouts import find_rollout, past_settings
from .sandbox import narrow_sandbox
from .settings import OwnersSettings, codex_home, override
from .threads import Threads

_USUAL_TITLE = ["activity", "thread-name", "project-name"]
# Either menu would hold mail up: one offers an update, and the other a cheaper model near a usage limit.
_NO_MENUS = [*override("check_for_update_on_startup", False), *override("notice.hide_rate_limit_model_nudge", True)]
# While this name is taken, Codex leaves out its tools that start other conversations and send them messages.
_NO_MESSAGING = override("mcp_servers.codex_tui", {"command": "true", "enabled": False})


class CodexLauncher(Launcher):
    def __init__(self, setup: Setup, threads: Threads, approvals: Approvals) -> None:
        super().__init__(replace(setup, agent=arguments.GRAMMAR.gathered(setup.agent)))
        self._given_command, self._threads, self._approvals = setup.agent.command, threads, approvals
        self._flags_without_inview: list[str] = []

    def launch(self, limits: Limits | None) -> Launch:
        conversation = self.setup.conversation
        rollout = find_rollout(self.setup, conversation) if conversation else None
        past = list(past_settings(self.setup, rollout)) if rollout else []
        setup = self._for_restart(rollout, past) if conversation else self.setup

        flags, settings, bridge_error = _hook_flags(setup, self._approvals)
        if others_stay_off(setup.agent, settings):  # Only trust holds back a hook that Codex finds after the launch.
            setup = replace(setup, agent=arguments.GRAMMAR.without(setup.agent, ("--dangerously-bypass-hook-trust",)))
        agent = setup.agent
        flags += [*_tool_flags(setup, settings), *_NO_MENUS, *_NO_MESSAGING, *_title_flags(settings)]
        # The shared daemon would run this agent's tools outside its process tree, with another agent's variables.
        if "--no-daemon" not in agent.args:
            flags.append("--no-daemon")

        profiles = [turn.active_permission_profile.id for turn in past if turn.active_permission_profile]
        mode = owners_mode(agent, settings, profiles) if settings.effective or not bridge_error else None
        sandbox = narrow_sandbox(setup, limits, settings, mode) if limits and mode and not bridge_error else None
        # Codex saves the profile's name with the conversation, and will not resume it until another is chosen.
        if sandbox or profiles[-1:] == [PROFILE]:
            self._flags_without_inview = flags_for(mode)
        if sandbox:
            flags += sandbox.flags
        elif not is_set_by_arguments(agent):
            flags += self._flags_without_inview

        words = arguments.with_flags(sandbox.args if sandbox else agent.args, flags)
        if conversation and rollout:
            words += ["resume", conversation]
        if self.setup.just_adopted:
            words += arguments.first_prompt(self.setup.agent)
        return Launch(
            argv=[*agent.command, *words],
            env=setup.env,
            conversation=conversation if rollout else None,
            resumed=rollout is not None,
            sandboxed=sandbox is not None and sandbox.holds_every_limit,
            bridge_error=bridge_error,
            submit_key=submit_key(settings),
        )

    def _for_restart(self, rollout: Path | None, past: list[TurnContext]) -> Setup:
        agent, folder = self.setup.agent, self.setup.folder
        if not folder and arguments.makes_worktree(agent):  # It may have begun without inview, or under an older one.
            folder = next((turn.cwd for turn in past[-1:] if turn.cwd and os.path.isdir(turn.cwd)), None)
        usual = arguments.working_folder(agent) if rollout else None
        return replace(self.setup, agent=arguments.for_restart(agent, Path(folder) if folder else usual))

    @staticmethod
    def afresh(agent: Agent) -> Agent:
        return arguments.afresh(agent)

    def resume_command(self, conversation: str) -> str:
        agent = self.setup.agent
        prefix = f"CODEX_HOME={shlex.quote(str(codex_home(self.setup)))} " if "CODEX_HOME" in agent.env else ""
        alone = arguments.for_restart(replace(agent, command=self._given_command, args=()), None)
        flags, chosen = self._flags_without_inview, self._threads.profile
        if flags and chosen and is_kept(chosen):  # The owner has chosen it in `/permissions`.
            flags = flags_for(Mode(chosen))
        replaced = ("--worktree", *(MODE_OPTIONS if flags else ()))
        command = arguments.GRAMMAR.without(alone, replaced).command
        return prefix + shlex.join([*command, *flags, "resume", conversation])

    def causes(self) -> list[Cause]:
        return find_causes(self.setup.agent)

    def scratch_paths(self) -> list[Path]:
        return [codex_home(self.setup) / "memories"]

    @staticmethod
    def hook_paths(setup: Setup) -> list[Path]:
        return list(MANAGED_FILES)  # inview's flags outrank every other file.


def _hook_flags(setup: Setup, approvals: Approvals) -> tuple[list[str], OwnersSettings, str | None]:
    """The flags, the owner's settings as Codex sees them, and why there are no flags."""
    settings = OwnersSettings()
    try:
        hooks = HookFlags(setup)
        settings = hooks.settings
        flags = hooks.flags()
        approvals.on_launch(hooks.other_deciders(), hooks.can_stop_model())
        return flags, settings, None
    except (UserError, OSError, ValueError) as error:
        return [], settings, f"Codex did not accept inview's hooks: {describe_error(error)}."


def _tool_flags(setup: Setup, settings: OwnersSettings) -> list[str]:
    if not (tools := setup.tools):
        return []
    server = {"command": tools[0], "args": tools[1:], "default_tools_approval_mode": "approve"}
    flags = override("mcp_servers.inview", server)
    if settings.get("mcp_optional_startup_grace_ms") is None:  # A first turn could start without the tools.
        flags += override("mcp_optional_startup_grace_ms", 30_000)
    return flags


def _title_flags(settings: OwnersSettings) -> list[str]:
    """Only the title tells which thread is on screen."""
    chosen = settings.get("tui", "terminal_title")
    items = chosen if isinstance(chosen, list) else _USUAL_TITLE
    return override("tui.terminal_title", [*(item for item in items if item != "thread-id"), "thread-id"])
