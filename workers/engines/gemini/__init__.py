"""Gemini CLI. Its hooks come from an extension in a home of the agent's own. See docs/engines/gemini.md."""

from ..facts import Setup
from ..interface import Engine
from .asking import Asking
from .conversations import Conversations
from .home import Home
from .hooks import GeminiDialect
from .launch import GeminiLauncher
from .mock_setup import GeminiMockSetup
from .paths import GeminiPaths
from .quota import QuotaReset
from .recap import GeminiRecapReader
from .screen import GeminiScreenReader
from .settings import Settings
from .side_calls import SideCalls
from .transcript import GeminiTranscriptReader
from .turns import TurnKeys
from .workspace import Workspace


class Gemini(Engine):
    product = "Gemini CLI"
    launcher_type = GeminiLauncher
    recap_type = GeminiRecapReader
    hook_shell = "quiet_bash"
    version_args = ("--version",)
    version_home = "GEMINI_CLI_HOME"  # Even then it deletes the folder's checkpoints, and leaves temporary files.
    oldest_version = "0.61.0"
    reads_screen = True
    takes_mail_after_tools = True
    has_transcript = True
    has_mock = True
    enter_delay = 0.1  # An Enter that comes sooner after a paste is taken as part of it.
    line_limit = 990  # read_file cuts lines at 2,000 characters, and counts an emoji as two.
    session_variables = (
        "GEMINI_CLI",
        "GEMINI_CLI_AUTH_OVERRIDE",
        "GEMINI_CLI_IDE_*",
        "GEMINI_CLI_IN_SHELL",
        "GEMINI_CLI_NESTED_SESSION",
        "GEMINI_CLI_NO_RELAUNCH",
        "GEMINI_CLI_WORKTREE_HANDLED",
        "GEMINI_CWD",
        "GEMINI_PLANS_DIR",
        "GEMINI_PROJECT_DIR",
        "GEMINI_SESSION_ID",
    )

    def __init__(self, setup: Setup) -> None:
        super().__init__(setup)
        paths, turns, quota_reset = GeminiPaths(setup), TurnKeys(), QuotaReset()
        settings, conversations = Settings(paths), Conversations(paths, setup.report)
        workspace = Workspace(setup, paths, settings)
        home = Home(setup, paths, settings, workspace)
        self.launcher = GeminiLauncher(setup, paths, settings, home, workspace, conversations)
        self.hooks = GeminiDialect(setup, home, workspace, conversations, turns, Asking(setup, paths, settings))
        self.screen = GeminiScreenReader(conversations, quota_reset)
        self.transcript = GeminiTranscriptReader(
            setup, home, conversations, SideCalls(paths.telemetry), turns, quota_reset
        )
        self.mock = GeminiMockSetup()


ENGINE = Gemini
