"""Claude Code: hooks through `--settings`, OSC 7501 status, and JSONL transcripts. See docs/engines/claude.md."""

import base64
import contextlib
import glob
import json
import re
import shlex
import subprocess
import sys
import time
import uuid
from collections.abc import Iterator
from datetime import datetime
from pathlib import Path
from typing import Any, TypedDict

import msgspec
import psutil
from msgspec.structs import replace

from ..terminal.emulator import Terminal
from .base import Engine, Json, reported_state
from .common import (
    UUID,
    folder_slug,
    has_messages,
    merged_settings,
    outermost_first,
    read_json,
    rule_path,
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
    Limits,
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

MANAGED = Path("/Library/Application Support/ClaudeCode" if sys.platform == "darwin" else "/etc/claude-code")

_HOOK_TIMEOUT = 30
_CONTEXT_LIMIT = 10_000  # in UTF-16 units
_INTERRUPT_SINCE = (2, 1, 358)  # the oldest version seen to have this event; an unknown one opens a dialog
_MOCK_KEY = "sk-ant-made-up-for-the-mock-model"
_CONVERSATION_OPTIONS = ("--resume", "-r", "--session-id", "--from-pr")
_CONVERSATION_FLAGS = ("--continue", "-c", "--fork-session")
_SWITCHES = {"--bare": "CLAUDE_CODE_SIMPLE", "--safe-mode": "CLAUDE_CODE_SAFE_MODE"}
_OTHER_PROVIDERS = ("BEDROCK", "VERTEX", "FOUNDRY", "ANTHROPIC_AWS", "MANTLE")

_OTHER_FILE_TOOLS = {
    "Artifact": ("file_path",),
    "LSP": ("filePath",),
    "Projects": ("local_path",),
    "Workflow": ("scriptPath",),
}
_LOCAL = ("<command-name>", "<local-command-", "<bash-input>")  # recorded as prompts, but they start no turn
_PROMPT = "❯\xa0"
_RULE = "──"
_ONLY_BACKGROUND = re.compile(r"\d+ .* still running")
_DIALOGS = {
    "trust this folder": "a trust dialog",
    "Select login method": "a sign-in dialog",
    "use this API key": "an API key dialog",
    "Choose the text style": "the first-run setup",
    "running in Bypass Permissions mode": "a warning about bypassing permissions",
    "found in this project": "a review of the project's MCP servers",
    "Do you want to proceed?": "a permission prompt",
    "Settings Error": "a settings error",
    "Settings Warning": "a settings warning",
}
_BLOCKED_BY = {"permission": "a permission prompt", "question": "a question", "auth": "a sign-in dialog"}


class _Settings(TypedDict, total=False):
    """The parts that get merged. The engine checks the rest."""

    env: Json
    hooks: Json
    permissions: Json
    sandbox: Json


class Claude(Engine):
    product = "Claude Code"
    version_args = ("--version",)
    reads_screen = True
    has_transcript = True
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
        "CLAUDE_CODE_STARTER_*",
        "CLAUDE_EFFORT",
        "CLAUDE_ENV_FILE",
        "CLAUDE_PID",
        "CLAUDE_PROJECT_DIR",
    )

    def __init__(self, setup: Setup) -> None:
        super().__init__(setup)
        self._folder = Path(setup.agent.cwd).resolve()
        home = Path(setup.env.get("HOME") or Path.home())
        self._config = self._folder / (setup.env.get("CLAUDE_CONFIG_DIR") or home / ".claude")
        self._conversation: str | None = None
        self._heard_turn: str | None = None
        self._turn: str | None = None  # in the transcript, when a hook must have carried it
        self._calls: dict[str, Call] = {}  # those with no result yet
        self._finished: set[str] = set()
        self._side_models: dict[str, str] = {}
        self._began = time.time()

    # Starting

    def launch(self) -> Launch:
        agent, env = self.setup.agent, self.setup.env
        command, _ = without_options(agent.command, ("--settings",))
        args, _ = without_options(agent.args, ("--settings",))
        args, choice, resumed = self._choose_conversation(args)
        try:
            settings = merged_settings(self._given_settings()[1], self._own_settings())
        except (OSError, ValueError) as error:
            problem = f"The agent's `--settings` could not be read, so inview's hooks could not be added: {error}"
            return Launch(argv=[*agent.command, *agent.args], env=env, bridge_error=problem)
        file = self.setup.private / "settings.json"
        file.touch(0o600)  # The owner's settings may hold keys.
        file.write_text(json.dumps(settings))
        if tools := self.setup.tools:
            server = {"command": tools[0], "args": tools[1:], "alwaysLoad": True}
            command += ["--mcp-config", json.dumps({"mcpServers": {"inview": server}})]
        # `--mcp-config` takes every word up to the next option, so it must not come last.
        argv = [*command, "--settings", str(file), *choice, *args]
        return Launch(argv=argv, env=env, conversation=self._conversation, resumed=resumed)

    def _choose_conversation(self, args: list[str]) -> tuple[list[str], list[str], bool]:
        """The agent's remaining arguments, those that choose the conversation, and whether it is an earlier one."""
        wanted = self.setup.conversation
        rest, _ = without_options(args, _CONVERSATION_OPTIONS, _CONVERSATION_FLAGS)
        if wanted is None and rest != args:
            return args, [], without_options(args, ("--session-id",))[0] != rest
        if wanted and not UUID.fullmatch(wanted):  # a conversation's name
            return rest, [f"--resume={wanted}"], True
        file = self._transcript(wanted) if wanted else None
        if wanted and file and has_messages(file):
            self._conversation = wanted
            return rest, ["--resume", wanted], True
        # An id whose file holds no message can be neither resumed nor used again.
        self._conversation = wanted if wanted and file and not file.exists() else str(uuid.uuid4())
        return rest, ["--session-id", self._conversation], False

    def _own_settings(self) -> Json:
        # Python exits 2 when the shim is missing, and exit 2 would block every prompt and tool.
        handler = {"type": "command", "command": f"{shlex.join(self.setup.hook)} 2>/dev/null || true"}
        handler |= {"timeout": _HOOK_TIMEOUT}
        hooks = {name: [{"hooks": [handler]}] for name in self.events}
        hooks["PreToolUse"] = [{"hooks": [handler | {"onFailure": "block"}]}]
        if self._version() < _INTERRUPT_SINCE:
            del hooks["Interrupt"]
        mail = self.setup.mail_folder
        allow = [f"Read({rule_path(path)}/**)" for path in dict.fromkeys((mail, mail.resolve()))]
        if self.setup.tools:
            allow.append("mcp__inview")
        settings = {"disableAllHooks": False, "hooks": hooks, "permissions": {"allow": allow}}
        # The sandbox cuts off the local network, so turning it on is left to the owner. Until then these do nothing.
        # It never holds the file tools, which is why no launch counts as sandboxed.
        if limits := self.setup.limits:
            settings["sandbox"] = {"filesystem": _sandbox_paths(limits, mail.resolve())}
        return settings

    def _given_settings(self) -> tuple[str, Json]:
        """Where the agent's own `--settings` come from, and what they say. The engine reads only the last."""
        _, values = without_options([*self.setup.agent.command, *self.setup.agent.args], ("--settings",))
        if not values:
            return "", {}
        inline = values[-1].lstrip().startswith("{")
        file = self._folder / values[-1]
        text = values[-1] if inline else file.read_bytes()
        msgspec.json.decode(text, type=_Settings)
        settings = json.loads(text)
        return (
            ("the agent's `--settings`", settings)
            if inline
            else (str(file), _anchored(settings, file.resolve().parent))
        )

    def _version(self) -> tuple[int, ...]:
        argv = [*self.setup.agent.command, *self.version_args]
        try:
            said = subprocess.run(argv, env=self.setup.env, cwd=self._folder, input=b"", capture_output=True, timeout=5)
        except (OSError, subprocess.TimeoutExpired):
            return ()
        found = re.search(rb"(\d+)\.(\d+)\.(\d+)", said.stdout)
        return tuple(map(int, found.groups())) if found else ()

    def resume_command(self, conversation: str) -> str:
        config = self.setup.agent.env.get("CLAUDE_CONFIG_DIR")
        prefix = f"CLAUDE_CONFIG_DIR={shlex.quote(config)} " if config else ""
        return prefix + shlex.join([*self.setup.agent.command, "--resume", conversation])

    def causes(self) -> list[Cause]:
        agent = self.setup.agent
        found = [
            Cause(f"The agent is started with `{flag}`, which turns hooks off.", f"Take `{flag}` out of its `args`.")
            for flag in _SWITCHES
            if flag in (*agent.command, *agent.args)
        ]
        sources = [("the agent's environment", {"env": self.setup.env})]
        # The project's settings are no cause: the engine ignores these variables there.
        sources.append((str(self._config / "settings.json"), read_json(self._config / "settings.json")))
        try:
            sources.append(self._given_settings())
        except (OSError, ValueError) as error:
            found.append(Cause(f"The agent's `--settings` cannot be read: {error}.", "Mend them or take them out."))
        for where, settings in sources:
            for name in _SWITCHES.values():
                if str(settings.get("env", {}).get(name)).lower() in ("1", "true", "yes", "on"):
                    found.append(Cause(f"{name} is set in {where}, which turns hooks off.", f"Unset {name} there."))
        for file in _managed_files():
            for key in ("disableAllHooks", "allowManagedHooksOnly"):
                if read_json(file).get(key) is True:
                    finding = f"{file} sets `{key}`, which turns inview's hooks off."
                    found.append(Cause(finding, "Ask whoever manages this machine to take that setting out."))
        return found

    def scratch_paths(self) -> list[Path]:
        memory = read_json(self._config / "settings.json").get("autoMemoryDirectory")
        usual = self._config / "projects" / folder_slug(_repository(self._folder)) / "memory"
        return [self._config / "plans", self._config / "agent-memory", Path(memory).expanduser() if memory else usual]

    def hook_paths(self) -> list[Path]:
        _, given = without_options([*self.setup.agent.command, *self.setup.agent.args], ("--settings",))
        files = [self._folder / value for value in given if not value.lstrip().startswith("{")]
        return [self._config / "settings.json", MANAGED, *files]

    # Hooks

    def heard(self, hook: Hook, payload: Json) -> Hook:
        if hook.subagent:
            return hook
        self._conversation = hook.conversation or self._conversation
        running, self._heard_turn = self._heard_turn, hook.turn
        if hook.event is Event.PROMPT and hook.turn and hook.turn == running:
            return replace(hook, event=Event.OTHER)  # Typed during a turn: it is only queued, and can be taken back.
        # A background shell draws nothing, so it needs no excuse, and a dev server would be one for good.
        return replace(hook, background=any(task["type"] != "shell" for task in payload.get("background_tasks", ())))

    def access(self, call: Call) -> Access:
        if fields := _OTHER_FILE_TOOLS.get(call.name):
            paths = [call.input[field] for field in fields if call.input.get(field)]
            writes = [call.input["out_dir"]] if call.input.get("out_dir") else []
            return Access(reads=(*paths, *call.input.get("file_paths", ())), writes=tuple(writes))
        return super().access(call)

    def tell(self, hook: Hook, text: str, shown: str | None = None) -> Json:
        # At the end of a turn this goes on with it too, and `block` would show as an error.
        reply: Json = {"hookSpecificOutput": {"hookEventName": hook.name, "additionalContext": text}}
        return reply | {"systemMessage": shown} if shown else reply

    def carries(self, text: str) -> bool:
        escaped = "system-reminder" in text.lower()
        return not escaped and len(text.encode("utf-16-le", "surrogatepass")) // 2 <= _CONTEXT_LIMIT

    # Witnesses

    def look(self, terminal: Terminal) -> ScreenState:
        state, rows = reported_state(terminal) or _titled_state(terminal.title), terminal.rows()
        box = _box(terminal, rows)
        status = terminal.status.get("", {})
        message = base64.b64decode(status.get("msg", "")).decode(errors="replace")
        if state == "working" and _ONLY_BACKGROUND.fullmatch(message):
            state = "idle"  # A dev server left running would otherwise hold mail up for good.
        if state == "blocked":
            return ScreenState(
                state=state, dialog=_dialog(message) or _BLOCKED_BY.get(status.get("kind", ""), "a dialog")
            )
        if box is None and state != "working" and (dialog := _dialog(" ".join(rows))):
            return ScreenState(state="blocked", dialog=dialog)
        return ScreenState(
            state=state, box=box, owner_command=state == "working" and _last_entry(rows).startswith("! ")
        )

    def transcripts(self, pid: int) -> Transcripts | None:
        conversation = self._conversation = self._registered(pid) or self._conversation
        if conversation is None:
            return None
        main = self._transcript(conversation)
        others = main.with_suffix("") / "subagents"
        files = [*others.rglob("agent-*.jsonl"), *others.glob("model-calls/calls.jsonl.record")]
        return Transcripts(conversation, main, tuple(files))

    def _registered(self, pid: int) -> str | None:
        """The conversation that the engine has registered under its process id. `pid` may be a wrapper's."""
        with contextlib.suppress(psutil.Error):
            for process in outermost_first(pid):
                entry = read_json(self._config / "sessions" / f"{process.pid}.json")
                # A killed engine leaves its entry behind, and ids are reused.
                if entry.get("startedAt", 0) / 1000 >= self._began:
                    return entry.get("sessionId")
        return None

    def _transcript(self, conversation: str) -> Path:
        projects, name = self._config / "projects", f"{conversation}.jsonl"
        usual = projects / folder_slug(self._folder) / name
        # Long paths and worktrees are filed under other names.
        return usual if usual.exists() else next(projects.glob(f"*/{glob.escape(name)}"), usual)

    def read(self, record: Json, main: bool) -> Iterator[Record]:
        if "timestamp" not in record:
            return
        at = datetime.fromisoformat(record["timestamp"]).timestamp()
        match record.get("type"), record.get("subtype"):
            case "assistant", _:
                yield from self._read_response(record, at, main)
            case "user", _:
                yield from self._read_results(record, at)
                if main:
                    yield from self._read_prompt(record, at)
            case "attachment", _ if record["attachment"]["type"] == "model_call":
                yield from self._read_side_call(record, at)
            # Subagents that outlive the turn go on drawing, and their report starts another.
            case "system", "turn_duration" if main and not record.get("pendingBackgroundAgentCount"):
                yield TurnEnded(at, "done")

    def _read_response(self, record: Json, at: float, main: bool) -> Iterator[Record]:
        message = record["message"]
        if record.get("isApiErrorMessage"):
            limited = record.get("error") in ("rate_limit", "billing_error")
            yield ApiError(at, _text(message), limited, record.get("quotaLimits", {}).get("resetsAt"))
            if main:
                yield TurnEnded(at, "failed")
        if message["model"] == "<synthetic>":
            return
        for block in _blocks(message, "tool_use"):
            self._calls[block["id"]] = Call(block["id"], block["name"], block["input"])
        if main:
            yield Responded(at, self._turn)
        yield _spent(at, message["id"], message["model"], message["usage"])

    def _read_side_call(self, record: Json, at: float) -> Iterator[Record]:
        """Compaction and the like: one record when the request is sent, another when the answer has come."""
        call = record["attachment"]
        if model := call.get("sent", {}).get("model"):
            self._side_models[call["source"]] = model
        if usage := call.get("came", {}).get("usage"):
            yield _spent(at, record["uuid"], self._side_models[call["source"]], usage)

    def _read_results(self, record: Json, at: float) -> Iterator[Record]:
        # A call that was invalid or refused is an error too, but only one that ran was accepted.
        accepted = record.get("permissionDecision", {}).get("decision") == "accept"
        for block in _blocks(record["message"], "tool_result"):
            call = self._calls.pop(block["tool_use_id"], None)
            # A fork's file repeats its parent's history.
            if call and call.key not in self._finished and (accepted or not block.get("is_error")):
                self._finished.add(call.key)
                yield ToolRan(at, call)

    def _read_prompt(self, record: Json, at: float) -> Iterator[Record]:
        text, turn = _text(record["message"]), record.get("promptId")
        if turn != self._turn:
            self._turn = None
        if text.startswith("[Request interrupted by user"):
            yield TurnEnded(at, "interrupted")
        elif text and not (record.get("isMeta") or record.get("isCompactSummary") or text.startswith(_LOCAL)):
            # A queued prompt's hook carries the id of the turn before, and the answer to a `!` command has none.
            if record.get("promptSource", "typed") == "typed" and not text.startswith("<bash-"):
                self._turn = turn
            yield Prompted(at, turn)

    # Running against the mock model

    def rehearse(self, home: Path, model_url: str) -> Rehearsal:
        config = home / ".claude"
        config.mkdir(parents=True, exist_ok=True)
        state = {
            "hasCompletedOnboarding": True,
            "hasSeenAutoDefaultNudge": True,
            "customApiKeyResponses": {"approved": [_MOCK_KEY[-20:]]},
            "projects": {str(self._folder): {"hasTrustDialogAccepted": True}},
        }
        (config / ".claude.json").write_text(json.dumps(state))
        settings = {"permissions": {"defaultMode": "default"}, "skipDangerousModePermissionPrompt": True}
        (config / "settings.json").write_text(json.dumps(settings))
        env = {
            "CLAUDE_CONFIG_DIR": str(config),
            "ANTHROPIC_BASE_URL": model_url,
            "ANTHROPIC_API_KEY": _MOCK_KEY,
            "ANTHROPIC_AUTH_TOKEN": "",
            "CLAUDE_CODE_OAUTH_TOKEN": "",
            "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1",
            "CLAUDE_CODE_PROVIDER_MANAGED_BY_HOST": "1",  # No `env` in a settings file can name a paid provider.
        }
        return Rehearsal(env | {f"CLAUDE_CODE_USE_{provider}": "" for provider in _OTHER_PROVIDERS})


def _anchored(settings: Json, folder: Path) -> Json:
    """Settings that mean the same outside `folder`, which their relative paths start from."""
    for kind in ("allow", "ask", "deny"):
        for number, rule in enumerate(rules := settings.get("permissions", {}).get(kind, [])):
            if relative := re.fullmatch(r"(Read|Edit|Write)\((/(?!/).*)\)", rule):
                rules[number] = f"{relative[1]}({rule_path(folder)}{relative[2]})"
    for paths in settings.get("sandbox", {}).get("filesystem", {}).values():
        if isinstance(paths, list):
            paths[:] = [path if path.startswith(("/", "~")) else str(folder / path) for path in paths]
    return settings


def _sandbox_paths(limits: Limits, mail_folder: Path) -> Json:
    """Only ever narrows the owner's sandbox. `allowRead` beats `denyRead`, but nothing beats `denyWrite`."""
    readable = [*limits.read, *limits.write, str(mail_folder)]
    closed = dict.fromkeys((*limits.no_read, *limits.no_write))
    return {
        "denyRead": list(limits.no_read),
        "allowRead": [path for path in readable if any(Path(path).is_relative_to(top) for top in limits.no_read)],
        "denyWrite": [top for top in closed if not any(Path(path).is_relative_to(top) for path in limits.write)],
    }


def _managed_files() -> list[Path]:
    return [MANAGED / "managed-settings.json", *sorted(MANAGED.glob("managed-settings.d/*.json"))]


def _repository(folder: Path) -> Path:
    """The main work tree of the repository that holds `folder`, or else `folder`."""
    for top in (folder, *folder.parents):
        if (top / ".git").is_file():
            linked = (top / ".git").read_text().removeprefix("gitdir:").strip()
            return (top / linked.split("/.git/worktrees/")[0]).resolve() if "/.git/worktrees/" in linked else top
        if (top / ".git").exists():
            return top
    return folder


def _blocks(message: Json, kind: str) -> list[Json]:
    content = message["content"]
    blocks = [{"type": "text", "text": content}] if isinstance(content, str) else content
    return [block for block in blocks if block["type"] == kind]


def _text(message: Json) -> str:
    return "\n".join(block["text"] for block in _blocks(message, "text"))


def _spent(at: float, key: str, model: str, usage: Json) -> Spent:
    cached = usage.get("cache_read_input_tokens") or 0, usage.get("cache_creation_input_tokens") or 0
    return Spent(at, key, model, usage["input_tokens"], usage["output_tokens"], *cached)


def _titled_state(title: str) -> Any:
    """For versions that report no status: a braille spinner while working, and otherwise a star."""
    return "idle" if title.startswith("✳") else "working" if re.match("[\u2800-\u28ff]", title) else None


def _dialog(text: str) -> str | None:
    words = " ".join(text.split())
    return next((name for sign, name in _DIALOGS.items() if sign in words), None)


def _last_entry(rows: list[str]) -> str:
    """The first row of the newest entry above the input box. While the model works, that is the spinner."""
    prompt = max((number for number, row in enumerate(rows) if row.startswith(_PROMPT)), default=1)
    return next((row for row in reversed(rows[: prompt - 1]) if row[:1].strip()), "")


def _box(terminal: Terminal, rows: list[str]) -> str | None:
    """The text between the two rules around the cursor, if that is the prompt."""
    _, cursor = terminal.cursor
    top = next((row for row in range(cursor - 1, -1, -1) if rows[row].startswith(_RULE)), None)
    bottom = next((row for row in range(cursor + 1, len(rows)) if rows[row].startswith(_RULE)), None)
    if top is None or bottom is None or not rows[top + 1].startswith(_PROMPT):
        return None
    text = " ".join(row[len(_PROMPT) :] for row in rows[top + 1 : bottom])
    if terminal.cursor != (len(_PROMPT), top + 1):
        return text or " "  # a draft of blanks
    if text.startswith("Message @"):  # What is typed here goes to a subagent.
        return None
    # The cursor hides the style of the first letter.
    return "" if terminal.style(len(_PROMPT) + 1, top + 1)["faint"] else text


ENGINE = Claude
