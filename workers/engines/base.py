"""The `$INVIEW_HOOK` contract, which any engine can speak, and the base class of the engines that inview knows."""

import json
from collections.abc import Iterable
from pathlib import Path
from typing import Any, ClassVar

from ..terminal.emulator import Terminal
from .facts import Access, Call, Cause, Event, Hook, Launch, Record, Rehearsal, ScreenState, Setup, Transcripts

Json = dict[str, Any]

_STATES = {"idle": "idle", "done": "idle", "error": "idle", "working": "working", "blocked": "blocked"}


class Engine:
    """One run of one engine. It lives in the worker's loop, so only `launch` and `causes` may be slow."""

    product: ClassVar[str] = "The engine"
    version_args: ClassVar[tuple[str, ...]] = ()
    reads_screen: ClassVar[bool] = False  # `look` knows the input box, so a screen it does not know is not idle
    has_transcript: ClassVar[bool] = False
    enter_delay: ClassVar[float] = 0.02  # between typing a line and pressing Enter
    line_limit: ClassVar[int | None] = None  # its read tool cuts longer lines
    # Set inside this engine's shells. No agent inherits them. Each is an fnmatch pattern.
    session_variables: ClassVar[tuple[str, ...]] = ()
    # For the shim when the worker does not answer: the pre-tool event, its tool-name field, an MCP tool's name.
    mcp_rule: ClassVar[tuple[str, str, str]] = ("PreToolUse", "tool_name", "mcp__")
    events: ClassVar[dict[str, Event]] = {
        "SessionStart": Event.START,
        "UserPromptSubmit": Event.PROMPT,
        "PreToolUse": Event.BEFORE_TOOL,
        "PostToolUse": Event.AFTER_TOOL,
        "PostToolUseFailure": Event.TOOL_FAILED,
        "PermissionRequest": Event.DIALOG,
        "PreCompact": Event.COMPACTING,
        "Stop": Event.TURN_END,
        "StopFailure": Event.TURN_FAILED,
        "Interrupt": Event.INTERRUPTED,
    }

    def __init__(self, setup: Setup) -> None:
        self.setup = setup

    # Starting

    def launch(self) -> Launch:
        """Write the files that inject the hooks and tools, and say how to start or resume the engine."""
        agent = self.setup.agent
        return Launch(argv=[*agent.command, *agent.args], env=self.setup.env)

    def resume_command(self, conversation: str) -> str | None:
        """The shell command that continues a conversation without inview, from the agent's folder."""
        return None

    def causes(self) -> list[Cause]:
        """Settings, flags and variables that turn hooks off now. Reads only, and works without `launch`."""
        return []

    def mail_folder(self) -> Path:
        """Where mail that a reply cannot carry is put. The agent must be able to read it unprompted."""
        return self.setup.mail_folder

    def scratch_paths(self) -> list[Path]:
        """Where the engine's file tools write for its own sake, such as plans and memory."""
        return []

    def hook_paths(self) -> list[Path]:
        """Files outside `setup.private` through which a file tool could turn inview's hooks off."""
        return []

    # Hooks

    def parse(self, payload: Json, label: str) -> Hook:
        """Called once for each event, in order. It may be a nested engine's: keep state in `heard` instead."""
        name = payload.get("hook_event_name") or label
        event = self.events.get(name, Event.OTHER)
        if name == "Notification" and payload.get("notification_type") == "permission_prompt":
            event = Event.DIALOG
        call = None
        if tool := payload.get("tool_name"):
            arguments = payload.get("tool_input")
            call = Call(_id(payload.get("tool_use_id")) or call_key(tool, arguments), tool, arguments)
        return Hook(
            event=event,
            name=name,
            conversation=_id(payload.get("session_id")),
            turn=_id(payload.get("prompt_id") or payload.get("turn_id")),
            cwd=payload.get("cwd"),
            prompt=payload.get("prompt") or "",
            call=call,
            result=payload.get("tool_response", payload.get("error")),
            subagent="agent_id" in payload,
            background=bool(payload.get("background_tasks")),
            new_process=payload.get("source") == "startup",
        )

    def heard(self, hook: Hook, payload: Json) -> Hook:
        """Take note of a hook that is this engine's own, and refine it with what came before."""
        return hook

    def access(self, call: Call) -> Access:
        """The paths that a file tool names. Raise if they cannot be told: the call is then refused."""
        match call.name:
            case "Read":
                return Access(reads=(call.input["file_path"],))
            case "Write" | "Edit" | "MultiEdit":
                return Access(writes=(call.input["file_path"],))
            case "NotebookEdit":
                return Access(writes=(call.input["notebook_path"],))
            case "Grep":
                return Access(searches=(call.input.get("path") or ".",))
            case "Glob":
                return Access(searches=(str(Path(call.input.get("path") or ".", call.input["pattern"])),))
        return Access()

    def refusal(self, reason: str) -> Json:
        """The reply to BEFORE_TOOL that refuses the call."""
        decision = {"hookEventName": "PreToolUse", "permissionDecision": "deny", "permissionDecisionReason": reason}
        return {"hookSpecificOutput": decision}

    def block_prompt(self, reason: str) -> Json:
        """The reply to PROMPT that keeps it from the model."""
        return {"decision": "block", "reason": reason}

    def tell(self, hook: Hook, text: str, shown: str | None = None) -> Json:
        """The reply to START, PROMPT, AFTER_TOOL or TURN_END that gives the model `text` and puts `shown` on screen."""
        reply: Json = {"systemMessage": shown} if shown else {}
        if hook.event is Event.TURN_END:
            return reply | {"decision": "block", "reason": text}
        return reply | {"hookSpecificOutput": {"hookEventName": hook.name, "additionalContext": text}}

    def carries(self, text: str) -> bool:
        """Whether `tell` gets this text to the model uncut and unescaped."""
        return True

    # Witnesses

    def look(self, terminal: Terminal) -> ScreenState:
        return ScreenState(state=reported_state(terminal))

    def transcripts(self, pid: int) -> Transcripts | None:
        """The current conversation's files, found without a hook. Called a few times a second while it draws."""
        return None

    def read(self, record: Json, main: bool) -> Iterable[Record]:
        """Translate one transcript line. Lines from before this run come too; their `at` gets them ignored."""
        return ()

    # Running against the mock model, for `doctor` and the tests

    def rehearse(self, home: Path, model_url: str) -> Rehearsal | None:
        """Fill an empty scratch home so that the engine starts at its prompt, using the mock and a made-up key."""
        return None

    def write_call(self, path: Path, text: str) -> tuple[str, Any]:
        """The tool name and input with which a model writes a file."""
        return "Write", {"file_path": str(path), "content": text}


def _id(value: Any) -> Any:
    return str(value) if isinstance(value, int) else value


def decode_json(data: bytes) -> Json:
    """Not msgspec, which refuses the half of a surrogate pair that JavaScript leaves when it cuts a text."""
    return json.loads(data.decode(errors="replace"))


def call_key(name: str, arguments: Any) -> str:
    """A key for a call that has no id."""
    return f"{name}:{hash(json.dumps(arguments, sort_keys=True))}"


def reported_state(terminal: Terminal) -> Any:
    """The engine's own OSC 7501 status as a `Look.state`."""
    return _STATES.get(terminal.status.get("", {}).get("state", ""))
