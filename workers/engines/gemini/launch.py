"""Starts or resumes Gemini CLI in the agent's own home."""

import contextlib
import shlex
from pathlib import Path

from ....config.errors import UserError
from ....config.team import Agent
from ..common.once import Grammar
from ..common.options import given_words, has_option, option_values
from ..common.settings import read_commented_value
from ..facts import Cause, Launch, Limits, Setup
from ..interface import Launcher
from . import projects
from .causes import find_causes
from .conversations import Conversations
from .home import Home
from .keys import submit_key
from .only_copies import only_copies
from .paths import WORKTREE_OPTIONS, GeminiPaths
from .settings import NAME, Settings
from .trust import why_no_tools
from .workspace import Workspace

_GRAMMAR = Grammar(
    "gemini",
    flags=(
        *("-d", "--debug", "-s", "--sandbox", "--no-sandbox", "-y", "--yolo", "--skip-trust"),
        *("--screen-reader", "--no-screen-reader", "--raw-output", "--accept-raw-output-risk"),
    ),
)
_RESUME_OPTIONS = ("-r", "--resume")
_CONVERSATION_OPTIONS = (*_RESUME_OPTIONS, "--session-id", "--session-file")
_FIRST_TURN_OPTIONS = (*_CONVERSATION_OPTIONS, "-i", "--prompt-interactive", "-p", "--prompt")


class GeminiLauncher(Launcher):
    def __init__(
        self,
        setup: Setup,
        paths: GeminiPaths,
        settings: Settings,
        home: Home,
        workspace: Workspace,
        conversations: Conversations,
    ) -> None:
        super().__init__(setup)
        self._paths, self._settings, self._conversations = paths, settings, conversations
        self._home, self._workspace = home, workspace

    def launch(self, limits: Limits | None) -> Launch:
        self._settings.check()
        if file := self._settings.forced_updates():
            self.setup.tell(f"{file} turns on general.enableAutoUpdate, so this agent may update Gemini CLI.")
        env = self._home.build()
        self.mail_folder().mkdir(exist_ok=True)
        self._conversations.remove_stubs()
        agent, added = self._without_what_is_done(), self._workspace.prepare()
        if option_values(given_words(agent), "-e", "--extensions"):
            added += ["--extensions", NAME]  # Gemini then loads only the extensions that are named.
        # A new one gets no --session-id, because Gemini relaunches itself with the same flags and refuses a used id.
        if conversation := self._prepare_resume(agent):
            agent = _GRAMMAR.without(agent, _CONVERSATION_OPTIONS)
            added += ["--resume", conversation]
        cwd, worktree = self.setup.folder, self._paths.worktree
        if cwd or worktree:
            agent = _GRAMMAR.without(agent, WORKTREE_OPTIONS)
        if worktree and worktree.is_dir():
            cwd = str(worktree)
        elif worktree:
            added += ["--worktree", str(worktree).rpartition("/.gemini/worktrees/")[2]]
        end = agent.args.index("--") if "--" in agent.args else len(agent.args)
        return Launch(
            argv=[*agent.command, *agent.args[:end], *added, *agent.args[end:]],
            env=env,
            cwd=cwd,
            conversation=conversation,
            resumed=bool(conversation),
            why_no_tools=why_no_tools(self.setup, self._paths, self._settings),
            submit_key=self._submit_key(),
        )

    def _without_what_is_done(self) -> Agent:
        """A first prompt is done once the agent has had a turn, even in a conversation that `/clear` has left."""
        agent = self.setup.agent
        if not self.setup.conversation:
            return agent
        if self._home.chats.has_any and not self.setup.just_adopted:
            return _GRAMMAR.without(agent, _FIRST_TURN_OPTIONS, prompt=True)
        return _GRAMMAR.without(agent, ["--session-id"])

    def _prepare_resume(self, agent: Agent) -> str | None:
        """The agent's list starts empty, so inview looks up what the owner's own `--resume` means."""
        conversation, words = self.setup.conversation, given_words(agent)
        file = conversation and self._conversations.resumable_file(conversation)
        if not file and has_option(words, *_RESUME_OPTIONS):
            conversation = self._conversations.owners_choice([*option_values(words, *_RESUME_OPTIONS), "latest"][0])
            file = conversation and self._conversations.resumable_file(conversation)
        if not (conversation and file):
            return None
        self._conversations.on_resuming(conversation, self._home.chats.adopt(file))
        return conversation

    def _submit_key(self) -> bytes:
        file, key = self._paths.owner_config / "keybindings.json", b"\r"
        with contextlib.suppress(OSError, UserError):  # Gemini ignores a file that it cannot read.
            key = submit_key(read_commented_value(file))
        if not key:
            self.setup.tell(f"{file} binds input.submit to no key that inview can press, so it cannot wake the agent.")
        return key or b"\r"

    @staticmethod
    def afresh(agent: Agent) -> Agent:
        return _GRAMMAR.afresh(agent, _CONVERSATION_OPTIONS)

    def resume_command(self, conversation: str) -> str | None:
        if not (file := self._conversations.first_file(conversation)):
            return None
        command = _GRAMMAR.without(self.setup.agent, (*_FIRST_TURN_OPTIONS, *WORKTREE_OPTIONS), prompt=True).command
        real = file.resolve()
        # Gemini finds a conversation by its id only in the folder where it began.
        if projects.project_of(real.parent.parent) in (None, self._paths.project):
            return shlex.join([*command, "--resume", conversation])
        return shlex.join([*command, "--session-file", str(real)])

    def causes(self) -> list[Cause]:
        return find_causes(self.setup, self._paths, self._settings)

    def mail_folder(self) -> Path:
        """Outside the workspace, Gemini's file tools accept only its own temporary folder."""
        return self._paths.temp / "mail"

    def scratch_paths(self) -> list[Path]:
        paths = self._paths
        return [paths.temp, *(config / "GEMINI.md" for config in (paths.agent_config, paths.owner_config))]

    def opened_folders(self) -> list[Path]:
        return self._workspace.opened

    @staticmethod
    def only_copies(private: Path) -> list[Path]:
        return only_copies(private)

    @staticmethod
    def hook_paths(setup: Setup) -> list[Path]:
        paths = GeminiPaths(setup)
        return [*paths.settings_files, paths.extension_switches]
