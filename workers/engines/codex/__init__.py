"""Codex: hooks through `-c` flags, OSC 7501 status, and rollout files as transcripts. See docs/engines/codex.md."""

from ..facts import Setup
from ..interface import Engine
from .approvals import Approvals
from .asking import Asking
from .hooks import CodexDialect
from .launch import CodexLauncher
from .mock_setup import CodexMockSetup
from .recap import CodexRecapReader
from .screen import CodexScreenReader
from .threads import Threads
from .transcript import CodexTranscriptReader


class Codex(Engine):
    product = "Codex"
    launcher_type = CodexLauncher
    recap_type = CodexRecapReader
    hook_shell = "owners"
    version_args = ("--version",)
    oldest_version = "0.160.0"
    reads_screen = True
    hook_hides_dialog = True
    takes_mail_after_tools = True
    has_transcript = True
    has_mock = True
    keeps_context = True
    line_limit = 8_000  # It cuts output at 40 KB, so a longer file is read a range of lines at a time.
    session_variables = (
        "CODEX_APPLY_PATCH_*",
        "CODEX_CI",
        "CODEX_INTERNAL_ORIGINATOR_OVERRIDE",
        "CODEX_MANAGED_*",
        "CODEX_MCP_PARENT_*",
        "CODEX_PERMISSION_PROFILE",
        "CODEX_SANDBOX*",
        "CODEX_SESSION_ID",
        "CODEX_THREAD_ID",
        "CODEX_TOOL_CALL_ID",
        "CODEX_VERSION",
    )

    def __init__(self, setup: Setup) -> None:
        super().__init__(setup)
        threads, approvals, asking = Threads(setup), Approvals(setup), Asking(setup)
        self.launcher = CodexLauncher(setup, threads, approvals)
        self.hooks = CodexDialect(setup, threads, approvals, asking)
        self.screen = CodexScreenReader(threads, asking)
        self.transcript = CodexTranscriptReader(setup, threads, approvals, asking)
        self.mock = CodexMockSetup(setup)


ENGINE = Codex
