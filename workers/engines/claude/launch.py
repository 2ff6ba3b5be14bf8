"""Starts or resumes Claude Code with inview's hooks and tools, and finds what turns those hooks off."""

import json
import re
import shlex
import uuid
from pathlib import Path
from typing import NamedTuple

from ..common import standard_hooks
from ..common.conversations import UUID, has_messages
from ..common.options import without_options
from ..common.programs import installed_version
from ..common.settings import dig, merged_settings, read_json
from ..facts import Cause, Launch, Limits, Setup
from ..fault_guard import describe_error
from ..interface import Launcher
from . import paths
from .conversations import Conversations
from .settings import given_files, given_settings, inview_settings

VERSION_ARGS = ("--version",)

_INTERRUPT_SINCE = (2, 1, 358)  # This is the oldest version that was seen to have the Interrupt event.
_CONVERSATION_OPTIONS = ("--resume", "-r", "--session-id", "--from-pr")
_CONVERSATION_FLAGS = ("--continue", "-c", "--fork-session")
_HOOKS_OFF_FLAGS = ("--bare", "--safe-mode")
_HOOKS_OFF_VARIABLES = ("CLAUDE_CODE_SIMPLE", "CLAUDE_CODE_SAFE_MODE")
_HOOKS_OFF_POLICIES = ("disableAllHooks", "allowManagedHooksOnly")


class _ConversationChoice(NamedTuple):
    args: list[str]  # the agent's arguments, with those that choose the conversation
    conversation: str | None = None  # its id, if that is known before the engine starts
    resumed: bool = False


class ClaudeLauncher(Launcher):
    def __init__(self, setup: Setup, conversations: Conversations) -> None:
        super().__init__(setup)
        self._conversations = conversations

    def launch(self, limits: Limits | None) -> Launch:
        setup, agent = self.setup, self.setup.agent
        try:
            given = given_settings(agent).content
        except (OSError, ValueError) as error:
            problem = "The agent's `--settings` could not be read, so inview's hooks could not be added"
            argv = [*agent.command, *agent.args]
            return Launch(argv=argv, env=setup.env, bridge_error=f"{problem}: {describe_error(error)}.")
        file = setup.private / "settings.json"
        file.touch(0o600)  # The owner's settings may hold keys.
        file.write_text(json.dumps(merged_settings(given, inview_settings(setup, self._known_events(), limits))))
        command = without_options(agent.command, ("--settings",))
        if setup.tools:
            server = {"command": setup.tools[0], "args": setup.tools[1:], "alwaysLoad": True}
            command += ["--mcp-config", json.dumps({"mcpServers": {"inview": server}})]
        choice = self._choose_conversation(without_options(agent.args, ("--settings",)))
        if choice.conversation:
            self._conversations.enter(choice.conversation)
        # `--mcp-config` takes every word up to the next option, so it must not come last.
        argv = [*command, "--settings", str(file), *choice.args]
        return Launch(argv=argv, env=setup.env, conversation=choice.conversation, resumed=choice.resumed)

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

    def _choose_conversation(self, args: list[str]) -> _ConversationChoice:
        wanted = self.setup.conversation
        rest = without_options(args, _CONVERSATION_OPTIONS, _CONVERSATION_FLAGS)
        if wanted is None and rest != args:  # The agent's own arguments choose its first conversation.
            return _ConversationChoice(args, resumed=without_options(args, ("--session-id",)) != rest)
        if wanted and not UUID.fullmatch(wanted):  # It is a conversation's name.
            return _ConversationChoice([f"--resume={wanted}", *rest], resumed=True)
        if wanted:
            file = self._conversations.file(wanted)
            if has_messages(file):
                return _ConversationChoice(["--resume", wanted, *rest], wanted, resumed=True)
            if not file.exists():
                return _ConversationChoice(["--session-id", wanted, *rest], wanted)
        # An id whose file holds no message can be neither resumed nor used again.
        new = str(uuid.uuid4())
        return _ConversationChoice(["--session-id", new, *rest], new)

    def resume_command(self, conversation: str) -> str:
        config = self.setup.agent.env.get("CLAUDE_CONFIG_DIR")
        prefix = f"CLAUDE_CONFIG_DIR={shlex.quote(config)} " if config else ""
        return prefix + shlex.join([*self.setup.agent.command, "--resume", conversation])

    def causes(self) -> list[Cause]:
        agent, user_file = self.setup.agent, paths.user_settings(self.setup)
        found = [
            Cause(f"The agent is started with `{flag}`, which turns hooks off.", f"Take `{flag}` out of its `args`.")
            for flag in _HOOKS_OFF_FLAGS
            if flag in (*agent.command, *agent.args)
        ]
        # The project's settings are not searched, because the engine ignores these variables there.
        sources = [("the agent's environment", {"env": self.setup.env}), (str(user_file), read_json(user_file))]
        try:
            sources.append(given_settings(agent))
        except (OSError, ValueError) as error:
            finding = f"The agent's `--settings` cannot be read: {describe_error(error)}."
            found.append(Cause(finding, "Mend them or take them out."))
        for where, settings in sources:
            for name in _HOOKS_OFF_VARIABLES:
                if str(dig(settings, "env", name)).lower() in ("1", "true", "yes", "on"):
                    found.append(Cause(f"{name} is set in {where}, which turns hooks off.", f"Unset {name} there."))
        for file in paths.managed_settings():
            for key in _HOOKS_OFF_POLICIES:
                if read_json(file).get(key) is True:
                    finding = f"{file} sets `{key}`, which turns inview's hooks off."
                    found.append(Cause(finding, "Ask whoever manages this machine to take that setting out."))
        return found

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
        return [paths.user_settings(setup), paths.MANAGED, *given_files(setup.agent)]
