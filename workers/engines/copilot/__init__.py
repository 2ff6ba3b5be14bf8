"""GitHub Copilot CLI. Its hooks come from a plugin folder, and it keeps one event log for each conversation."""

from ..common.folder import FolderTracker
from ..facts import Setup
from ..interface import Engine
from .conversations import Conversations
from .dialogs import Dialogs
from .hook_notes import HookNotes
from .hooks import CopilotDialect
from .launch import CopilotLauncher
from .mock_setup import CopilotMockSetup
from .recap import CopilotRecapReader
from .screen import CopilotScreenReader
from .transcript import CopilotTranscriptReader


class Copilot(Engine):
    product = "Copilot CLI"
    launcher_type = CopilotLauncher
    recap_type = CopilotRecapReader
    hook_shell = "quiet_bash"
    version_args = ("--version",)
    oldest_version = "1.0.102"
    reads_screen = True
    takes_mail_after_tools = True
    has_transcript = True
    has_mock = True
    reply_log = b'"hook.end"'
    line_limit = 4_000  # Its `view` tool gives about 20 KB a call, in whole lines.
    session_variables = (
        "COPILOT_AGENT_SESSION_ID",
        "COPILOT_CLI",
        "COPILOT_CLI_BINARY_VERSION",
        "COPILOT_CLI_RESOLVED_DIST_DIR",
        "COPILOT_DETACHED_*",
        "COPILOT_LOADER_PID",
    )

    def __init__(self, setup: Setup) -> None:
        super().__init__(setup)
        notes, folder, dialogs = HookNotes(), FolderTracker(setup, "copilot"), Dialogs()
        conversations = Conversations(notes, folder)
        self.launcher = CopilotLauncher(setup, notes, conversations)
        self.hooks = CopilotDialect(setup, notes, folder, dialogs)
        self.screen = CopilotScreenReader(lambda: dialogs.plan)
        self.transcript = CopilotTranscriptReader(setup, conversations)
        self.mock = CopilotMockSetup(setup)


ENGINE = Copilot
