"""Starts or resumes Gemini CLI in the agent's own home."""

import shlex
from pathlib import Path

from ..common.options import given_words, option_values, without_options
from ..facts import Cause, Launch, Limits, Setup
from ..interface import Launcher
from .conversations import Conversations
from .home import build_home
from .paths import GeminiPaths
from .settings import NAME, Settings

_CONVERSATION_OPTIONS = ("-r", "--resume", "--session-id", "--session-file")


class GeminiLauncher(Launcher):
    def __init__(self, setup: Setup, paths: GeminiPaths, settings: Settings, conversations: Conversations) -> None:
        super().__init__(setup)
        self._paths, self._settings, self._conversations = paths, settings, conversations

    def launch(self, limits: Limits | None) -> Launch:
        agent, conversation = self.setup.agent, self.setup.conversation
        self._settings.load()
        env = build_home(self.setup, self._paths)
        self.mail_folder().mkdir(exist_ok=True)
        self._conversations.remove_stubs()
        args = list(agent.args)
        if option_values(given_words(agent), "-e", "--extensions"):
            args += ["--extensions", NAME]  # Gemini then loads only the extensions that are named.
        if conversation and self._conversations.prepare_resume(conversation):
            args = [*without_options(args, _CONVERSATION_OPTIONS), "--resume", conversation]
            return Launch(argv=[*agent.command, *args], env=env, conversation=conversation, resumed=True)
        # A new one gets no --session-id, because Gemini relaunches itself with the same flags and refuses a used id.
        return Launch(argv=[*agent.command, *args], env=env)

    def resume_command(self, conversation: str) -> str | None:
        file = self._conversations.first_file(conversation)
        return shlex.join([*self.setup.agent.command, "--session-file", str(file.resolve())]) if file else None

    def causes(self) -> list[Cause]:
        causes = self._settings.causes()
        if {"-s", "--sandbox"} & set(self.setup.agent.args):
            finding = "--sandbox runs all of Gemini CLI in a sandbox, from which hooks may not reach inview."
            causes.append(Cause(finding, "Remove it from the agent's args."))
        return causes

    def mail_folder(self) -> Path:
        """Outside the workspace, Gemini's file tools accept only its own temporary folder."""
        return self._paths.temp / "mail"

    def scratch_paths(self) -> list[Path]:
        paths = self._paths
        return [paths.temp, (paths.temp / "memory").resolve(), (paths.agent_config / "GEMINI.md").resolve()]

    @staticmethod
    def hook_paths(setup: Setup) -> list[Path]:
        paths = GeminiPaths(setup)
        return [*paths.settings_files, paths.extension_switches]
