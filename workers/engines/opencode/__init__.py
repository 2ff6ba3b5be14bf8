"""OpenCode. Its events come from a plugin (hookshim/opencode.js), and its transcript is in a SQLite database."""

from ..facts import Setup
from ..interface import Engine
from .hooks import OpenCodeDialect
from .launch import OpenCodeLauncher
from .mock_setup import OpenCodeMockSetup
from .recap import OpenCodeRecapReader
from .screen import OpenCodeScreenReader
from .sessions import SessionTracker
from .transcript import OpenCodeTranscriptReader


class OpenCode(Engine):
    product = "OpenCode"
    launcher_type = OpenCodeLauncher
    recap_type = OpenCodeRecapReader
    hook_shell = "none"
    version_args = ("--version",)
    oldest_version = "1.19.5"
    reads_screen = True
    takes_mail_after_tools = True
    has_transcript = True
    has_mock = True
    session_variables = (
        "OPENCODE",
        "OPENCODE_PID",
        # An editor's terminal has these. With them, the owner's selection there is added to the agent's prompts.
        "OPENCODE_CALLER",
        "OPENCODE_EDITOR_SSE_PORT",
        "_EXTENSION_OPENCODE_PORT",
        "ZED_TERM",
    )

    def __init__(self, setup: Setup) -> None:
        super().__init__(setup)
        sessions = SessionTracker(setup)
        transcript = OpenCodeTranscriptReader(setup, sessions)
        self.launcher = OpenCodeLauncher(setup, sessions)
        self.hooks = OpenCodeDialect(setup, sessions)
        self.screen = OpenCodeScreenReader(transcript.owner_command_is_running)
        self.transcript = transcript
        self.mock = OpenCodeMockSetup()


ENGINE = OpenCode
