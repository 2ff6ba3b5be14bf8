"""Starts or resumes Claude Code with inview's hooks and tools."""

import json
import re
import shlex
from pathlib import Path

from msgspec.structs import replace

from ....config.team import Agent
from ..common import standard_hooks
from ..common.once import anchored
from ..common.programs import installed_version
from ..common.settings import merged_settings, read_json
from ..facts import Cause, Json, Launch, Limits, Setup
from ..fault_guard import describe_error
from ..interface import Launcher
from . import arguments, paths, switches
from .conversations import Conversations
from .settings import SERVER, given_files, given_settings, inview_settings

VERSION_ARGS = ("--version",)

_INTERRUPT_SINCE = (2, 1, 358)  # This is the oldest version that was seen to have the Interrupt event.
_FORBIDDEN = "{} does not allow inview's MCP server. Only whoever manages this machine can change that."
# The agent's own `env` overrules these, and the terminal's variables do not.
_VARIABLES = {
    "DISABLE_AUTOUPDATER": "1",
    # Both call the model with no record, so caps would miss them. Without colours, a suggestion looks like a draft.
    "CLAUDE_CODE_ENABLE_PROMPT_SUGGESTION": "false",
    "CLAUDE_CODE_ENABLE_AWAY_SUMMARY": "0",
}


class ClaudeLauncher(Launcher):
    def __init__(self, setup: Setup, conversations: Conversations) -> None:
        super().__init__(setup)
        self._conversations = conversations

    def launch(self, limits: Limits | None) -> Launch:
        setup = self.setup
        choice = arguments.choose(setup, self._conversations)
        if choice.conversation:
            self._conversations.enter(choice.conversation)
        agent, own, bridge_error = choice.agent, [], None
        policy = switches.policy_against_tools() if setup.tools else None
        try:
            given = given_settings(setup.agent)
        except (OSError, ValueError) as error:
            problem = "The agent's `--settings` could not be read, so inview's hooks could not be added"
            bridge_error = f"{problem}: {describe_error(error)}."
        else:
            agent = arguments.GRAMMAR.without(agent, ("--settings",))
            # `--mcp-config` takes every word up to the next option, so it must not come last.
            own = [] if policy else self._tool_flags()
            own += ["--settings", str(self._write_settings(given.content, limits))]
            if switches.hooks_turned_off_in(setup, given):
                bridge_error = "All hooks are turned off in Claude Code's settings, and inview leaves them so."
        return Launch(
            argv=[*agent.command, *own, *agent.args],
            env=setup.env | _VARIABLES | agent.env,
            cwd=choice.cwd,
            conversation=choice.conversation,
            resumed=choice.resumed,
            bridge_error=bridge_error,
            why_no_tools=_FORBIDDEN.format(policy) if policy else None,
        )

    def _write_settings(self, given: Json, limits: Limits | None) -> Path:
        file = self.setup.private / "settings.json"
        file.touch(0o600)  # The owner's settings may hold keys.
        file.write_text(json.dumps(merged_settings(given, inview_settings(self.setup, self._known_events(), limits))))
        return file

    def _tool_flags(self) -> list[str]:
        if not (tools := self.setup.tools):
            return []
        server = {"command": tools[0], "args": tools[1:], "alwaysLoad": True}
        return ["--mcp-config", json.dumps({"mcpServers": {SERVER: server}})]

    def _known_events(self) -> list[str]:
        """The events to subscribe to. One that the engine does not know would open a blocking dialog."""
        installed = installed_version(self.setup, VERSION_ARGS)
        if installed is None:
            self.setup.report(
                "Claude Code did not tell its version, so inview left out the Interrupt hook, which older versions "
                "refuse. Only the screen and the transcript show that a turn was interrupted."
            )
        elif tuple(map(int, re.findall(r"\d+", installed.version))) >= _INTERRUPT_SINCE:
            return list(standard_hooks.EVENTS)
        return [name for name in standard_hooks.EVENTS if name != "Interrupt"]

    @staticmethod
    def afresh(agent: Agent) -> Agent:
        return arguments.GRAMMAR.afresh(agent, arguments.CHOOSING)

    def resume_command(self, conversation: str) -> str:
        config = self.setup.agent.env.get("CLAUDE_CONFIG_DIR")
        prefix = f"CLAUDE_CONFIG_DIR={shlex.quote(config)} " if config else ""
        agent = arguments.GRAMMAR.without(self.setup.agent, arguments.ONCE, prompt=True)
        return prefix + shlex.join([*anchored(agent.command, agent.cwd), "--resume", conversation])

    def causes(self) -> list[Cause]:
        return switches.hooks_causes(self.setup)

    def scratch_paths(self) -> list[Path]:
        config = paths.config_folder(self.setup)
        chosen = read_json(paths.user_settings(self.setup)).get("autoMemoryDirectory")
        if chosen and isinstance(chosen, str):
            memory = Path(chosen).expanduser()
        else:
            memory = paths.default_memory_folder(self.setup)
        return [config / "plans", config / "agent-memory", memory]

    @staticmethod
    def hook_paths(setup: Setup) -> list[Path]:
        # With `enable_hooks`, inview's own settings overrule the project's.
        places = () if setup.agent.enable_hooks else (setup, replace(setup, folder=None))  # It may leave a worktree.
        project = dict.fromkeys(file for place in places for file in paths.project_settings(place))
        return [paths.user_settings(setup), paths.MANAGED, *given_files(setup.agent), *project]
