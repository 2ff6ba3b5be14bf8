"""Starts or resumes Qwen Code, with inview's hooks and tools added to the machine's system defaults."""

import json
import shlex
from pathlib import Path

from ....config.git_repository import nearest_checkout
from ....config.paths import replace_file
from ....config.team import Agent
from ..common.conversations import UUID, folder_slug
from ..common.settings import QUIET_BASH, dig, hook_command, merged_settings, read_rules
from ..facts import Cause, Json, Launch, Limits, Setup
from ..interface import Launcher
from .command_line import CHOOSING, GRAMMAR, ONCE, RESUMING, with_absolute_paths
from .conversations import Conversations
from .hooks import EVENTS
from .paths import DEFAULTS_VARIABLE, SETTINGS_VARIABLE, QwenPaths
from .settings import OWN_NAME, Settings, read_settings
from .side_requests import SideRequests, owner_sets_telemetry
from .worktrees import name_to_reattach

_HOOK_TIMEOUT_MS = 24 * 3600 * 1000  # The engine still waits no longer than `Qwen.longest_hook_wait`.
_HOOKS_OFF = {"--bare": "QWEN_CODE_SIMPLE", "--safe-mode": "QWEN_CODE_SAFE_MODE"}  # Each flag has a variable too.
_NO_UPDATES = {"QWEN_CODE_SKIP_UPDATE_CHECK_ONCE": "true"}  # Unlike the setting, nothing of the owner's overrules this.
_AGENT_DEFAULTS = {
    "agents": {"crossSessionMessaging": False},  # Messages from other sessions would get past inview's holds.
    "ui": {
        "enableFollowupSuggestions": False,  # Each costs a request, for a box that nobody may be watching.
        "enableWelcomeBack": False,  # With a saved project summary, every restart would stop at this dialog.
    },
}


class QwenLauncher(Launcher):
    def __init__(
        self, setup: Setup, paths: QwenPaths, settings: Settings, conversations: Conversations, side: SideRequests
    ) -> None:
        super().__init__(setup)
        self._paths, self._settings, self._conversations = paths, settings, conversations
        self._side_requests = side

    def launch(self, limits: Limits | None) -> Launch:
        self._settings.load()
        defaults = merged_settings(merged_settings(self._machines_defaults(), _AGENT_DEFAULTS), self._own_settings())
        env = self.setup.env | _NO_UPDATES | {DEFAULTS_VARIABLE: self._write("system-defaults.json", defaults)}
        if overrides := self._settings.overrides():
            settings = merged_settings(read_settings(self._paths.system_settings), overrides)
            env[SETTINGS_VARIABLE] = self._write("system-settings.json", settings)
        if self.setup.capped and not owner_sets_telemetry(self.setup, self._paths, self._settings):
            env |= self._side_requests.turn_on()
        argv, resumed = self._command_line()
        cwd = None if self._paths.project == self._paths.agents_folder else str(self._paths.project)
        return Launch(
            argv=argv,
            env=env,
            cwd=cwd,
            conversation=self._conversations.current,
            resumed=resumed,
            why_not_resumed=None if resumed else self._why_not_resumed(),
        )

    def _why_not_resumed(self) -> str | None:
        folder = self.setup.conversation and self._conversations.last_folder(self.setup.conversation)
        if not folder or folder == self._paths.project:
            return None
        return f"that one belongs to {folder}, and Qwen Code continues a conversation only in its own folder"

    def _write(self, name: str, settings: Json) -> str:
        file = str(self.setup.private / name)
        replace_file(file, json.dumps(settings).encode())  # Only the owner can read it, since it may hold keys.
        return file

    def _machines_defaults(self) -> Json:
        """When inview is started from an agent's shell, this is that agent's file, so its additions are taken out."""
        defaults = read_settings(self._paths.system_defaults)
        hooks, servers = defaults.get("hooks"), defaults.get("mcpServers")
        if isinstance(hooks, dict):
            for event, groups in hooks.items():
                if isinstance(groups, list):
                    hooks[event] = [group for group in groups if dig(group, "name") != OWN_NAME]
        if isinstance(servers, dict):
            servers.pop(OWN_NAME, None)
        return defaults

    def _own_settings(self) -> Json:
        command = _hide_variables(hook_command(self.setup.hook))
        handler = {"type": "command", "command": command, "env": QUIET_BASH, "timeout": _HOOK_TIMEOUT_MS}
        group = {"name": OWN_NAME, "hooks": [handler]}
        allow = read_rules(self.setup.mail_folder)
        settings: Json = {"hooks": {name: [group] for name in EVENTS}, "permissions": {"allow": allow}}
        if self.setup.tools:
            script = _hide_variables(f"exec {shlex.join(self.setup.tools)}")
            settings["mcpServers"] = {OWN_NAME: {"command": "sh", "args": ["-c", script], "alwaysLoadTools": True}}
            allow.append(f"mcp__{OWN_NAME}")
        return settings

    def _command_line(self) -> tuple[list[str], bool]:
        """The command for this run, and whether it resumes a conversation.

        A new one gets no `--session-id`, as the engine relaunches itself with the same flags and refuses a used id.
        """
        agent, wanted, own = self.setup.agent, self.setup.conversation, self._paths.agents_folder
        if wanted is None:
            return [*agent.command, *agent.args], GRAMMAR.without(agent, RESUMING) != GRAMMAR.without(agent)
        is_id = bool(UUID.fullmatch(wanted))  # Otherwise it is a title, which the engine looks up.
        folder = Path(self.setup.folder) if self.setup.folder else is_id and self._conversations.last_folder(wanted)
        worktree = name_to_reattach(folder, own) if folder else None
        start = self._conversations.tracker.wrappers_folder() or self._paths.project
        found = is_id and self._conversations.prepare_resume(wanted, folder if folder and worktree else start)
        has_place = found or self.setup.folder
        spent = CHOOSING if self.setup.just_adopted else ONCE
        agent = GRAMMAR.without(
            agent, (*spent, "--worktree") if has_place else spent, prompt=not self.setup.just_adopted
        )
        args = list(agent.args) if self._paths.project == own else with_absolute_paths(agent.args, agent.cwd)
        if worktree and has_place:
            args.insert(0, f"--worktree={worktree}")
        if found or not is_id:
            return [*agent.command, f"--resume={wanted}", *args], True
        return [*agent.command, *args], False

    @staticmethod
    def afresh(agent: Agent) -> Agent:
        return GRAMMAR.afresh(agent, CHOOSING)

    def resume_command(self, conversation: str) -> str:
        env = self.setup.agent.env
        variables = [f"{name}={shlex.quote(env[name])}" for name in ("QWEN_HOME", "QWEN_RUNTIME_DIR") if env.get(name)]
        command = GRAMMAR.without(self.setup.agent, (*ONCE, "--worktree"), prompt=True).command
        return " ".join([*variables, shlex.join([*command, "--resume", conversation])])

    def causes(self) -> list[Cause]:
        words, found = {*self.setup.agent.command, *self.setup.agent.args}, []
        for flag, name in _HOOKS_OFF.items():
            if flag in words:
                finding = f"The agent is started with `{flag}`, which turns hooks off."
                found.append(Cause(finding, f"Take `{flag}` out of its `args`."))
            if self.setup.env.get(name, "").strip().lower() in ("1", "true", "yes", "on"):
                found.append(Cause(f"{name} is set in the agent's environment, which turns hooks off.", "Unset it."))
        found += self._settings.causes()
        if {"-s", "--sandbox"} & words:
            finding = "`--sandbox` runs all of Qwen Code in a sandbox, from which hooks may not reach inview."
            found.append(Cause(finding, "Take it out of the agent's `args`."))
        return found

    def scratch_paths(self) -> list[Path]:
        runtime, project = self._settings.runtime_folder, self._paths.project
        memory = self._paths.expand(self.setup.env.get("QWEN_CODE_MEMORY_BASE_DIR") or str(runtime))
        root = nearest_checkout(project) or project
        project_memory = memory / "projects" / folder_slug(root) / "memory"
        return [self._paths.home / "plans", runtime / "tmp", memory / "memories", project_memory]

    @staticmethod
    def hook_paths(setup: Setup) -> list[Path]:
        return QwenPaths(setup).hook_files


def _hide_variables(command: str) -> str:
    """Qwen Code expands `$NAME` in settings. shlex puts every `$` in single quotes, where two more change nothing."""
    return command.replace("$", "$''")
