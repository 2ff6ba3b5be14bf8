"""Claude Code: hooks through `--settings`, OSC 7501 status, and JSONL transcripts. See docs/engines/claude.md."""

from ..facts import Setup
from ..interface import Engine
from .conversations import Conversations
from .hooks import ClaudeDialect
from .launch import VERSION_ARGS, ClaudeLauncher
from .mock_setup import ClaudeMockSetup
from .recap import ClaudeRecapReader
from .screen import ClaudeScreenReader
from .transcript import ClaudeTranscriptReader


class Claude(Engine):
    product = "Claude Code"
    launcher_type = ClaudeLauncher
    recap_type = ClaudeRecapReader
    hook_shell = "sh"
    version_args = VERSION_ARGS
    oldest_version = "2.1.287"
    reads_screen = True
    takes_mail_after_tools = True
    has_transcript = True
    has_mock = True
    line_limit = 55_000
    session_variables = (
        "AI_AGENT",
        "CLAUDECODE",
        "CLAUDE_CODE_CHILD_*",
        "CLAUDE_CODE_ENTRYPOINT",
        "CLAUDE_CODE_EXECPATH",
        "CLAUDE_CODE_MESSAGING_*",
        "CLAUDE_CODE_PERSONS_*",
        "CLAUDE_CODE_SESSION_*",
        "CLAUDE_CODE_SSE_PORT",
        "CLAUDE_CODE_STARTER_*",
        "CLAUDE_EFFORT",
        "CLAUDE_ENV_FILE",
        "CLAUDE_PID",
        "CLAUDE_PROJECT_DIR",
        "ENABLE_IDE_INTEGRATION",
        "FORCE_CODE_TERMINAL",
    )

    def __init__(self, setup: Setup) -> None:
        super().__init__(setup)
        conversations = Conversations(setup)
        self.launcher = ClaudeLauncher(setup, conversations)
        self.hooks = ClaudeDialect(setup, conversations)
        self.screen = ClaudeScreenReader(setup)
        self.transcript = ClaudeTranscriptReader(setup, conversations)
        self.mock = ClaudeMockSetup(setup)


ENGINE = Claude
