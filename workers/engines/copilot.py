"""GitHub Copilot CLI: hooks from a plugin folder, and one event log for each conversation."""

import contextlib
import json
import re
import shlex
import time
import uuid
from collections import Counter
from collections.abc import Iterator
from datetime import datetime
from pathlib import Path
from typing import Any, ClassVar

import psutil
from msgspec.structs import replace

from ..terminal.emulator import Terminal
from .base import Engine, Json
from .common import PATCHED_FILE, UUID, has_messages, outermost_first, read_json, without_options
from .facts import (
    Access,
    ApiError,
    Call,
    Cause,
    Event,
    Hook,
    Launch,
    Prompted,
    Record,
    Rehearsal,
    Responded,
    ScreenState,
    Setup,
    Spent,
    ToolRan,
    Transcripts,
    TurnEnded,
)

MANAGED = Path("/etc/github-copilot/managed-settings.json")

# A hook that times out lets its tool run, so no pause may outlast this. The shim has a short timeout of its own.
_HOOK_TIMEOUT = 14 * 24 * 60 * 60
_REASON_LIMIT = 20_000  # in UTF-16 units. A longer reply at the end of a turn is cut.
_MOCK_MODEL = "gpt-4.1"
_CONVERSATION_OPTIONS = ("--resume", "-r", "--session-id")
_SHELL_ID = re.compile(r"shellId: \w+")

# The top edge, the first two cells of the first line, and the bottom edge: with colour and without.
_BOXES = (("╻▄", "┃ ", "╹▀"), ("──", "❯ ", "──"))
_STATUS = re.compile(r"(?:^ |· )[●◉◎○] (.*)")
_COMPACTING = re.compile(r"^[●◉◎○] Compacting", re.MULTILINE)
_DIALOGS = {
    "Do you trust the files": "a trust dialog",
    "Resume anyway": "a warning that the conversation is in use",
    "tell Copilot what to do differently": "a permission prompt",
}


class Copilot(Engine):
    product = "Copilot CLI"
    version_args = ("--version",)
    reads_screen = True
    has_transcript = True
    line_limit = 4_000  # `view` gives about 20 KB a call, in whole lines
    session_variables = (
        "COPILOT_AGENT_SESSION_ID",
        "COPILOT_CLI",
        "COPILOT_CLI_BINARY_VERSION",
        "COPILOT_CLI_RESOLVED_DIST_DIR",
        "COPILOT_LOADER_PID",
    )
    mcp_rule = ("preToolUse", "toolName", ".+-")  # SERVER-TOOL. Its own tools have no hyphen.
    events: ClassVar[dict[str, Event]] = {
        "sessionStart": Event.START,
        "userPromptSubmitted": Event.PROMPT,
        "preToolUse": Event.BEFORE_TOOL,
        "postToolUse": Event.AFTER_TOOL,
        "postToolUseFailure": Event.TOOL_FAILED,
        "preCompact": Event.COMPACTING,
        "agentStop": Event.TURN_END,
    }

    def __init__(self, setup: Setup) -> None:
        super().__init__(setup)
        self._folder = Path(setup.agent.cwd).resolve()
        home = Path(setup.env.get("HOME") or Path.home())
        self._config = self._folder / (setup.env.get("COPILOT_HOME") or home / ".copilot")
        self._sessions = self._config / "session-state"
        self._process: psutil.Process | None = None
        self._owner_has_stop_hook = False
        # From hooks
        self._continuation: str | None = None  # the text with which the last turn was told to go on
        self._prompted_at: dict[str | None, float] = {}  # by conversation
        self._checked: Counter[str] = Counter()  # calls that had their hook and have no record yet
        # From the event log
        self._next_turn: str | None = None
        self._turn: str | None = None
        self._calls: dict[str, Call] = {}  # those with no result yet
        self._busy_subagents: set[str] = set()

    # Starting

    def launch(self) -> Launch:
        setup = self.setup
        setup.mail_folder.mkdir(parents=True, exist_ok=True)
        self._owner_has_stop_hook = any(map(_has_stop_hook, self._owners_hook_files()))
        own = [f"--plugin-dir={self._write_plugin()}", f"--add-dir={setup.mail_folder}"]
        if setup.tools:
            server = {"type": "local", "command": setup.tools[0], "args": setup.tools[1:], "tools": ["*"]}
            own += [f"--additional-mcp-config={json.dumps({'mcpServers': {'inview': server}})}", "--allow-tool=inview"]
        args, conversation, resumed = self._choose_conversation(list(setup.agent.args))
        argv = [*setup.agent.command, *own, *args]
        return Launch(argv=argv, env=setup.env, conversation=conversation, resumed=resumed)

    def _write_plugin(self) -> Path:
        def handlers(name: str) -> list[Json]:
            # A pre-tool hook that fails refuses the tool, as Python would when the shim is missing.
            command = f"{shlex.join([*self.setup.hook, name])} 2>/dev/null || true"
            return [{"type": "command", "bash": command, "timeoutSec": _HOOK_TIMEOUT}]

        plugin = self.setup.private / "plugin"
        plugin.mkdir(exist_ok=True)
        (plugin / "plugin.json").write_text(json.dumps({"name": "inview", "version": "1.0.0", "hooks": "hooks.json"}))
        hooks = {name: handlers(name) for name in self.events}
        (plugin / "hooks.json").write_text(json.dumps({"version": 1, "hooks": hooks}))
        return plugin

    def _owners_hook_files(self) -> Iterator[Path]:
        for pattern in ("settings.json", "config.json", "hooks/*.json"):
            yield from self._config.glob(pattern)
        for folder in (self._folder, *self._folder.parents):
            for pattern in (".github/hooks/*.json", ".github/copilot/settings*.json", ".claude/settings*.json"):
                with contextlib.suppress(OSError):
                    yield from folder.glob(pattern)
            if (folder / ".git").exists():
                return

    def _choose_conversation(self, args: list[str]) -> tuple[list[str], str | None, bool]:
        """The arguments, the conversation's id if it is known, and whether it is an earlier one."""
        wanted = self.setup.conversation
        rest, _ = without_options(args, _CONVERSATION_OPTIONS, ("--continue",))
        if wanted is None and rest != args:
            return args, None, without_options(args, ("--session-id",))[0] != rest
        if wanted:
            rest, _ = without_options(rest, ("--name", "-n"))  # Only a new conversation may be given one.
            if not UUID.fullmatch(wanted):
                return [f"--resume={wanted}", *rest], None, True
        conversation = wanted or str(uuid.uuid4())
        folder = self._sessions / conversation
        _remove_stale_locks(folder)
        return [f"--session-id={conversation}", *rest], conversation, _has_prompt(folder / "events.jsonl")

    def resume_command(self, conversation: str) -> str:
        home = self.setup.agent.env.get("COPILOT_HOME")
        prefix = f"COPILOT_HOME={shlex.quote(home)} " if home else ""
        return prefix + shlex.join([*self.setup.agent.command, f"--resume={conversation}"])

    def causes(self) -> list[Cause]:
        if read_json(MANAGED).get("allowManagedHooksOnly") is not True:
            return []
        finding = f"{MANAGED} sets `allowManagedHooksOnly`, which turns a plugin's hooks off."
        return [Cause(finding, "Ask whoever manages this machine to remove it.")]

    def scratch_paths(self) -> list[Path]:
        return [self._sessions]  # Plans and notes are kept beside each event log.

    def hook_paths(self) -> list[Path]:
        return [self._config / "settings.json", self._config / "config.json", MANAGED.parent]

    # Hooks

    def parse(self, payload: Json, label: str) -> Hook:
        event = self.events.get(label, Event.OTHER)
        result = payload.get("toolResult", {}).get("textResultForLlm", payload.get("error"))
        return Hook(
            event=event,
            name=label,
            conversation=payload["sessionId"],
            # Hooks carry no turn id, but the event log repeats this one's time.
            turn=str(payload["timestamp"]) if event is Event.PROMPT else None,
            cwd=payload.get("cwd"),
            prompt=payload.get("prompt") or "",
            call=_call(payload["toolName"], payload.get("toolArgs")) if "toolName" in payload else None,
            result=_SHELL_ID.sub("", result) if isinstance(result, str) else result,
            subagent="agentId" in payload,
        )

    def heard(self, hook: Hook, payload: Json) -> Hook:
        if hook.event is Event.BEFORE_TOOL and hook.call:
            self._checked[hook.call.key] += 1
        if hook.subagent:
            return hook
        if hook.event is Event.TURN_END and self._owner_has_stop_hook:
            return replace(hook, event=Event.OTHER)  # Mail would replace that hook's reply, so it takes the wake line.
        if hook.event is Event.PROMPT:
            self._prompted_at[hook.conversation] = time.time()
            continuation, self._continuation = self._continuation, None
            if continuation and continuation.strip() in hook.prompt:
                return replace(hook, event=Event.OTHER)
        return hook

    def access(self, call: Call) -> Access:
        match call.name:
            case "view":
                return Access(reads=(call.input["path"],))
            case "create" | "edit" | "str_replace" | "insert":
                return Access(writes=(call.input["path"],))
            case "str_replace_editor":
                paths = (call.input["path"],)
                return Access(reads=paths) if call.input["command"] == "view" else Access(writes=paths)
            case "apply_patch":
                if paths := PATCHED_FILE.findall(call.input):
                    return Access(writes=tuple(path.strip() for path in paths))
                raise ValueError("the patch names no file")
            case "grep" | "rg":
                return Access(searches=_roots(call.input))
            case "glob":
                return Access(searches=tuple(str(Path(root, call.input["pattern"])) for root in _roots(call.input)))
        return Access()

    def refusal(self, reason: str) -> Json:
        return {"permissionDecision": "deny", "permissionDecisionReason": reason}

    def tell(self, hook: Hook, text: str, shown: str | None = None) -> Json:
        if hook.event is not Event.TURN_END:
            return {"additionalContext": text}
        self._continuation = text
        return {"decision": "block", "reason": text}

    def carries(self, text: str) -> bool:
        return len(text.encode("utf-16-le", "surrogatepass")) // 2 <= _REASON_LIMIT

    # Witnesses

    def look(self, terminal: Terminal) -> ScreenState:
        rows = terminal.rows()
        box = _box(rows, terminal.cursor[1])
        if box is None:
            return _look_without_box(rows)
        top, bottom = box
        above, footer = "\n".join(rows[max(0, top - 3) : top]), " ".join(rows[bottom + 1 :])
        if re.search(r"^Please use /login", above, re.MULTILINE):
            return ScreenState("blocked", dialog="a sign-in dialog")
        status = found[1] if (found := _STATUS.search(footer)) else ""
        # It takes a prompt while it waits for a background shell, and a dev server would hold mail up for good.
        busy = _COMPACTING.search(above) or (status and not status.startswith("Waiting for background shells"))
        state = "working" if busy or "esc again to" in footer else "idle"
        if "Shell ·" in footer or rows[top + 1].startswith("!"):
            return ScreenState(state)
        text = " ".join(row[2:] for row in rows[top + 1 : bottom])
        blanks = "" if terminal.cursor == (2, top + 1) else " "
        return ScreenState(state, box=text or blanks, owner_command=status.startswith("Executing esc"))

    def transcripts(self, pid: int) -> Transcripts | None:
        opened = {hold.parent: _modified(hold) for hold in self._holds(pid)}
        if not opened:
            return None
        # The sidebar can keep several open. The current one is the last that was opened or prompted.
        current = max(opened, key=lambda folder: max(opened[folder], self._prompted_at.get(folder.name, 0)))
        others = tuple(folder / "events.jsonl" for folder in sorted(opened) if folder != current)
        return Transcripts(current.name, current / "events.jsonl", others)

    def _holds(self, pid: int) -> list[Path]:
        """The engine keeps one such file open in each conversation's folder. `pid` may be npm's launcher."""
        with contextlib.suppress(psutil.Error):
            for process in [self._process] if self._process else outermost_first(pid):
                paths = (Path(file.path) for file in process.open_files())
                if holds := [path for path in paths if path.match("session-state/*/inuse.*.hold")]:
                    self._process = process
                    return holds
        self._process = None  # /restart and updates replace it.
        return []

    def read(self, record: Json, main: bool) -> Iterator[Record]:
        at, data = datetime.fromisoformat(record["timestamp"]).timestamp(), record["data"]
        match record["type"]:
            case "session.usage_record":
                yield _spent(at, record["id"], data["usage"])
            case "session.compaction_complete" if "compactionTokensUsed" in data:
                yield _spent(at, record["id"], data["compactionTokensUsed"])
            case "tool.execution_start" if "turnId" in data:  # A call that the engine makes itself has no hook.
                self._calls[data["toolCallId"]] = _call(data["toolName"], data.get("arguments"))
            case "tool.execution_complete" if call := self._calls.pop(data["toolCallId"], None):
                # One that failed is no evidence, but it must use up its hook, or that would cover for a later call.
                if data["success"] or self._checked[call.key] > 0:
                    self._checked[call.key] = max(0, self._checked[call.key] - 1)
                    yield ToolRan(at, call)
            case kind if main and "agentId" in record:
                self._follow_subagent(kind, record["agentId"])
            case kind if main:
                yield from self._read_turn(kind, data, at, record["id"])

    def _follow_subagent(self, kind: str, subagent: str) -> None:
        if kind in ("subagent.started", "assistant.turn_start"):
            self._busy_subagents.add(subagent)
        elif kind in ("subagent.completed", "subagent.failed", "assistant.turn_end"):
            self._busy_subagents.discard(subagent)

    def _read_turn(self, kind: str, data: Json, at: float, record_id: str) -> Iterator[Record]:
        match kind:
            case "session.start" | "session.resume":
                self._turn = self._next_turn = None
                self._busy_subagents.clear()
            case "hook.start" if data["hookType"] == "userPromptSubmitted" and "agentId" not in data["input"]:
                self._next_turn = str(data["input"]["timestamp"])
            case "user.message" if data.get("delivery") != "steering":  # That joins a turn, with no hook.
                self._turn, self._next_turn = self._next_turn or record_id, None
                yield Prompted(at, self._turn)
            case "system.notification" if self._next_turn:
                self._turn, self._next_turn = self._next_turn, None
                yield Prompted(at, self._turn)
            case "assistant.message" if "model" in data:
                yield Responded(at, self._turn)
                # Subagents that outlive the turn go on drawing, and their report starts another.
                if not data.get("toolRequests") and not self._busy_subagents:
                    yield TurnEnded(at, "done")
            case "abort":
                self._busy_subagents.clear()
                yield TurnEnded(at, "interrupted")
            case "session.error" if "originatingMessageId" in data or "statusCode" in data:
                yield ApiError(at, data["message"], data["errorType"] in ("rate_limit", "quota"))
                yield TurnEnded(at, "failed")

    # Running against the mock model

    def rehearse(self, home: Path, model_url: str) -> Rehearsal:
        config = home / ".copilot"
        config.mkdir(parents=True, exist_ok=True)
        (config / "config.json").write_text(json.dumps({"trustedFolders": [str(self._folder)]}))
        (config / "settings.json").write_text(json.dumps({"banner": "never"}))
        env = {
            "COPILOT_HOME": str(config),
            "COPILOT_OFFLINE": "true",
            "COPILOT_MODEL": _MOCK_MODEL,
            "COPILOT_PROVIDER_BASE_URL": f"{model_url}/v1",
            "COPILOT_PROVIDER_API_KEY": "made-up-for-the-mock-model",
            "COPILOT_PROVIDER_MODEL_ID": _MOCK_MODEL,  # It decides the tools, whatever `--model` says.
            "COPILOT_PROVIDER_MAX_PROMPT_TOKENS": "500000",
        }
        return Rehearsal(env)

    def write_call(self, path: Path, text: str) -> tuple[str, Any]:
        return "create", {"path": str(path), "file_text": text}


def _call(name: str, arguments: Any) -> Call:
    """Hooks carry no call id, and an owner's hook may change the arguments, so calls are matched by name and count."""
    return Call(name, name, arguments)


def _roots(search: Json) -> tuple[str, ...]:
    paths = search.get("paths") or search.get("path") or "."
    return (paths,) if isinstance(paths, str) else tuple(paths)


def _remove_stale_locks(conversation: Path) -> None:
    """Until a killed engine has been reaped, its lock opens a dialog about the conversation being in use."""
    for lock in conversation.glob("inuse.*.*"):
        with contextlib.suppress(psutil.Error, ValueError):
            if psutil.Process(int(lock.name.split(".")[1])).status() == psutil.STATUS_ZOMBIE:
                lock.unlink(missing_ok=True)


def _has_stop_hook(settings: Path) -> bool:
    try:
        return bool(re.search(rb'"(agentStop|Stop)"\s*:', settings.read_bytes()))
    except OSError:
        return False


def _has_prompt(events: Path) -> bool:
    return has_messages(events, rb"user\.message")


def _modified(file: Path) -> float:
    try:
        return file.stat().st_mtime
    except OSError:
        return 0


def _spent(at: float, key: str, usage: Json) -> Spent:
    read, written = usage.get("cacheReadTokens", 0), usage.get("cacheWriteTokens", 0)
    fresh = max(0, usage.get("inputTokens", 0) - read - written)
    return Spent(at, key, usage["model"], fresh, usage.get("outputTokens", 0), read, written)


def _box(rows: list[str], cursor: int) -> tuple[int, int] | None:
    """The rows of the input box's edges, if the cursor is in it."""
    for top_edge, prompt, bottom_edge in _BOXES:
        top = next((row for row in range(cursor - 1, -1, -1) if rows[row].startswith(top_edge)), None)
        bottom = next((row for row in range(cursor + 1, len(rows)) if rows[row].startswith(bottom_edge)), None)
        if top is not None and bottom is not None and f"{rows[top + 1]} ".startswith((prompt, "! ")):
            return top, bottom
    return None


def _look_without_box(rows: list[str]) -> ScreenState:
    screen = "\n".join(rows).rstrip()
    if not screen.rpartition("\n")[2].startswith("╰"):
        return ScreenState()
    words = " ".join(screen.rpartition("\n╭")[2].replace("│", " ").split())
    return ScreenState("blocked", dialog=next((name for sign, name in _DIALOGS.items() if sign in words), "a dialog"))


ENGINE = Copilot
