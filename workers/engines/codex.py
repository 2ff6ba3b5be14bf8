"""Codex: hooks through `-c` flags, with its rollout files and OSC 7501 as witnesses."""

import argparse
import contextlib
import glob
import json
import re
import shlex
import subprocess
import tempfile
import threading
import time
import tomllib
from collections.abc import Iterator
from datetime import datetime
from itertools import takewhile
from pathlib import Path
from typing import Any

import psutil
from msgspec.structs import replace

from ..terminal.emulator import Terminal
from .base import Engine, Json, reported_state
from .common import PATCHED_FILE
from .facts import (
    Access,
    ApiError,
    Call,
    Cause,
    Event,
    Hook,
    Launch,
    Limits,
    OwnerCommand,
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

MANAGED_FILES = (Path("/etc/codex/requirements.toml"), Path("/etc/codex/managed_config.toml"))
_HANDLERS: dict[str, Json] = {
    "SessionStart": {},
    "UserPromptSubmit": {"additionalContextLimit": 0},  # no limit
    "PreToolUse": {"onFailure": "block"},  # or a pause that outlasts the timeout lets a refused tool run
    "PermissionRequest": {},
    "PostToolUse": {},
    "PreCompact": {},
    "Stop": {},
    "Interrupt": {"timeout": 3},  # the most that Codex allows
}
_HELPER_TIMEOUT = 20  # seconds, for a helper run of Codex
_STOP_BYTES, _PROMPT_BYTES = 9_800, 100_000
_TOOL_EVENTS = (Event.BEFORE_TOOL, Event.AFTER_TOOL, Event.DIALOG)
_UNHOOKED_THREADS = ("guardian_review", "memory_consolidation")
_SANDBOX_SETTINGS = {"sandbox_mode", "sandbox_workspace_write", "default_permissions", "approval_policy", "projects"}
_OUTRANK_PROFILES = {"--dangerously-bypass-approvals-and-sandbox", "--yolo", "--approve-for-me", "--remote", "--cloud"}
_STARTUP_DIALOGS = {"startup/trust": "a trust dialog", "startup/hooks": "a review of new or changed hooks"}
_MENU_HINT = re.compile(r"\benter\b.* (continue|confirm|select)\b", re.IGNORECASE)


class Codex(Engine):
    product = "Codex"
    version_args = ("--version",)
    reads_screen = True
    has_transcript = True
    line_limit = 8_000  # It cuts output at 40 KB, so a longer file is read a range of lines at a time.
    session_variables = (
        "CODEX_APPLY_PATCH_*",
        "CODEX_CI",
        "CODEX_MANAGED_*",
        "CODEX_PERMISSION_PROFILE",
        "CODEX_SANDBOX*",
        "CODEX_SESSION_ID",
        "CODEX_THREAD_ID",
        "CODEX_TOOL_CALL_ID",
        "CODEX_VERSION",
    )

    def __init__(self, setup: Setup) -> None:
        super().__init__(setup)
        home = setup.env.get("CODEX_HOME") or Path(setup.env.get("HOME") or Path.home(), ".codex")
        self._home = Path(setup.agent.cwd, home)
        self._process: psutil.Process | None = None  # the one that writes the rollouts
        self._headers: dict[Path, Json] = {}
        self._rollouts: dict[str, Path] = {}  # by thread, all that this run has had open
        self._entered: dict[str, float] = {}  # when each conversation was opened or last prompted
        self._at_prompt = False  # whether the next mail goes in the reply to a prompt, not to Stop
        self._hooked_turn: str | None = None
        self._prompted_turn: str | None = None
        self._owner_turn: str | None = None
        self._unhooked: set[str] = set()
        self._ran: set[str] = set()
        self._resets_at: float | None = None

    # Starting

    def launch(self) -> Launch:
        agent, env, conversation = self.setup.agent, self.setup.env, self.setup.conversation
        # Before its first turn a conversation has no file, and Codex exits when told to resume it.
        pattern = f"sessions/*/*/*/rollout-*-{glob.escape(conversation or '')}.jsonl*"
        resume = ["resume", conversation] if conversation and any(self._home.glob(pattern)) else []
        args, error, settings, sandbox, sandboxed = list(agent.args), None, {}, [], False
        try:
            options, other_args = _options(args)
            flags, settings = self._hook_flags(options.config)
            if narrowed := self._sandbox_flags(options, settings):
                args, (sandbox, sandboxed) = other_args, narrowed
        except (OSError, ValueError, LookupError, argparse.ArgumentError) as problem:
            flags, error = [], f"Codex did not accept inview's hooks: {problem}"
        if tools := self.setup.tools:
            server = {"command": tools[0], "args": tools[1:], "default_tools_approval_mode": "approve"}
            flags += _override("mcp_servers.inview", server)
            if settings.get("mcp_optional_startup_grace_ms") is None:  # or a first turn may start without the tools
                flags += _override("mcp_optional_startup_grace_ms", 30_000)
        # The shared daemon would run this agent's tools outside its process tree, with another agent's variables.
        alone = [] if "--no-daemon" in args else ["--no-daemon"]
        return Launch(
            argv=[*agent.command, *args, *alone, *flags, *sandbox, *resume],
            env=env,
            conversation=conversation if resume else None,
            resumed=bool(resume),
            sandboxed=sandboxed,
            bridge_error=error,
        )

    def _hook_flags(self, overrides: list[str]) -> tuple[list[str], Json]:
        """The flags that add inview's hooks and trust them alone, and the owner's settings as Codex sees them."""
        # Python exits 2 when the shim is missing, which Codex takes for a veto of every prompt, tool and stop.
        command = f"{shlex.join(self.setup.hook)} || true"
        # A later `-c` replaces an earlier one, so hooks in the agent's own flags are repeated in ours.
        owners = _hooks_in(overrides)
        flags = ["--enable", "hooks"]
        for event, extra in _HANDLERS.items():
            handler = {"type": "command", "command": command, "timeout": 10} | extra
            flags += _override(f"hooks.{event}", [*owners.get(event, []), {"hooks": [handler]}])
        cwd = self.setup.agent.cwd
        listed, read = self._ask(
            [*(f"--config={override}" for override in overrides), *flags],
            {"hooks/list": {"cwds": [cwd]}, "config/read": {"cwd": cwd}},
        )
        ours = [hook for hook in listed["data"][0]["hooks"] if hook.get("command") == command]
        if not any(hook["eventName"] == "preToolUse" for hook in ours):
            raise ValueError("it left them out of its list of hooks.")
        trust = {hook["key"]: {"trusted_hash": hook["currentHash"], "enabled": True} for hook in ours}
        return flags + _override("hooks.state", owners.get("state", {}) | trust), read["config"]

    def _ask(self, flags: list[str], requests: dict[str, Json]) -> list[Json]:
        """Put requests to a private app server. Asking for the hashes outlasts any change in how they are made."""
        agent = self.setup.agent
        messages = [
            {"id": "hello", "method": "initialize", "params": {"clientInfo": {"name": "inview", "version": "1"}}},
            {"method": "initialized"},
            *({"id": method, "method": method, "params": params} for method, params in requests.items()),
        ]
        argv, pipe, replies = [*agent.command, *flags, "app-server"], subprocess.PIPE, {}
        with (
            tempfile.TemporaryFile() as errors,
            subprocess.Popen(argv, 0, stdin=pipe, stdout=pipe, stderr=errors, cwd=agent.cwd, env=self.setup.env) as run,
        ):
            assert run.stdin and run.stdout
            deadline = threading.Timer(_HELPER_TIMEOUT, run.kill)
            deadline.start()
            try:
                with contextlib.suppress(BrokenPipeError):
                    run.stdin.write("".join(json.dumps(message) + "\n" for message in messages).encode())
                for reply in (json.loads(line) for line in run.stdout if line.startswith(b"{")):
                    if "error" in reply:
                        raise ValueError(reply["error"]["message"])
                    replies[reply.get("id")] = reply.get("result")
                    if replies.keys() >= requests.keys():
                        return [replies[method] for method in requests]
            finally:
                run.stdin.close()  # It exits at the end of its input, even with requests pending.
                run.wait()
                deadline.cancel()
            errors.seek(0)
            raise ValueError(errors.read().decode(errors="replace").strip()[-400:] or "its app server did not answer.")

    def _sandbox_flags(self, options: argparse.Namespace, settings: Json) -> tuple[list[str], bool] | None:
        """The flags that narrow the owner's sandbox, and whether it then holds every limit. None: leave it alone."""
        agent, limits = self.setup.agent, self.setup.limits
        if limits is None or _OUTRANK_PROFILES & {word.partition("=")[0] for word in (*agent.command, *agent.args)}:
            return None
        if options.profile and _SANDBOX_SETTINGS & _settings(self._home / f"{options.profile}.config.toml").keys():
            return None  # The app server takes no `--profile`, so `settings` is not the whole truth.
        profile = _owners_profile(settings, options.sandbox, Path(agent.cwd))
        if profile is None:
            return None
        granted = {agent.cwd, *((agent.folders and agent.folders.write) or ())}
        writable = {str(Path(path).resolve()) for path in granted} if profile["extends"] == ":workspace" else set()
        entries = _narrowed(limits, writable, str(self.setup.mail_folder.resolve()))
        # With one denied path, even a command that the owner approves stays in the sandbox, and so off the network.
        never_asks = (options.ask_for_approval or settings.get("approval_policy")) == "never"
        can_deny = never_asks or profile.get("network", {}).get("enabled", False)
        for path, access in entries.items():
            profile["filesystem"][path] = "read" if access == "deny" and not can_deny else access
        flags = _override("permissions.inview", profile) + _override("default_permissions", "inview")
        trial = [*agent.command, *(f"--config={override}" for override in options.config), *flags]
        trial += ["sandbox", "--permission-profile", "inview", "--include-managed-config", "--", "true"]
        try:
            subprocess.run(
                trial,
                cwd=agent.cwd,
                env=self.setup.env,
                input=b"",
                capture_output=True,
                timeout=_HELPER_TIMEOUT,
                check=True,
            )
        except subprocess.SubprocessError:
            return None
        return flags, can_deny or "deny" not in entries.values()

    def resume_command(self, conversation: str) -> str:
        home = [f"CODEX_HOME={shlex.quote(str(self._home))}"] if "CODEX_HOME" in self.setup.agent.env else []
        return " ".join([*home, shlex.join([*self.setup.agent.command, "resume", conversation])])

    def causes(self) -> list[Cause]:
        agent = self.setup.agent
        words = [part for word in (*agent.command, *agent.args) for part in word.split("=", 1)]
        causes = []
        for flag in ("--disable hooks", "--disable codex_hooks", "--remote", "--cloud"):
            if any(words[at : at + len(flag.split())] == flag.split() for at in range(len(words))):
                effect = "turns hooks off" if "hooks" in flag else "runs the conversation away from inview's hooks"
                remedy = f"Take `{flag}` out of the agent's arguments, reload, and restart the agent."
                causes.append(Cause(f"Codex is started with `{flag}`, which {effect}.", remedy))
        for path in MANAGED_FILES:
            settings, remedy = _settings(path), f"Ask whoever manages {path} to allow hooks, then restart the agent."
            if settings.get("allow_managed_hooks_only"):
                causes.append(Cause(f"{path} sets `allow_managed_hooks_only`, which shuts out inview's hooks.", remedy))
            if settings.get("features", {}).get("hooks") is False:
                causes.append(Cause(f"{path} sets `features.hooks = false`, which outranks inview's flags.", remedy))
        return causes

    def scratch_paths(self) -> list[Path]:
        return [self._home / "memories"]

    def hook_paths(self) -> list[Path]:
        return list(MANAGED_FILES)  # Flags outrank every other file.

    # Hooks

    def parse(self, payload: Json, label: str) -> Hook:
        hook = super().parse(payload, label)
        if isinstance(hook.result, str):
            hook = replace(hook, result=re.sub(r"(?m)^Wall time.*\n", "", hook.result))
        # A review or a side chat looks like the conversation itself, but mail given to one would be lost to it.
        header = self._header(Path(payload["transcript_path"])) if payload.get("transcript_path") else None
        if hook.subagent or (header and not _is_conversation(header)):
            event = hook.event if hook.event in _TOOL_EVENTS else Event.OTHER
            return replace(hook, event=event, subagent=True, conversation=None)
        return hook

    def heard(self, hook: Hook, payload: Json) -> Hook:
        if hook.event is Event.TURN_END:
            self._at_prompt = False
        if hook.event is not Event.PROMPT:
            return hook
        if hook.turn == self._hooked_turn:  # The owner steers a running turn.
            return replace(hook, event=Event.OTHER)
        self._at_prompt, self._hooked_turn = True, hook.turn
        if hook.conversation:
            self._entered[hook.conversation] = time.time()
        return hook

    def access(self, call: Call) -> Access:
        if call.name == "view_image":
            return Access(reads=(call.input["path"],))
        if call.name == "apply_patch":
            if paths := PATCHED_FILE.findall(call.input["command"]):
                return Access(writes=tuple(path.strip() for path in paths))
            raise ValueError("the patch names no file")
        return Access()

    def carries(self, text: str) -> bool:
        if self._at_prompt:
            return len(text.encode()) <= _PROMPT_BYTES
        return len(text.encode()) <= _STOP_BYTES and not re.search("[<>&]", text)  # Stop's reason goes into XML.

    # Witnesses

    def look(self, terminal: Terminal) -> ScreenState:
        for record, report in terminal.status.items():
            if record.startswith("startup/") and report.get("state") == "blocked":
                return ScreenState("blocked", dialog=_STARTUP_DIALOGS.get(record, "a start-up dialog"))
        state, rows = reported_state(terminal), terminal.rows()
        box = _input_box(terminal, rows)
        if state == "blocked":
            if box is not None and any("to interrupt)" in row for row in rows):
                return ScreenState("working", box)  # The prompt is held back for a second after the last key.
            is_permission = terminal.status[""].get("kind") == "permission"
            return ScreenState(state, dialog="a permission prompt" if is_permission else "a question")
        if box is None and state != "working" and _MENU_HINT.search(next(filter(None, reversed(rows)), "")):
            if state:
                return ScreenState("blocked", dialog="a menu")
            signing_in = any("Sign in" in row or "API key" in row for row in rows)
            return ScreenState("blocked", dialog="a sign-in dialog" if signing_in else "a start-up dialog")
        return ScreenState(state, box)

    def transcripts(self, pid: int) -> Transcripts | None:
        for path in self._open_rollouts(pid):
            if header := self._header(path):
                self._rollouts[header["id"]] = path
                if _is_conversation(header):
                    self._entered.setdefault(header["id"], time.time())
        # The old file stays open after /clear, and a background command can still add to it.
        conversations = self._entered.keys() & self._rollouts.keys()
        if not conversations:
            return None
        current = max(conversations, key=lambda thread: (self._entered[thread], thread))
        # A quick subagent's file is closed again before it can be seen open.
        for path in (self._home / time.strftime("sessions/%Y/%m/%d")).resolve().glob("rollout-*.jsonl"):
            if (header := self._header(path)) and header.get("session_id") in conversations:
                self._rollouts[header["id"]] = path
        others = tuple(path for thread, path in self._rollouts.items() if thread != current)
        return Transcripts(current, self._rollouts[current], others)

    def _open_rollouts(self, pid: int) -> list[Path]:
        """Those of the outermost process that has any: npm's launcher is above it, and a nested Codex below."""
        with contextlib.suppress(psutil.Error):
            queue = [self._process or psutil.Process(pid)]
            for process in queue:
                paths = [Path(file.path) for file in process.open_files() if getattr(file, "mode", "a") != "r"]
                if (rollouts := [path for path in paths if path.match("rollout-*.jsonl")]) or self._process:
                    self._process = process
                    return rollouts
                queue += process.children()
        return []

    def _header(self, path: Path) -> Json | None:
        if path not in self._headers:
            with contextlib.suppress(OSError, ValueError, LookupError, TypeError), path.open("rb") as file:
                header = json.loads(file.readline())["payload"]
                kept = {key: header.get(key) for key in ("session_id", "source", "attached_thread")}
                self._headers[path] = kept | {"id": header["id"]}
        return self._headers.get(path)

    def read(self, record: Json, main: bool) -> Iterator[Record]:
        at, body = datetime.fromisoformat(record["timestamp"]).timestamp(), record["payload"]
        turn = body.get("turn_id")
        match body.get("type") if record["type"] == "event_msg" else record["type"]:
            case "session_meta" if body.get("thread_source") in _UNHOOKED_THREADS:
                self._unhooked.add(body["id"])
            case "token_usage_record":
                yield _spent(at, body)
                if main:  # A turn that Codex starts by itself, as for a goal, has no hook until it ends.
                    yield Responded(at, turn if turn == self._prompted_turn else None)
            case "item_completed" if body["item"]["type"] == "UserMessage":
                if (thread := body["thread_id"]) in self._entered:
                    self._entered[thread] = max(self._entered[thread], at)
                if main:
                    self._prompted_turn = turn
                    yield Prompted(at, turn)
            case "item_completed" if (call := _finished_call(body["item"])) and body["thread_id"] not in self._unhooked:
                if call.key not in self._ran:  # A review's calls are in its own file and in the conversation's.
                    self._ran.add(call.key)
                    yield ToolRan(at, call)
            case "token_count":
                windows = [window for window in (body.get("rate_limits") or {}).values() if isinstance(window, dict)]
                used_up = [window.get("resets_at") or 0 for window in windows if window.get("used_percent", 0) >= 100]
                self._resets_at = max(used_up, default=None)
            case "task_started" if main:
                match body.get("turn_attribution"):
                    case {"turn_trigger": None, "parent_turn_id": None}:
                        self._owner_turn = turn
                        yield OwnerCommand(at, running=True)
                    case {"turn_trigger": "user"}:  # Its hooks wait until the MCP servers have started.
                        yield Prompted(at, turn)
                    case _:
                        yield Prompted(at, None)
            case "task_complete" | "turn_aborted" if main and turn == self._owner_turn:
                yield OwnerCommand(at, running=False)
                yield TurnEnded(at, "done")  # A prompt typed meanwhile joins this turn.
            case "turn_aborted" if main:
                yield TurnEnded(at, "interrupted")
            case "task_complete" if main:
                if error := body.get("error"):
                    limited = error.get("codex_error_info") == "usage_limit_exceeded"
                    resets_at = (self._resets_at or _reset_time(error["message"], at)) if limited else None
                    yield ApiError(at, error["message"], limited, resets_at)
                yield TurnEnded(at, "failed" if error else "done")

    # Running against the mock model

    def rehearse(self, home: Path, model_url: str) -> Rehearsal:
        # Codex makes its sandbox helper only in a home that is outside the temp folder.
        codex_home, temp = home / ".codex", home / "tmp"
        for folder in (codex_home, temp):
            folder.mkdir(parents=True, exist_ok=True)
        (codex_home / "config.toml").write_text(
            'model_provider = "mock"\ncheck_for_update_on_startup = false\n'
            "[analytics]\nenabled = false\n"
            "[features]\napps = false\nplugins = false\n"
            f'[model_providers.mock]\nname = "mock"\nbase_url = "{model_url}/v1"\nenv_key = "MOCK_MODEL_KEY"\n'
            f'[projects.{_toml(self.setup.agent.cwd)}]\ntrust_level = "trusted"\n'
        )
        return Rehearsal(
            {"CODEX_HOME": str(codex_home), "TMPDIR": str(temp), "MOCK_MODEL_KEY": "made-up"},
            ("-c", "sandbox_workspace_write.exclude_slash_tmp=true"),  # or it leaves its mount points in /tmp
        )

    def write_call(self, path: Path, text: str) -> tuple[str, Any]:
        lines = "".join(f"+{line}\n" for line in text.splitlines())
        return "apply_patch", f"*** Begin Patch\n*** Add File: {path}\n{lines}*** End Patch"


def _options(args: list[str]) -> tuple[argparse.Namespace, list[str]]:
    """The agent's flags that bear on inview's, and its arguments without `--sandbox`, which outranks a profile."""
    parser = argparse.ArgumentParser(add_help=False, allow_abbrev=False, exit_on_error=False)
    parser.add_argument("-s", "--sandbox")
    others = parser.parse_known_args(args)[1]
    parser.add_argument("-c", "--config", action="append", default=[])
    parser.add_argument("-p", "--profile")
    parser.add_argument("-a", "--ask-for-approval")
    return parser.parse_known_args(args)[0], others


def _hooks_in(overrides: list[str]) -> Json:
    hooks: Json = {}
    for override in overrides:
        if re.match(r"\s*hooks\s*[.=]", override):
            hooks |= tomllib.loads(override)["hooks"]
    return hooks


def _override(key: str, value: Any) -> list[str]:
    return ["-c", f"{key}={_toml(value)}"]


def _toml(value: Any) -> str:
    """A value on one line, which the TOML writers do not offer."""
    if isinstance(value, dict):
        return "{" + ",".join(f"{_toml(key)}={_toml(item)}" for key, item in value.items()) + "}"
    if isinstance(value, list | tuple):
        return "[" + ",".join(map(_toml, value)) + "]"
    return json.dumps(value, ensure_ascii=False)


def _settings(path: Path) -> Json:
    try:
        return tomllib.loads(path.read_text())
    except (OSError, ValueError):
        return {}


def _owners_profile(settings: Json, mode_flag: str | None, cwd: Path) -> Json | None:
    """The owner's sandbox as a permission profile. None: it is off, or is not one that can be restated."""
    mode = mode_flag or settings.get("default_permissions") or settings.get("sandbox_mode")
    projects = settings.get("projects") or {}
    distrusted = any(projects.get(str(path), {}).get("trust_level") == "untrusted" for path in (cwd, *cwd.parents))
    legacy = settings.get("sandbox_workspace_write") or {}
    if mode in ("read-only", ":read-only"):
        return {"extends": ":read-only", "filesystem": {}}
    if mode == ":workspace":
        return {"extends": mode, "filesystem": {}}
    if mode not in (None, "workspace-write") or distrusted:
        return None
    filesystem = dict.fromkeys(legacy.get("writable_roots", ()), "write")
    for setting, place in (("exclude_slash_tmp", ":slash_tmp"), ("exclude_tmpdir_env_var", ":tmpdir")):
        if legacy.get(setting):
            filesystem[place] = "read"
    return {
        "extends": ":workspace",
        "filesystem": filesystem,
        "network": {"enabled": bool(legacy.get("network_access"))},
    }


def _narrowed(limits: Limits, writable: set[str], mail_folder: str) -> dict[str, str]:
    """Profile entries for the limits. Only `writable` is ever opened: Codex keeps `.git` behind its own prompt."""

    def closed(path: str, shut: tuple[str, ...], opened: tuple[str, ...]) -> bool:
        nearest = next((str(p) for p in (Path(path), *Path(path).parents) if str(p) in (*shut, *opened)), None)
        return nearest in shut and nearest not in opened

    readable, entries = (*limits.read, *limits.write, mail_folder), {}
    paths = [*limits.no_read, *limits.no_write, *readable]
    for path in paths:
        if closed(path, limits.no_read, readable):
            # Nothing can be read below a denied folder, so deny what lies beside the way to an opened one.
            on_the_way = any(Path(opened).is_relative_to(path) for opened in readable)
            entries[path] = "read" if on_the_way else "deny"
            paths += [str(child) for child in Path(path).glob("*") if on_the_way and not child.is_symlink()]
        elif path in writable and path in limits.write:
            entries[path] = "write"
        elif closed(path, limits.no_write, limits.write) or closed(path, limits.no_read, ()):
            entries[path] = "read"
    return entries


def _input_box(terminal: Terminal, rows: list[str]) -> str | None:
    """The box is the block of rows that holds the cursor; menus and sent prompts have the glyph but no cursor."""
    column, top = terminal.cursor
    if column == 2 and rows[top].startswith(("› ", "» ")) and terminal.style(2, top)["faint"]:
        return "" if rows[top].startswith("Ask ", 2) else None  # Other placeholders say why input is disabled.
    while top and rows[top].startswith("  "):
        top -= 1
    if not rows[top].startswith(("›", "»", "!")):
        return None
    lines = [rows[top].lstrip("›»"), *takewhile(lambda row: row.startswith("  "), rows[top + 1 :])]
    return " ".join(line.strip() for line in lines) or " "


def _is_conversation(header: Json) -> bool:
    return isinstance(header["source"], str) and not header["attached_thread"]


def _spent(at: float, body: Json) -> Spent:
    usage = body["usage"]
    read, written = usage["cached_input_tokens"], usage.get("cache_write_input_tokens", 0)
    fresh = usage["input_tokens"] - read - written
    return Spent(at, body["response_id"], body["model"], fresh, usage["output_tokens"], read, written)


def _finished_call(item: Json) -> Call | None:
    match item:
        case {"type": "CommandExecution", "source": "agent" | "unified_exec_startup", "status": "completed" | "failed"}:
            return Call(item["id"], "Bash", {"command": item["command"][-1]})
        case {"type": "FileChange", "status": "completed"}:
            lines = []
            for path, change in item["changes"].items():
                lines.append(f"*** {change['type'].title()} File: {path}")
                lines += [f"*** Move to: {change['move_path']}"] if change.get("move_path") else []
            return Call(item["id"], "apply_patch", {"command": "\n".join(lines)})
        case {"type": "McpToolCall", "status": "completed"}:
            return Call(item["id"], f"mcp__{item['server']}__{item['tool']}", item["arguments"])
    return None


def _reset_time(message: str, at: float) -> float | None:
    """From "Try again at 9:11 AM." or "... at Jan 3rd, 2027 9:11 AM.", which drop the seconds."""
    if not (found := re.search(r"again at (?:(\w+ \d+)\w\w, (\d+) )?(\d+:\d+ [AP]M)", message)):
        return None
    day = f"{found[1]} {found[2]}" if found[1] else f"{datetime.fromtimestamp(at):%b %d %Y}"
    return datetime.strptime(f"{day} {found[3]}", "%b %d %Y %I:%M %p").timestamp() + 60


ENGINE = Codex
