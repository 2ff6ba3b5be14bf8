"""Qwen Code. Its hooks come from a system defaults file of the agent's own. See docs/engines/qwen.md."""

from ..common.folder import FolderTracker
from ..facts import Setup
from ..interface import Engine
from .conversations import Conversations
from .dialogs import LONGEST_HOOK_WAIT
from .hooks import QwenDialect
from .launch import QwenLauncher
from .mock_setup import QwenMockSetup
from .paths import QwenPaths
from .recap import QwenRecapReader
from .screen import QwenScreenReader
from .settings import Settings
from .side_requests import SideRequests
from .transcript import QwenTranscriptReader
from .turns import TurnKeys


class Qwen(Engine):
    product = "Qwen Code"
    launcher_type = QwenLauncher
    recap_type = QwenRecapReader
    hook_shell = "quiet_bash"
    version_args = ("--version",)
    oldest_version = "0.24.4"
    reads_screen = True
    hook_hides_dialog = True
    longest_hook_wait = LONGEST_HOOK_WAIT
    takes_mail_after_tools = True
    has_transcript = True
    has_mock = True
    enter_delay = 0.1
    line_limit = 20_000  # One read gives 25,000 characters, and cannot start within a line.
    session_variables = (
        "QWEN_CODE",
        "QWEN_CODE_AGENT_ID",
        "QWEN_CODE_CLI",
        "QWEN_CODE_IDE_*",
        "QWEN_CODE_LAUNCHER_PID",
        "QWEN_CODE_MANAGED_NPM_*",
        "QWEN_CODE_MESSAGING_*",
        "QWEN_CODE_MODEL",
        "QWEN_CODE_MODEL_IDENTITY",
        "QWEN_CODE_NO_RELAUNCH",
        "QWEN_CODE_PRIVATE_*",
        "QWEN_CODE_PROJECT_DIR",
        "QWEN_CODE_PROMPT_ID",
        "QWEN_CODE_SESSION_ID",
        "QWEN_CODE_STARTUP_VERSION",
        "QWEN_PROJECT_DIR",
    )

    def __init__(self, setup: Setup) -> None:
        super().__init__(setup)
        paths, turns = QwenPaths(setup), TurnKeys()
        settings = Settings(setup, paths)
        conversations = Conversations(paths, settings, FolderTracker(setup, "qwen"), setup.report)
        side_requests = SideRequests(setup.private / "telemetry.log")
        self.launcher = QwenLauncher(setup, paths, settings, conversations, side_requests)
        self.hooks = QwenDialect(setup, settings, conversations, turns)
        self.screen = QwenScreenReader()
        self.transcript = QwenTranscriptReader(setup, conversations, turns, side_requests)
        self.mock = QwenMockSetup()


ENGINE = Qwen
