"""Starts Copilot with a plugin that holds inview's hooks, and chooses its conversation."""

import contextlib
import json
import re
import shlex
import uuid
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import psutil

from ....config.git_repository import find_repository
from ..common.conversations import UUID, has_messages
from ..common.options import has_option, without_options
from ..common.settings import QUIET_BASH, hook_command, read_json
from ..facts import Cause, Json, Launch, Limits, Setup
from ..interface import Launcher
from .hook_notes import HookNotes
from .hooks import EVENTS
from .transcript import EVENT_LOG

MANAGED_SETTINGS = Path("/etc/github-copilot/managed-settings.json")

# A hook that times out lets its tool run, so no pause may outlast this. The shim has a short timeout of its own.
_HOOK_TIMEOUT = 14 * 24 * 60 * 60
_CONVERSATION_OPTIONS = ("--resume", "-r", "--session-id")
_OWNERS_HOOK_FILES = ("settings.json", "config.json", "hooks/*.json")
_PROJECTS_HOOK_FILES = (".github/hooks/*.json", ".github/copilot/settings*.json", ".claude/settings*.json")


class _Choice(NamedTuple):
    args: list[str]
    conversation: str | None  # None when only the engine will know its id
    resumed: bool


class CopilotLauncher(Launcher):
    def __init__(self, setup: Setup, notes: HookNotes) -> None:
        super().__init__(setup)
        self._notes = notes

    def launch(self, limits: Limits | None) -> Launch:
        setup = self.setup
        setup.mail_folder.mkdir(parents=True, exist_ok=True)
        if any(map(_has_stop_hook, self._other_hook_files())):
            self._notes.note_owners_stop_hook()
        own = [f"--plugin-dir={self._write_plugin()}", f"--add-dir={setup.mail_folder}"]
        if setup.tools:
            server = {"type": "local", "command": setup.tools[0], "args": setup.tools[1:], "tools": ["*"]}
            own += [f"--additional-mcp-config={json.dumps({'mcpServers': {'inview': server}})}", "--allow-tool=inview"]
        choice = self._choose_conversation()
        argv = [*setup.agent.command, *own, *choice.args]
        return Launch(argv=argv, env=setup.env, conversation=choice.conversation, resumed=choice.resumed)

    def _write_plugin(self) -> Path:
        def handlers(event: str) -> list[Json]:
            command = hook_command([*self.setup.hook, event])
            return [{"type": "command", "bash": command, "env": QUIET_BASH, "timeoutSec": _HOOK_TIMEOUT}]

        plugin = self.setup.private / "plugin"
        plugin.mkdir(exist_ok=True)
        (plugin / "plugin.json").write_text(json.dumps({"name": "inview", "version": "1.0.0", "hooks": "hooks.json"}))
        hooks = {event: handlers(event) for event in EVENTS}
        (plugin / "hooks.json").write_text(json.dumps({"version": 1, "hooks": hooks}))
        return plugin

    def _other_hook_files(self) -> Iterator[Path]:
        """The owner's, and the project's from the agent's folder up to the top of its repository."""
        for pattern in _OWNERS_HOOK_FILES:
            yield from _config_folder(self.setup).glob(pattern)
        start = Path(self.setup.agent.cwd).resolve()
        repository = find_repository(start)
        for folder in (start, *start.parents):
            for pattern in _PROJECTS_HOOK_FILES:
                with contextlib.suppress(OSError):
                    yield from folder.glob(pattern)
            if repository and folder == repository.work_tree:
                return

    def _choose_conversation(self) -> _Choice:
        """The agent's own arguments choose only its first conversation."""
        args, wanted = list(self.setup.agent.args), self.setup.conversation
        rest = without_options(args, _CONVERSATION_OPTIONS, ("--continue",))
        if wanted is None and rest != args:
            return _Choice(args, None, resumed=has_option(args, "--resume", "-r", "--continue"))
        if wanted:
            rest = without_options(rest, ("--name", "-n"))  # Only a new conversation may be given a name.
            if not UUID.fullmatch(wanted):
                return _Choice([f"--resume={wanted}", *rest], None, resumed=True)
        conversation = wanted or str(uuid.uuid4())
        folder = _conversations_folder(self.setup) / conversation
        _remove_stale_locks(folder)
        had_a_prompt = has_messages(folder / EVENT_LOG, rb"user\.message")
        return _Choice([f"--session-id={conversation}", *rest], conversation, resumed=had_a_prompt)

    def resume_command(self, conversation: str) -> str:
        home = self.setup.agent.env.get("COPILOT_HOME")
        prefix = f"COPILOT_HOME={shlex.quote(home)} " if home else ""
        return prefix + shlex.join([*self.setup.agent.command, f"--resume={conversation}"])

    def causes(self) -> list[Cause]:
        if read_json(MANAGED_SETTINGS).get("allowManagedHooksOnly") is not True:
            return []
        finding = f"{MANAGED_SETTINGS} sets `allowManagedHooksOnly`, which turns a plugin's hooks off."
        return [Cause(finding, "Ask whoever manages this machine to remove it.")]

    def scratch_paths(self) -> list[Path]:
        return [_conversations_folder(self.setup)]  # Plans and notes are kept beside each event log.

    @staticmethod
    def hook_paths(setup: Setup) -> list[Path]:
        config = _config_folder(setup)
        return [config / "settings.json", config / "config.json", MANAGED_SETTINGS.parent]


def _config_folder(setup: Setup) -> Path:
    home = Path(setup.env.get("HOME") or Path.home())
    return Path(setup.agent.cwd, setup.env.get("COPILOT_HOME") or home / ".copilot")


def _conversations_folder(setup: Setup) -> Path:
    return _config_folder(setup) / "session-state"


def _has_stop_hook(settings: Path) -> bool:
    try:
        return bool(re.search(rb'"(agentStop|Stop)"\s*:', settings.read_bytes()))
    except OSError:
        return False


def _remove_stale_locks(conversation: Path) -> None:
    """Until a killed engine has been reaped, its lock opens a dialog about the conversation being in use."""
    for lock in conversation.glob("inuse.*.*"):
        with contextlib.suppress(psutil.Error, ValueError):
            if psutil.Process(int(lock.name.split(".")[1])).status() == psutil.STATUS_ZOMBIE:
                lock.unlink(missing_ok=True)
