"""Starts OpenCode with inview's two plugins and its MCP server, and chooses its conversation."""

import json
import os
import shlex
from pathlib import Path

from ....config.paths import replace_file
from ....config.team import Agent
from ....hookshim import shim
from ..common.once import Grammar
from ..facts import Cause, Launch, Limits, Setup
from ..interface import Launcher
from .config import INLINE_CONFIG, INTERFACE_CONFIG, inline_config, interface_config
from .database import data_folder
from .folder import bring_along
from .sessions import NEW_CONVERSATION, SessionTracker

_EXTRA_CONFIG = "OPENCODE_CONFIG"
_NOT_JSON = f"{INLINE_CONFIG} is not a valid config, so inview cannot add its plugin to it."
_OPT_IN = "or set `enable_hooks: true` on the agent, which loads your own plugins too."
_DATABASE_VARIABLES = ("XDG_DATA_HOME", "OPENCODE_DB")
_GRAMMAR = Grammar("opencode", flags=("-c", "--continue", "--fork", "--pure"))
_CHOOSERS = ("-c", "--continue", "--fork", "-s", "--session")
_FIRST_RUN_OPTIONS = (*_CHOOSERS, "--prompt")


class OpenCodeLauncher(Launcher):
    def __init__(self, setup: Setup, sessions: SessionTracker) -> None:
        super().__init__(setup)
        self._sessions = sessions

    def launch(self, limits: Limits | None) -> Launch:
        agent, env = self._with_plugins_allowed()
        private = self.setup.private.resolve()
        private.mkdir(parents=True, exist_ok=True)
        if config := inline_config(self.setup, _copy_plugin("opencode.js", private / "plugin.js")):
            env[INLINE_CONFIG] = json.dumps(config)
        env |= self._add_screen_plugin(private)
        env[_EXTRA_CONFIG] = self._extra_config_by_way_of(private)
        env["OPENCODE_DISABLE_AUTOUPDATE"] = "1"
        self._sessions.watch_log(marker=env[_EXTRA_CONFIG])
        if self.setup.conversation:
            agent = _without_first_run(agent)
        session = self._resume(private / "last_folder")
        return Launch(
            argv=[*agent.command, *agent.args, *(("--session", session) if session else ())],
            env=env,
            conversation=session or (self.setup.conversation and NEW_CONVERSATION),
            resumed=bool(session),
            bridge_error=None if config else _NOT_JSON,
        )

    def _with_plugins_allowed(self) -> tuple[Agent, dict[str, str]]:
        """The switches that turn plugins off stay, unless the owner has opted in."""
        agent, env = self.setup.agent, dict(self.setup.env)
        if agent.enable_hooks:
            agent = _GRAMMAR.without(agent, ("--pure",))
            env.pop("OPENCODE_PURE", None)
        return agent, env

    def _add_screen_plugin(self, private: Path) -> dict[str, str]:
        report, file = private / "on_screen", private / "tui.json"
        report.unlink(missing_ok=True)
        self._sessions.watch_screen(report)
        if config := interface_config(self.setup, _copy_plugin("opencode_screen.js", private / "screen.js"), report):
            replace_file(str(file), json.dumps(config).encode())
            return {INTERFACE_CONFIG: str(file)}
        lost = "follow `/new` or key bindings, or answer requests"
        self.setup.report(f"{INTERFACE_CONFIG} names no valid config, so inview cannot {lost}.")
        return {}

    def _extra_config_by_way_of(self, private: Path) -> str:
        """The path of the owner's extra config file, or of no file, spelled so that it is this agent's alone.

        OpenCode logs the path as it is given, and nothing else in its log tells one process from another.
        """
        if not (owners := self.setup.env.get(_EXTRA_CONFIG)):
            return os.path.join(private, os.curdir, "none.json")
        folder = os.path.realpath(Path(self.setup.agent.cwd, owners).parent)
        return os.path.join(private, os.path.relpath(folder, private), os.path.basename(owners))

    def _resume(self, folder_note: Path) -> str | None:
        """The session to continue, if there is one."""
        wanted = self.setup.conversation
        last_folder = os.fsdecode(folder_note.read_bytes()) if folder_note.exists() else None
        if wanted and wanted != NEW_CONVERSATION:
            if not self._can_continue(wanted, last_folder):
                return None  # The note stays, since this start may fail and the next must decide the same.
            self._sessions.resume(wanted)
        replace_file(str(folder_note), os.fsencode(os.path.realpath(self.setup.agent.cwd)))
        return self._sessions.current

    def _can_continue(self, session: str, last_folder: str | None) -> bool:
        try:
            feed = self._sessions.find(session)
            return bool(feed and bring_along(self.setup, feed, last_folder))
        except BlockingIOError:  # OpenCode then decides, so that the conversation is not left behind by mistake.
            return True

    @staticmethod
    def afresh(agent: Agent) -> Agent:
        return _GRAMMAR.afresh(agent, _CHOOSERS, subcommands=("pr",))

    def resume_command(self, conversation: str) -> str | None:
        if conversation == NEW_CONVERSATION:
            return None
        agent = self.setup.agent
        command = [*_without_first_run(agent).command, "--session", conversation]
        if variables := [f"{name}={value}" for name, value in agent.env.items() if name in _DATABASE_VARIABLES]:
            command = ["env", *variables, *command]
        return shlex.join(command)

    def causes(self) -> list[Cause]:
        (agent, env), causes = self._with_plugins_allowed(), []
        if {"--pure", "--pure=true"} & {*agent.command, *agent.args}:
            causes.append(Cause("--pure starts OpenCode without plugins.", f"Remove it from `args`, {_OPT_IN}"))
        if env.get("OPENCODE_PURE", "").lower() in ("1", "true", "yes", "on", "y"):
            causes.append(Cause("OPENCODE_PURE starts OpenCode without plugins.", f"Unset it, {_OPT_IN}"))
        if not inline_config(self.setup, Path("/")):
            causes.append(Cause(_NOT_JSON, "Make it a JSON object, or move it to a file."))
        return causes

    def scratch_paths(self) -> list[Path]:
        return [data_folder(self.setup) / "plans"]


def _without_first_run(agent: Agent) -> Agent:
    """`opencode pr NUMBER` resets that pull request's branch, which would lose the agent's commits."""
    return _GRAMMAR.without(agent, _FIRST_RUN_OPTIONS, prompt="pr" in (*agent.command[1:], *agent.args)[:1])


def _copy_plugin(name: str, copy: Path) -> Path:
    """OpenCode gets a copy, because an upgrade removes the installed one for a moment."""
    replace_file(str(copy), Path(shim.__file__).with_name(name).read_bytes())
    return copy
