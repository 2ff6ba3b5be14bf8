"""Translates Claude Code's hook events, and words the replies."""

import os
from typing import ClassVar

from msgspec.structs import replace

from ..common import standard_hooks
from ..common.asking import standard_answer
from ..common.tool_paths import ToolPaths
from ..decoding import Payload, decode
from ..facts import Access, Call, Event, Hook, Json, Setup
from ..interface import HookDialect
from . import paths
from .asking import asked
from .conversations import Conversations

_LONGEST_CONTEXT = 10_000  # in UTF-16 units
# These tools upload, index or run a file. Each has its own name for the input that holds the path.
_READ_FIELDS = {"Artifact": "file_path", "LSP": "filePath", "Projects": "local_path", "Workflow": "scriptPath"}


class _BackgroundTask(Payload, frozen=True):
    type: str


class ClaudePayload(standard_hooks.StandardPayload, frozen=True):
    background_tasks: tuple[_BackgroundTask, ...] = ()


class _FurtherPaths(Payload, frozen=True):
    """What the tools in `_READ_FIELDS` may name beside their main path."""

    essential: ClassVar[frozenset[str]] = frozenset({"file_paths", "out_dir"})

    file_paths: tuple[str, ...] = ()
    out_dir: str = ""


class ClaudeDialect(HookDialect[ClaudePayload]):
    payload_type = ClaudePayload
    mcp_rule = standard_hooks.MCP_RULE

    def __init__(self, setup: Setup, conversations: Conversations) -> None:
        self._setup, self._conversations = setup, conversations
        self._paths = ToolPaths(self._known_access, "mcp__", setup.report)
        self._last_turn: str | None = None

    def parse(self, payload: ClaudePayload, label: str) -> Hook:
        # Background work excuses output with no hooks. A shell prints none, and a dev server would excuse it for ever.
        background = any(task.type != "shell" for task in payload.background_tasks)
        by_engine = payload.prompt.startswith("<task-notification>")
        return replace(standard_hooks.parse(payload, label), background=background, by_engine=by_engine)

    def on_hook(self, hook: Hook, payload: ClaudePayload) -> Hook:
        if hook.event is Event.DIALOG and hook.call:
            hook = replace(hook, asked=asked(hook.call, hook.subagent, self._setup))
        if hook.subagent:
            return hook
        if hook.conversation:
            self._conversations.enter(hook.conversation)
        if hook.new_process:  # Later a shell may have moved `cwd`, and at a resume the engine may be about to.
            hook = replace(hook, folder=self._conversations.folder.place_of(hook.cwd))
        running, self._last_turn = self._last_turn, hook.turn
        if hook.event is Event.PROMPT and hook.turn and hook.turn == running:
            # A prompt that is typed during a turn is only queued, and the owner can take it back.
            return replace(hook, event=Event.OTHER)
        return hook

    def access(self, call: Call) -> Access:
        return self._paths.access(call)

    def _known_access(self, call: Call) -> Access:
        if call.name == "EnterWorktree":
            return Access(writes=self._existing_worktree(call))
        if call.name not in _READ_FIELDS:
            return standard_hooks.access(call)
        further = decode(call.input, _FurtherPaths, self._setup.report)
        reads = (call.input.get(_READ_FIELDS[call.name]), *further.file_paths)
        return Access(reads=tuple(filter(None, reads)), writes=(further.out_dir,) if further.out_dir else ())

    def _existing_worktree(self, call: Call) -> tuple[str, ...]:
        """The agent would go on to work there, and it may be another's. A name in use enters it too."""
        if path := call.input.get("path"):
            return (path,)
        folder = (name := call.input.get("name")) and paths.worktree_named(self._setup, name)
        return (str(folder),) if folder and os.path.exists(folder) else ()

    def refusal(self, reason: str) -> Json:
        return standard_hooks.refusal(reason)

    def block_prompt(self, reason: str) -> Json:
        return standard_hooks.block(reason)

    def context_reply(self, hook: Hook, text: str, shown: str | None = None) -> Json:
        # Context also makes an ending turn go on. The standard `block` would do that too, but it shows as an error.
        reply: Json = {"hookSpecificOutput": {"hookEventName": hook.name, "additionalContext": text}}
        if shown:
            reply["systemMessage"] = shown
        return reply

    def answer(self, hook: Hook, allow: bool, reason: str) -> Json:
        return standard_answer(allow, reason)

    def carries(self, text: str) -> bool:
        is_escaped = "system-reminder" in text.lower()
        return not is_escaped and len(text.encode("utf-16-le", "surrogatepass")) // 2 <= _LONGEST_CONTEXT
