"""Starts Copilot with a plugin that holds inview's hooks, and chooses its conversation."""

import contextlib
import json
import shlex
import uuid
from pathlib import Path
from typing import NamedTuple

import psutil

from ....config.team import Agent
from ..common.conversations import UUID, has_messages
from ..common.once import Grammar
from ..common.options import given_words, has_option
from ..common.programs import installed_version
from ..common.settings import QUIET_BASH, hook_command, read_json
from ..facts import Cause, Json, Launch, Limits, Setup
from ..interface import Launcher
from . import paths
from .conversations import Conversations
from .dialogs import KINDS
from .hook_notes import HookNotes
from .hooks import EVENTS
from .other_hooks import has_stop_hook

# A hook that times out lets its tool run, so no pause may outlast this. The shim has a short timeout of its own.
_HOOK_TIMEOUT = 14 * 24 * 60 * 60
_GRAMMAR = Grammar("copilot", flags=("--continue", "--cloud", "--fleet"))
_RESUMERS = ("--resume", "-r", "--continue", "--connect")
_WORKTREE = ("--worktree", "-w")
_CHOOSERS = (*_RESUMERS, *_WORKTREE, "--session-id", "--new-session-id", "--cloud")  # None goes with `--session-id`.
_NAME = ("--name", "-n")  # Only a new conversation may be given one.
_FIRST_PROMPT = ("--interactive", "-i", "--prompt", "-p", "--fleet", "--attachment")


class _Choice(NamedTuple):
    agent: Agent  # without the options that have already acted
    options: list[str]
    conversation: str | None  # None when only the engine will know its id
    resumed: bool


class CopilotLauncher(Launcher):
    def __init__(self, setup: Setup, notes: HookNotes, conversations: Conversations) -> None:
        super().__init__(setup)
        self._notes, self._conversations = notes, conversations

    def launch(self, limits: Limits | None) -> Launch:
        setup = self.setup
        setup.mail_folder.mkdir(parents=True, exist_ok=True)
        if has_stop_hook(setup):
            self._notes.note_owners_stop_hook()
        own = [f"--plugin-dir={self._write_plugin()}", f"--add-dir={setup.mail_folder}"]
        if setup.tools:
            server = {"type": "local", "command": setup.tools[0], "args": setup.tools[1:], "tools": ["*"]}
            own += [f"--additional-mcp-config={json.dumps({'mcpServers': {'inview': server}})}", "--allow-tool=inview"]
        choice = self._choose_conversation()
        return Launch(
            argv=[*choice.agent.command, *own, *self._owners_version(), *choice.options, *choice.agent.args],
            env=setup.env | {"COPILOT_AUTO_UPDATE": "false"},
            cwd=setup.folder,
            conversation=choice.conversation,
            resumed=choice.resumed,
        )

    def _write_plugin(self) -> Path:
        def handlers(event: str) -> list[Json]:
            command = hook_command([*self.setup.hook, event])
            return [{"type": "command", "bash": command, "env": QUIET_BASH, "timeoutSec": _HOOK_TIMEOUT}]

        plugin = self.setup.private / "plugin"
        plugin.mkdir(exist_ok=True)
        (plugin / "plugin.json").write_text(json.dumps({"name": "inview", "version": "1.0.0", "hooks": "hooks.json"}))
        hooks = {event: handlers(event) for event in EVENTS}
        hooks["notification"][0]["matcher"] = "|".join(KINDS)
        (plugin / "hooks.json").write_text(json.dumps({"version": 1, "hooks": hooks}))
        return plugin

    def _owners_version(self) -> list[str]:
        """With its updater off, the engine ignores the updates that it has already fetched, unless it is told."""
        if has_option(given_words(self.setup.agent), "--prefer-version", "--no-auto-update"):
            return []
        installed = installed_version(self.setup, ("--version",))
        return ["--prefer-version", installed.version.rstrip(".")] if installed else []

    def _choose_conversation(self) -> _Choice:
        """The agent's own arguments choose only its first conversation."""
        agent, wanted, first = self.setup.agent, self.setup.conversation, self.setup.private / "first_conversation"
        words = given_words(agent)
        if wanted and wanted != agent.resume and has_option(words, *_WORKTREE):
            # A conversation that the engine does not have is in no worktree, so it still needs one.
            wanted = wanted if self.setup.folder or self._folder_of(wanted).exists() else None
        if wanted is None and has_option(words, *_CHOOSERS):
            return _Choice(agent, [], None, resumed=has_option(words, *_RESUMERS))
        if wanted is None:
            first.write_text(conversation := str(uuid.uuid4()))
            return _Choice(agent, [f"--session-id={conversation}"], conversation, resumed=False)
        folder = self._folder_of(wanted)
        had_a_prompt = has_messages(folder / paths.EVENT_LOG, rb"user\.message")
        # A first run that ended at a dialog has not sent its prompt.
        owes_prompt = self.setup.just_adopted or (not had_a_prompt and first.exists() and first.read_text() == wanted)
        spent = (*_CHOOSERS, *_NAME, *(() if owes_prompt else _FIRST_PROMPT), *(("-C",) if self.setup.folder else ()))
        agent = _GRAMMAR.without(agent, spent)
        if not UUID.fullmatch(wanted):
            return _Choice(agent, [f"--resume={wanted}"], None, resumed=True)
        _remove_stale_locks(folder)
        self._conversations.note_resumed(folder)
        return _Choice(agent, [f"--session-id={wanted}"], wanted, resumed=had_a_prompt)

    def _folder_of(self, conversation: str) -> Path:
        return paths.conversations_folder(self.setup) / conversation

    @staticmethod
    def afresh(agent: Agent) -> Agent:
        return _GRAMMAR.afresh(agent, (*_RESUMERS, "--session-id", "--new-session-id"))

    def resume_command(self, conversation: str) -> str:
        agent = _GRAMMAR.without(self.setup.agent, (*_CHOOSERS, *_NAME, *_FIRST_PROMPT, "-C"))
        prefix = f"COPILOT_HOME={shlex.quote(home)} " if (home := agent.env.get("COPILOT_HOME")) else ""
        return prefix + shlex.join([*agent.command, f"--resume={conversation}"])

    def causes(self) -> list[Cause]:
        policy = paths.managed_settings()
        if read_json(policy).get("allowManagedHooksOnly") is not True:
            return []
        finding = f"{policy} sets `allowManagedHooksOnly`, which turns a plugin's hooks off."
        return [Cause(finding, "Ask whoever manages this machine to remove it.")]

    def scratch_paths(self) -> list[Path]:
        return [paths.conversations_folder(self.setup)]  # Plans and notes are kept beside each event log.

    @staticmethod
    def hook_paths(setup: Setup) -> list[Path]:
        config = paths.config_folder(setup)
        return [config / "settings.json", config / "config.json", paths.managed_settings().parent]


def _remove_stale_locks(conversation: Path) -> None:
    """Until a killed engine has been reaped, its lock opens a dialog about the conversation being in use."""
    for lock in conversation.glob("inuse.*.*"):
        with contextlib.suppress(psutil.Error, ValueError):
            if psutil.Process(int(lock.name.split(".")[1])).status() == psutil.STATUS_ZOMBIE:
                lock.unlink(missing_ok=True)
