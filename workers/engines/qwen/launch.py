"""Starts or resumes Qwen Code, with inview's hooks and tools added to the machine's system defaults."""

import json
import shlex
from pathlib import Path

from ....config.git_repository import nearest_checkout
from ..common.conversations import UUID, folder_slug
from ..common.options import without_options
from ..common.settings import QUIET_BASH, dig, hook_command, merged_settings, read_rules
from ..facts import Cause, Json, Launch, Limits, Setup
from ..interface import Launcher
from .conversations import Conversations
from .hooks import EVENTS
from .paths import DEFAULTS_VARIABLE, QwenPaths
from .settings import Settings, read_settings

_NAME = "inview"  # The group of hooks and the MCP server both have this name.
_HOOK_TIMEOUT_MS = 24 * 3600 * 1000  # A hook that times out lets the tool run, and a pause must not cause that.
_HOOKS_OFF = {"--bare": "QWEN_CODE_SIMPLE", "--safe-mode": "QWEN_CODE_SAFE_MODE"}  # Each flag has a variable too.


class QwenLauncher(Launcher):
    def __init__(self, setup: Setup, paths: QwenPaths, settings: Settings, conversations: Conversations) -> None:
        super().__init__(setup)
        self._paths, self._settings, self._conversations = paths, settings, conversations

    def launch(self, limits: Limits | None) -> Launch:
        self._settings.load()
        file = self.setup.private / "system-defaults.json"
        file.touch(0o600)  # The defaults may hold keys.
        file.write_text(json.dumps(merged_settings(self._machines_defaults(), self._own_settings())))
        args, resumed = self._conversation_args()
        return Launch(
            argv=[*self.setup.agent.command, *args],
            env=self.setup.env | {DEFAULTS_VARIABLE: str(file)},
            conversation=self._conversations.current,
            resumed=resumed,
        )

    def _machines_defaults(self) -> Json:
        """When inview is started from an agent's shell, this is that agent's file, so its additions are taken out."""
        defaults = read_settings(self._paths.system_defaults)
        hooks, servers = defaults.get("hooks"), defaults.get("mcpServers")
        if isinstance(hooks, dict):
            for event, groups in hooks.items():
                if isinstance(groups, list):
                    hooks[event] = [group for group in groups if dig(group, "name") != _NAME]
        if isinstance(servers, dict):
            servers.pop(_NAME, None)
        return defaults

    def _own_settings(self) -> Json:
        command = _hide_variables(hook_command(self.setup.hook))
        handler = {"type": "command", "command": command, "env": QUIET_BASH, "timeout": _HOOK_TIMEOUT_MS}
        group = {"name": _NAME, "hooks": [handler]}
        allow = read_rules(self.setup.mail_folder)
        settings: Json = {"hooks": {name: [group] for name in EVENTS}, "permissions": {"allow": allow}}
        if self.setup.tools:
            script = _hide_variables(f"exec {shlex.join(self.setup.tools)}")
            settings["mcpServers"] = {_NAME: {"command": "sh", "args": ["-c", script], "alwaysLoadTools": True}}
            allow.append(f"mcp__{_NAME}")
        return settings

    def _conversation_args(self) -> tuple[list[str], bool]:
        """The agent's arguments for this run, and whether they resume a conversation.

        A new one gets no `--session-id`, as the engine relaunches itself with the same flags and refuses a used id.
        """
        args, wanted = list(self.setup.agent.args), self.setup.conversation
        rest = without_options(args, ("--resume", "-r"), ("--continue", "-c", "--fork-session"))
        if wanted is None:
            return args, rest != args
        rest = without_options(rest, ("--session-id",))
        is_title = not UUID.fullmatch(wanted)
        if is_title or self._conversations.prepare_resume(wanted):
            return [f"--resume={wanted}", *rest], True
        return rest, False

    def resume_command(self, conversation: str) -> str:
        env = self.setup.agent.env
        variables = [f"{name}={shlex.quote(env[name])}" for name in ("QWEN_HOME", "QWEN_RUNTIME_DIR") if env.get(name)]
        return " ".join([*variables, shlex.join([*self.setup.agent.command, "--resume", conversation])])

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
        paths = QwenPaths(setup)
        return [*paths.settings_files, *paths.env_files]


def _hide_variables(command: str) -> str:
    """Qwen Code expands `$NAME` in settings. shlex puts every `$` in single quotes, where two more change nothing."""
    return command.replace("$", "$''")
