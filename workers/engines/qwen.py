"""Qwen Code: hooks through its system defaults file, and one JSONL transcript. See docs/engines/qwen.md."""

import contextlib
import json
import re
import shlex
import sys
import time
from collections.abc import Iterator
from datetime import UTC, datetime
from pathlib import Path
from typing import Any, ClassVar

import psutil
from msgspec.structs import replace

from ...config.errors import UserError
from ..terminal.emulator import Terminal
from .base import Engine, Json
from .common import (
    UUID,
    dig,
    folder_slug,
    has_messages,
    merged_settings,
    outermost_first,
    read_commented_json,
    read_json,
    rule_path,
    seconds,
    without_options,
)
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

SYSTEM = Path("/Library/Application Support/QwenCode" if sys.platform == "darwin" else "/etc/qwen-code")

_NAME = "inview"
_DEFAULTS = "QWEN_CODE_SYSTEM_DEFAULTS_PATH"
_HOOK_TIMEOUT_MS = 24 * 3600 * 1000  # A hook that times out lets the tool run, and a pause must not cause that.
_SWITCHES = {"--bare": "QWEN_CODE_SIMPLE", "--safe-mode": "QWEN_CODE_SAFE_MODE"}
_MAIN = "########"  # in the prompt ids of the main conversation alone
_QUOTA = re.compile(r"(?=.*quota)(?=.*(exhausted|exceeded))", re.IGNORECASE | re.DOTALL)
_RESETS = re.compile(r"reset at (\d\d-\d\d \d\d:\d\d:\d\d) UTC")

_RULE = "──"
_PROMPT = re.compile(r"([>*!]|\(r:\))( |$)")  # `*` when tools are auto-approved, `!` in shell mode, or a search
_PLACEHOLDER = "  Type your message or @path/to/file"
_BUSY = re.compile(r"esc to cancel\)|Enter to steer")
_OWNER_COMMAND = re.compile(r"  [⊶⊷] Shell Command")
_DIALOGS = {
    "Do you trust this folder": "a trust dialog",
    "Connect a Provider": "a sign-in dialog",
    "Waiting for user confirmation": "a permission prompt",
    "› 1.": "a dialog",
    "Esc to close": "a dialog",
}


class Qwen(Engine):
    product = "Qwen Code"
    version_args = ("--version",)
    reads_screen = True
    has_transcript = True
    enter_delay = 0.1
    line_limit = 20_000  # One read gives 25,000 characters, and cannot start within a line.
    session_variables = (
        "QWEN_CODE",
        "QWEN_CODE_AGENT_ID",
        "QWEN_CODE_CLI",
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
    events: ClassVar[dict[str, Event]] = {
        name: event for name, event in Engine.events.items() if name != "Interrupt"
    } | {"Notification": Event.OTHER}

    def __init__(self, setup: Setup) -> None:
        super().__init__(setup)
        env = setup.env
        self._argv = [*setup.agent.command, *setup.agent.args]
        self._folder = Path(setup.agent.cwd).resolve()
        self._home = self._path(env.get("QWEN_HOME") or "~/.qwen")
        system = self._path(env.get("QWEN_CODE_SYSTEM_SETTINGS_PATH") or str(SYSTEM / "settings.json"))
        defaults = self._path(env.get(_DEFAULTS) or str(system.with_name("system-defaults.json")))
        # The later overrides the earlier.
        self._settings_files = [defaults, self._home / "settings.json", self._folder / ".qwen/settings.json", system]
        chosen = env.get("QWEN_RUNTIME_DIR") or self._setting("advanced", "runtimeOutputDir")[1]
        self._runtime = self._path(chosen) if isinstance(chosen, str) and chosen else self._home
        self._included: list[str] = []  # further folders of the workspace
        self._began = time.time()
        self._process: psutil.Process | None = None
        self._conversation: str | None = None
        self._named_files: dict[str, Path] = {}
        self._hint_colour: Any = None
        self._running: str | None = None  # the turn that hooks have spoken of since the engine was last idle
        self._announced: tuple[float, str | None] | None = None  # a prompt hook whose prompt has not been read yet
        self._needs_hook = False  # a prompt has been read whose turn id is not known yet
        self._turn: str | None = None  # of the last prompt that must have had a hook
        self._answering: str | None = None

    def _path(self, written: str) -> Path:
        home = self.setup.env.get("HOME") or str(Path.home())
        return self._folder / (home + written[1:] if written[:2] in ("~", "~/") else written)

    def _settings(self, *keys: str) -> Iterator[tuple[Path, Any]]:
        for file in self._settings_files:
            with contextlib.suppress(OSError, UserError):  # The engine reports such a file itself.
                if (value := dig(read_commented_json(file), *keys)) is not None:
                    yield file, value

    def _setting(self, *keys: str) -> tuple[Path | None, Any]:
        return [(None, None), *self._settings(*keys)][-1]

    # Starting

    def launch(self) -> Launch:
        agent, file = self.setup.agent, self.setup.private / "system-defaults.json"
        defaults = read_commented_json(self._settings_files[0])
        for groups in (dig(defaults, "hooks") or {}).values():
            if isinstance(groups, list):  # Started from an agent's shell, inview finds that agent's file here.
                groups[:] = [group for group in groups if dig(group, "name") != _NAME]
        if dig(defaults, "mcpServers"):
            defaults["mcpServers"].pop(_NAME, None)
        file.touch(0o600)  # The defaults may hold keys.
        file.write_text(json.dumps(merged_settings(defaults, self._own_settings())))
        _, given = without_options(self._argv, ("--include-directories", "--add-dir"))
        self._included = [
            folder for _, folders in self._settings("context", "includeDirectories") for folder in folders
        ]
        self._included += [folder.strip() for value in given for folder in value.split(",")]
        args, resumed = self._choose_conversation(list(agent.args))
        env = self.setup.env | {_DEFAULTS: str(file)}
        return Launch(argv=[*agent.command, *args], env=env, conversation=self._conversation, resumed=resumed)

    def _choose_conversation(self, args: list[str]) -> tuple[list[str], bool]:
        """No `--session-id` for a new one: the engine relaunches itself with the same flags, and refuses a used id."""
        wanted = self.setup.conversation
        rest, _ = without_options(args, ("--resume", "-r"), ("--continue", "-c", "--fork-session"))
        if wanted is None:
            return args, rest != args
        rest, _ = without_options(rest, ("--session-id",))
        if UUID.fullmatch(wanted):  # or else it is a conversation's title
            if not has_messages(self._transcript(wanted)):
                return rest, False
            self._conversation = wanted
        return [f"--resume={wanted}", *rest], True

    def _own_settings(self) -> Json:
        # Python exits 2 when the shim is missing, and exit 2 would block every prompt and tool.
        command = f"{_literal(self.setup.hook)} 2>/dev/null || true"
        group = {"name": _NAME, "hooks": [{"type": "command", "command": command, "timeout": _HOOK_TIMEOUT_MS}]}
        mail = self.setup.mail_folder
        allow = [f"Read({rule_path(path)}/**)" for path in dict.fromkeys((mail, mail.resolve()))]
        settings: Json = {"hooks": {name: [group] for name in self.events}, "permissions": {"allow": allow}}
        if tools := self.setup.tools:
            server = {"command": "sh", "args": ["-c", f"exec {_literal(tools)}"], "alwaysLoadTools": True}
            settings["mcpServers"] = {_NAME: server}
            allow.append(f"mcp__{_NAME}")
        return settings

    def resume_command(self, conversation: str) -> str:
        env = self.setup.agent.env
        variables = [f"{name}={shlex.quote(env[name])}" for name in ("QWEN_HOME", "QWEN_RUNTIME_DIR") if env.get(name)]
        return " ".join([*variables, shlex.join([*self.setup.agent.command, "--resume", conversation])])

    def causes(self) -> list[Cause]:
        found = []
        for flag, name in _SWITCHES.items():
            if flag in self._argv:
                finding = f"The agent is started with `{flag}`, which turns hooks off."
                found.append(Cause(finding, f"Take `{flag}` out of its `args`."))
            if self.setup.env.get(name, "").strip().lower() in ("1", "true", "yes", "on"):
                found.append(Cause(f"{name} is set in the agent's environment, which turns hooks off.", "Unset it."))
        for keys in (("disableAllHooks",), ("tools", "executionSandbox")):
            file, value = self._setting(*keys)
            if value:
                found.append(Cause(f"{file} sets `{'.'.join(keys)}`, which turns hooks off.", "Take that setting out."))
        if {"-s", "--sandbox"} & set(self._argv):
            finding = "`--sandbox` runs all of Qwen Code in a sandbox, from which hooks may not reach inview."
            found.append(Cause(finding, "Take it out of the agent's `args`."))
        return found

    def scratch_paths(self) -> list[Path]:
        memory = self._path(self.setup.env.get("QWEN_CODE_MEMORY_BASE_DIR") or str(self._runtime))
        repository = next((top for top in (self._folder, *self._folder.parents) if (top / ".git").exists()), None)
        project = memory / "projects" / folder_slug(repository or self._folder)
        return [self._home / "plans", self._runtime / "tmp", memory / "memories", project / "memory"]

    def hook_paths(self) -> list[Path]:
        return [*self._settings_files, self._home / ".env", self._folder / ".qwen/.env"]

    # Hooks

    def parse(self, payload: Json, label: str) -> Hook:
        hook = super().parse(payload, label)
        if hook.call and (key := payload.get("tool_call_id")):  # `tool_use_id` is in no record
            hook = replace(hook, call=replace(hook.call, key=key))
        result = hook.result.get("llmContent") if isinstance(hook.result, dict) else hook.result
        return replace(
            hook,
            result=re.sub(r"\nProcess Group PGID: \d+", "", result) if isinstance(result, str) else result,
            # After a subagent's report its id leaks into the hooks of the main conversation.
            subagent=hook.subagent and hook.call is not None,
            # These carry the id of a turn that has not begun.
            turn=None if hook.name in ("SessionStart", "Notification", "PreCompact") else hook.turn,
            background=any(task.get("status") == "running" for task in payload.get("background_tasks", ())),
        )

    def heard(self, hook: Hook, payload: Json) -> Hook:
        if hook.conversation and payload.get("transcript_path") and not hook.subagent:
            self._conversation = hook.conversation
            self._named_files[hook.conversation] = Path(payload["transcript_path"])
        if payload.get("notification_type") == "idle_prompt":
            self._running = None
        elif hook.event is Event.TURN_END:
            self._running = hook.turn
        elif hook.event is Event.TURN_FAILED and payload.get("error") == "loop_detected":
            return replace(hook, event=Event.INTERRUPTED)
        elif hook.event is Event.START and payload.get("source") == "compact":
            return replace(hook, background=True)  # An automatic one is followed by a request, with no hook.
        elif hook.event is Event.PROMPT:
            # It also fires before tool results go to the model, and before a Stop hook's reason, which has no record.
            running, self._running = self._running, hook.turn
            if "submitted_prompt" not in payload and (not hook.prompt or hook.turn == running):
                return replace(hook, event=Event.OTHER, background=bool(hook.prompt))
            self._announced = seconds(payload["timestamp"]), hook.turn
        return hook

    def access(self, call: Call) -> Access:
        given = call.input
        match call.name:
            case "read_file" | "zoom_image" | "display_image" | "artifact":
                return Access(reads=(given["file_path"],))
            case "write_file" | "edit":
                return Access(writes=(given["file_path"],))
            case "notebook_edit":
                return Access(writes=(given["notebook_path"],))
            case "list_directory":
                return Access(reads=(given["path"],))
            case "grep_search" | "glob":
                folders = [given["path"]] if given.get("path") else [".", *self._included]
                pattern = given["pattern"] if call.name == "glob" else "."
                return Access(searches=tuple(str(Path(folder, pattern)) for folder in folders))
            case name if name in ("lsp", "workflow") or name.startswith("omni_"):
                reads = (given[field] for field in ("filePath", "scriptPath", "inputPath") if given.get(field))
                return Access(reads=tuple(reads), writes=(given["outputDir"],) if given.get("outputDir") else ())
        return Access()

    def carries(self, text: str) -> bool:
        return "<" not in text and ">" not in text

    # Witnesses

    def look(self, terminal: Terminal) -> ScreenState:
        rows, title = terminal.rows(), terminal.title
        rules = [number for number, row in enumerate(rows) if row.startswith(_RULE)]
        if len(rules) < 2 or not (prompt := _PROMPT.match(rows[rules[-2] + 1])):
            text = "\n".join(rows)
            dialog = next((name for sign, name in _DIALOGS.items() if sign in text), None)
            if dialog or title.startswith("✳"):
                return ScreenState("blocked", dialog=dialog or "a dialog")
            return ScreenState("working" if title.startswith("◐") else None)
        top, bottom = rules[-2:]
        if title.startswith("✳"):
            return ScreenState("blocked", dialog="a permission prompt")
        if any(_OWNER_COMMAND.match(row) for row in rows[:top]):
            return ScreenState("working", owner_command=True)
        # The owner may have turned the title off.
        busy = title.startswith("◐") or any(_BUSY.search(row) for row in (rows[top - 1], *rows[bottom:]))
        state = "working" if busy else "idle"
        if prompt[1] not in (">", "*"):
            return ScreenState(state)
        text = " ".join(row[2:].rstrip("\u200b ") for row in rows[top + 1 : bottom])
        colour = terminal.style(3, top + 1)["fg"]  # The cursor hides the colour of the first letter.
        if text == _PLACEHOLDER:
            self._hint_colour = colour
            return ScreenState(state, box="")
        # A suggested prompt takes the placeholder's place, and only its colour tells it from a draft.
        suggested = colour is not None and colour == self._hint_colour and terminal.cursor == (2, top + 1)
        return ScreenState(state, box="" if suggested else text or " ")

    def transcripts(self, pid: int) -> Transcripts | None:
        """What subagents spend and do is in the main file too."""
        conversation = self._conversation = self._registered(pid) or self._conversation
        return Transcripts(conversation, self._transcript(conversation)) if conversation else None

    def _registered(self, pid: int) -> str | None:
        """The conversation that the engine has registered under its process id. `pid` is a launcher's."""
        with contextlib.suppress(psutil.Error):
            for process in [self._process] if self._process and self._process.is_running() else outermost_first(pid):
                entry = read_json(self._home / "sessions" / f"{process.pid}.json")
                if entry.get("startedAt", 0) / 1000 >= self._began:  # A killed engine leaves its entry behind.
                    self._process = process
                    return entry.get("sessionId")
        return None

    def _transcript(self, conversation: str) -> Path:
        usual = self._runtime / "projects" / folder_slug(self._folder) / "chats" / f"{conversation}.jsonl"
        return self._named_files.get(conversation, usual)

    def read(self, record: Json, main: bool) -> Iterator[Record]:
        at = seconds(record["timestamp"])
        match record["type"], record.get("subtype"):
            case "user", None:
                turn = None
                if self._announced and self._announced[0] <= at:
                    turn, self._announced = self._announced[1], None
                self._needs_hook = True
                yield Prompted(at, turn)
            case "user", "notification" | "cron":  # A turn that the engine starts itself has no prompt hook.
                self._needs_hook, self._turn = False, None
                yield Prompted(at, None)
            case "assistant", None:
                yield Responded(at, self._turn if self._answering == self._turn else None)
                if not any("functionCall" in part for part in record["message"]["parts"]):
                    yield TurnEnded(at, "done")
            case "system", "ui_telemetry":
                yield from self._read_event(record["systemPayload"]["uiEvent"], record["uuid"], at)

    def _read_event(self, event: Json, key: str, at: float) -> Iterator[Record]:
        turn = event.get("prompt_id") or ""
        match event["event.name"]:
            case "qwen-code.api_response":
                prompt, cached = event["input_token_count"], event["cached_content_token_count"]
                # Some providers count thoughts as output, and others only in the total.
                output = max(event["output_token_count"], event["total_token_count"] - prompt)
                yield Spent(at, key, event["model"], prompt - cached, output, cached)
                if _MAIN in turn:
                    self._answering = turn
                    if self._needs_hook:
                        self._needs_hook, self._turn = False, turn
            case "qwen-code.api_error" if _MAIN in turn:
                message = event["error_message"]
                limit = bool(_QUOTA.match(message))
                yield ApiError(at, message, limit, _reset_time(message, at) if limit else None)
            case "qwen-code.tool_call" if event["execution_status"] in ("success", "error"):
                yield ToolRan(at, Call(event["call_id"], event["function_name"], event.get("function_args")))

    # Running against the mock model

    def rehearse(self, home: Path, model_url: str) -> Rehearsal:
        settings = {
            "general": {"enableAutoUpdate": False},
            "privacy": {"usageStatisticsEnabled": False},
            "security": {"auth": {"selectedType": "openai"}},
            "tools": {"approvalMode": "default"},
            "permissions": {"allow": ["write_file"]},  # Its pre-tool hook comes only after approval.
            # These side calls would take the model's scripted answers.
            "ui": {"enableFollowupSuggestions": False},
            "memory": {"enableManagedAutoMemory": False, "enableManagedAutoDream": False, "enableAutoSkill": False},
        }
        (home / ".qwen").mkdir(parents=True, exist_ok=True)
        (home / ".qwen/settings.json").write_text(json.dumps(settings))
        model = {"OPENAI_BASE_URL": f"{model_url}/v1", "OPENAI_API_KEY": "made-up", "OPENAI_MODEL": "qwen3-coder-plus"}
        return Rehearsal({"QWEN_HOME": str(home / ".qwen"), **model})

    def write_call(self, path: Path, text: str) -> tuple[str, Any]:
        return "write_file", {"file_path": str(path), "content": text}


def _literal(argv: tuple[str, ...]) -> str:
    """A shell command in which the engine finds no `$NAME` to expand. Every `$` is inside single quotes."""
    return shlex.join(argv).replace("$", "$''")


def _reset_time(message: str, at: float) -> float | None:
    """The provider gives no year, so it is the nearest."""
    year, times = datetime.fromtimestamp(at, UTC).year, []
    for named in _RESETS.findall(message):
        for guess in (year - 1, year, year + 1):
            with contextlib.suppress(ValueError):
                times.append(seconds(f"{guess}-{named}Z"))
    return min(times, key=lambda moment: abs(moment - at), default=None)


ENGINE = Qwen
