"""Starts OpenCode with inview's plugin and MCP server, which are added to its inline config."""

import json
import os
import shlex
from collections.abc import Sequence
from pathlib import Path

from ....config.paths import replace_file
from ....hookshim import shim
from ..common.options import without_options
from ..facts import Cause, Json, Launch, Limits, Setup
from ..interface import Launcher
from .database import data_folder
from .sessions import SessionTracker

_SERVER = "inview"
_INLINE_CONFIG, _EXTRA_CONFIG = "OPENCODE_CONFIG_CONTENT", "OPENCODE_CONFIG"
_NOT_JSON = f"{_INLINE_CONFIG} is not a plain JSON config, so inview cannot add its plugin to it."
_DATABASE_VARIABLES = ("XDG_DATA_HOME", "OPENCODE_DB")
_FIRST_RUN_FLAGS = ("-c", "--continue", "--fork")
_FIRST_RUN_OPTIONS = ("-s", "--session", "--prompt")


class OpenCodeLauncher(Launcher):
    def __init__(self, setup: Setup, sessions: SessionTracker) -> None:
        super().__init__(setup)
        self._sessions = sessions

    def launch(self, limits: Limits | None) -> Launch:
        agent, env = self.setup.agent, dict(self.setup.env)
        private = self.setup.private.resolve()
        private.mkdir(parents=True, exist_ok=True)
        plugin = private / "plugin.js"  # This is a copy, because an upgrade removes the installed one for a moment.
        replace_file(str(plugin), Path(shim.__file__).with_name("opencode.js").read_bytes())
        if config := self._inline_config(plugin):
            env[_INLINE_CONFIG] = json.dumps(config)
        env[_EXTRA_CONFIG] = self._extra_config_by_way_of(private)
        self._sessions.watch_log(marker=env[_EXTRA_CONFIG])
        args, wanted = list(agent.args), self.setup.conversation
        if wanted and self._sessions.resume(wanted):
            args = [*_without_first_run_options(args), "--session", wanted]
        return Launch(
            argv=[*agent.command, *args],
            env=env,
            conversation=self._sessions.current,
            resumed=bool(self._sessions.current),
            bridge_error=None if config else _NOT_JSON,
        )

    def _inline_config(self, plugin: Path) -> Json | None:
        """The owner's inline config with inview's parts added, or None if it is not a plain JSON config.

        OpenCode merges it over the owner's files, and adds up their lists of plugins.
        """
        try:
            config = json.loads(self.setup.env.get(_INLINE_CONFIG) or "{}")
            config["plugin"] = [*config.get("plugin", []), [plugin.as_uri(), {"hook": self.setup.hook}]]
            if self.setup.tools:
                server = {"type": "local", "command": self.setup.tools, "timeout": 60_000}
                config["mcp"] = config.get("mcp", {}) | {_SERVER: server}
                rules = config.get("permission", {})
                config["permission"] = ({"*": rules} if isinstance(rules, str) else rules) | {f"{_SERVER}_*": "allow"}
        except (ValueError, AttributeError, TypeError):
            return None
        return config

    def _extra_config_by_way_of(self, private: Path) -> str:
        """The path of the owner's extra config file, or of no file, spelled so that it is this agent's alone.

        OpenCode logs the path as it is given, and nothing else in its log tells one process from another.
        """
        if not (owners := self.setup.env.get(_EXTRA_CONFIG)):
            return os.path.join(private, os.curdir, "none.json")
        folder = os.path.realpath(Path(self.setup.agent.cwd, owners).parent)
        return os.path.join(private, os.path.relpath(folder, private), os.path.basename(owners))

    def resume_command(self, conversation: str) -> str:
        agent = self.setup.agent
        command = [*agent.command, "--session", conversation]
        if variables := [f"{name}={value}" for name, value in agent.env.items() if name in _DATABASE_VARIABLES]:
            command = ["env", *variables, *command]
        return shlex.join(command)

    def causes(self) -> list[Cause]:
        agent, causes = self.setup.agent, []
        if {"--pure", "--pure=true"} & {*agent.command, *agent.args}:
            causes.append(Cause("--pure starts OpenCode without plugins.", "Remove it from the agent's args."))
        if self.setup.env.get("OPENCODE_PURE", "").lower() in ("1", "true", "yes", "on", "y"):
            causes.append(Cause("OPENCODE_PURE starts OpenCode without plugins.", 'Set it to "0" in the agent\'s env.'))
        if not self._inline_config(Path("/")):
            causes.append(Cause(_NOT_JSON, "Remove its comments and trailing commas, or move it to a file."))
        return causes

    def scratch_paths(self) -> list[Path]:
        return [data_folder(self.setup) / "plans"]


def _without_first_run_options(args: Sequence[str]) -> list[str]:
    """They would compete with the conversation that is being resumed."""
    flags = [word for word in args if word.partition("=")[0] in _FIRST_RUN_FLAGS]  # `--fork=true` is a flag too.
    return without_options(args, _FIRST_RUN_OPTIONS, flags)
