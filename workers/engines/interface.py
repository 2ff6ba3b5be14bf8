"""What an engine must provide: one class for each job, and an `Engine` that puts them together.

One `Engine` serves one run. Constructors do no I/O. Any method may raise, since `fault_guard.py` turns that into a
fault that the owner can see. All run on the worker's loop and must be quick, unless a docstring says otherwise.
"""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any, ClassVar, Generic, Literal, NamedTuple, TypeVar

from ...config.team import Agent
from ..terminal.view import TerminalView
from .deeds import Deed
from .facts import Access, Call, Cause, Hook, Json, Launch, Limits, Record, Rehearsal, ScreenState, Setup, Transcripts

PayloadT = TypeVar("PayloadT")
# What runs the hook: no shell, /bin/sh, bash with `QUIET_BASH`, the shell of the owner's account, or a shell not known.
HookShell = Literal["none", "sh", "quiet_bash", "owners", "unknown"]


class Launcher:
    """Starts the engine with inview's hooks and tools. An engine keeps its own in `launch.py`."""

    def __init__(self, setup: Setup) -> None:
        self.setup = setup

    def launch(self, limits: Limits | None) -> Launch:
        """Write the files that inject the hooks and tools, and say how to start or resume the engine.

        This runs in a thread, before any other part is used, so it may be slow. `limits` are for the engine's own
        sandbox, and None means that the sandbox stays as the owner has it.

        A restart does nothing twice, so `common/once.py` takes a first prompt and the like out of the command line.
        If `Setup.folder` is set, the engine must go on there and make no new worktree: give it as `Launch.cwd`, or in
        an option of the engine's. If `Launch.resumed` is false for a conversation that had turns, the owner is told.
        """
        agent = self.setup.agent
        return Launch(argv=[*agent.command, *agent.args], env=self.setup.env)

    def resume_command(self, conversation: str) -> str | None:
        """The shell command that continues a conversation without inview. A `cd` to its folder is put before it."""
        return None

    def causes(self) -> list[Cause]:
        """Settings, flags and variables that turn hooks off now. This runs in a thread, and writes nothing."""
        return []

    def mail_folder(self) -> Path:
        """Where mail that a reply cannot carry is put. The agent must be able to read it unprompted."""
        return self.setup.mail_folder

    def scratch_paths(self) -> list[Path]:
        """Where the engine's file tools write for its own sake, such as plans and memory."""
        return []

    def opened_folders(self) -> list[Path]:
        """Folders that the launch opens to the engine's file tools, which cannot open one for reading alone."""
        return []

    @staticmethod
    def afresh(agent: Agent) -> Agent:
        """The agent without the arguments that choose a conversation. After `--fresh`, `Setup.agent` is this one."""
        return agent

    @staticmethod
    def only_copies(private: Path) -> list[Path]:
        """What the owner would lose with this `Setup.private`, which may be any engine's or a removed agent's."""
        return []

    @staticmethod
    def hook_paths(setup: Setup) -> list[Path]:
        """Files outside `setup.private` through which a file tool could turn inview's hooks off.

        Teammates' workers call this too, so it reads no settings.
        """
        return []


class McpRule(NamedTuple):
    """Lets the shim recognise a call of an MCP tool, which it refuses when the worker does not answer."""

    event: str  # the engine's name for the pre-tool event
    field: str  # the payload's field for the tool's name
    pattern: str  # a regular expression that matches the start of an MCP tool's name


class HookDialect(ABC, Generic[PayloadT]):
    """Translates hook events, and words the replies. An engine keeps its own in `hooks.py`."""

    payload_type: type[PayloadT]  # The guard decodes each event into this `decoding.Payload`.
    mcp_rule: ClassVar[McpRule]

    @abstractmethod
    def parse(self, payload: PayloadT, label: str) -> Hook:
        """Translate one event. It may come from a nested engine, so keep state in `on_hook` and not here."""

    def on_hook(self, hook: Hook, payload: PayloadT) -> Hook:
        """Take note of a hook that is this engine's own, and refine it with what came before."""
        return hook

    def on_refused(self, call: Call) -> None:
        """Take note that inview has refused a call that `on_hook` has seen."""

    @abstractmethod
    def access(self, call: Call) -> Access:
        """The paths that a file tool names. Raise if they cannot be told, and the call is refused."""

    @abstractmethod
    def refusal(self, reason: str) -> Json:
        """The reply to BEFORE_TOOL that refuses the call."""

    @abstractmethod
    def block_prompt(self, reason: str) -> Json:
        """The reply to PROMPT that keeps it from the model."""

    @abstractmethod
    def context_reply(self, hook: Hook, text: str, shown: str | None = None) -> Json:
        """The reply to START, PROMPT, AFTER_TOOL or TURN_END that gives the model `text` and puts `shown` on screen."""

    def answer(self, hook: Hook, allow: bool, reason: str) -> Json:
        """The reply to a DIALOG whose `asked` is answerable. It settles this one request, and adds no rule."""
        raise NotImplementedError

    def may_keep_holding(self, hook: Hook) -> bool:
        """False once a held DIALOG must be left to the engine's own dialog. This is asked several times a second."""
        return True

    def on_owner_keys(self, keys: bytes) -> None:
        """Take note of what the owner types, which may be an answer that no hook or record tells of."""

    def carries(self, text: str) -> bool:
        """Whether `context_reply` gets this text to the model uncut and unescaped."""
        return True


class ScreenReader(ABC):
    """Reads the engine's state and input box from its terminal. An engine keeps its own in `screen.py`."""

    @abstractmethod
    def read(self, terminal: TerminalView) -> ScreenState: ...


class TranscriptReader(ABC):
    """Finds and translates the engine's own record of its work. An engine keeps its own in `transcript.py`."""

    @abstractmethod
    def find(self, pid: int) -> Transcripts | None:
        """The current conversation's files, found without a hook. This is called a few times a second.

        `Transcripts.folder`, or `Hook.folder`, comes back as `Setup.folder` in the next run.
        """

    @abstractmethod
    def read(self, line: Json, main: bool) -> Iterable[Record]:
        """Decode and translate one line. Lines from before this run come too, and their `at` gets them ignored."""


class RecapReader(ABC):
    """Reads what was done in one conversation, for `inview recap`. An engine keeps its own in `recap.py`.

    It runs in that command and not in a worker, so it has no `Setup`. It writes nothing, and its memory does not grow
    with the transcript. `common/recap_lines.py` does most of the work for a file of JSON lines.
    """

    def __init__(self, conversation: str, private: Path, since: float) -> None:
        """`private` is as in `Setup`. What is older than `since` may be left out."""
        self.conversation, self.private, self.since = conversation, private, since
        self.unread = 0  # records and subagents' files that were damaged, or in a shape that it does not know

    @abstractmethod
    def read(self, transcript: str) -> Iterator[Deed]:
        """`transcript` is `str(Transcripts.main)`, as a worker last saw it. Subagents' tool calls come too.

        Raises FileNotFoundError if the conversation is gone, and OSError if it cannot be read.
        """


class MockSetup(ABC):
    """Points the engine at the mock model, for `doctor` and the tests. An engine keeps its own in `mock_setup.py`."""

    @abstractmethod
    def rehearse(self, home: Path, model_url: str) -> Rehearsal:
        """Fill an empty scratch home so that the engine starts at its prompt, using the mock and a made-up key."""

    @abstractmethod
    def write_call(self, path: Path, text: str) -> tuple[str, Any]:
        """The tool name and input with which a model writes a file."""

    @abstractmethod
    def harmless_call(self, path: Path) -> tuple[str, Any]:
        """A call that succeeds with no approval, such as one that reads `path`, a file in the agent's folder."""


class Engine(ABC):
    """An engine's fixed traits, and its parts. A subclass's constructor builds the parts."""

    product: ClassVar[str]
    launcher_type: ClassVar[type[Launcher]]  # for its static methods, which are asked without building the engine
    recap_type: ClassVar[type[RecapReader] | None] = None
    version_args: ClassVar[tuple[str, ...]] = ()
    version_home: ClassVar[str | None] = None  # Asking the version changes the home that this variable names.
    oldest_version: ClassVar[str | None] = None  # No older one is known to work.
    keeps_context: ClassVar[bool] = False  # Text from a reply stays in the conversation even if its turn is dropped.
    reply_log: ClassVar[bytes | None] = None  # This marks a transcript line that logs a hook's reply, obeyed or not.
    reads_screen: ClassVar[bool] = False  # `screen` knows the input box, so a screen that it does not know is not idle.
    hook_hides_dialog: ClassVar[bool] = False  # It shows a permission dialog only once that hook has replied.
    longest_hook_wait: ClassVar[float | None] = None  # After this many seconds it goes on, whatever a hook's timeout.
    takes_mail_after_tools: ClassVar[bool] = False  # Its model gets, and its transcript shows, a reply to AFTER_TOOL.
    has_transcript: ClassVar[bool] = False
    has_mock: ClassVar[bool] = False
    hook_shell: ClassVar[HookShell] = "unknown"
    enter_delay: ClassVar[float] = 0.02  # seconds between typing a line and pressing Enter
    line_limit: ClassVar[int | None] = None  # Its read tool cuts lines that are longer.
    # These fnmatch patterns name the variables that it sets in its shells. No agent inherits them.
    session_variables: ClassVar[tuple[str, ...]] = ()

    launcher: Launcher
    hooks: HookDialect[Any]
    screen: ScreenReader
    transcript: TranscriptReader | None = None
    mock: MockSetup | None = None

    @abstractmethod
    def __init__(self, setup: Setup) -> None:
        self.setup = setup
