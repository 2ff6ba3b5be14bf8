"""Gemini CLI. Its hooks come from an extension in a home of the agent's own, which links to the owner's."""

import contextlib
import hashlib
import json
import re
import shlex
import time
from collections import deque
from collections.abc import Iterator
from datetime import datetime
from itertools import takewhile
from pathlib import Path
from typing import Any, ClassVar
from urllib.parse import unquote

from msgspec.structs import replace

from ..terminal import Terminal
from .base import Engine, Json, call_key
from .facts import (
    Access,
    ApiError,
    Call,
    Cause,
    Event,
    Hook,
    Launch,
    Look,
    Prompted,
    Record,
    Rehearsal,
    Responded,
    Setup,
    Spent,
    ToolRan,
    Transcripts,
    TurnEnded,
)

_NAME = "inview"  # of the extension, its hooks and the MCP server
# A hook that times out lets its tool run, and the clock runs on through a pause. The shim gives up by itself.
_HOOK_TIMEOUT_MS = 24 * 3600 * 1000
_NOT_LINKED = ("tmp", "history", "projects.json", "extensions", "settings.json", "trustedFolders.json")
_SWITCHES_CONVERSATION = re.compile(r"/(clear|new|resume|chat)\b")
_OWN_NUDGES = ("Please continue.", "System: ")  # prompts that Gemini sends itself within a turn, with no hook
_API_ERROR = "[API Error: "
_CANCELLED = ("Request cancelled.", "User cancelled the request.")

_TITLES: dict[str, Any] = {"◇": "idle", "✦": "working", "⏲": "working", "✋": "blocked"}
_PROMPT = re.compile(
    r" ([>*!]|\(r:\))( |$)"
)  # `*` when tools are auto-approved, `!` in shell mode, or a history search
_PLACEHOLDERS = ("  Type your message", "  Press 'Esc' for NORMAL")
_BUSY = re.compile(r"\(esc to cancel, \d|Queued \(press")
_DIALOGS = {
    "Do you trust": "a trust dialog",
    "Enter Gemini API Key": "an API key dialog",
    "How would you like to authenticate": "a sign-in dialog",
    "Waiting for authentication": "a sign-in dialog",
    "authorization code": "a sign-in dialog",
    "Usage limit reached": "a usage limit dialog",
    "Allow once": "a permission prompt",
    "● ": "a dialog",
}


class Gemini(Engine):
    product = "Gemini CLI"
    version_args = ("--version",)
    reads_screen = True
    has_transcript = True
    enter_delay = 0.1  # an Enter that comes sooner after a paste is taken as part of it
    session_variables = (
        "GEMINI_CLI",
        "GEMINI_CLI_NO_RELAUNCH",
        "GEMINI_CLI_WORKTREE_HANDLED",
        "GEMINI_CWD",
        "GEMINI_PLANS_DIR",
        "GEMINI_PROJECT_DIR",
        "GEMINI_SESSION_ID",
    )
    mcp_rule = ("BeforeTool", "tool_name", "mcp_")
    events: ClassVar[dict[str, Event]] = {
        "SessionStart": Event.START,
        "BeforeAgent": Event.PROMPT,
        "BeforeTool": Event.BEFORE_TOOL,
        "AfterTool": Event.AFTER_TOOL,
        "Notification": Event.DIALOG,
        "PreCompress": Event.COMPACTING,
        "AfterAgent": Event.TURN_END,
    }

    def __init__(self, setup: Setup) -> None:
        super().__init__(setup)
        self._folder = Path(setup.agent.cwd).resolve()
        self._owners = Path(setup.env.get("GEMINI_CLI_HOME") or setup.env.get("HOME") or Path.home(), ".gemini")
        self._own = setup.private / "gemini" / ".gemini"
        self._temp = self._own / "tmp" / hashlib.sha256(bytes(self._folder)).hexdigest()[:12]
        self._began = time.time()
        self._resumed: str | None = None
        self._typed: tuple[object, Json | None] = (None, None)  # the input logs' times, and their last entry
        self._headers: dict[Path, Json] = {}
        self._turns = _Turns()
        self._continuation: str | None = None  # the text with which the last turn was told to go on
        self._open_calls: deque[Call] = deque(maxlen=100)
        self._responses: set[str] = set()
        self._asked: dict[str, Call | None] = {}  # by id, as the model made them; None once reported

    # Starting

    def launch(self) -> Launch:
        agent = self.setup.agent
        argv = [*agent.command, *agent.args]
        self._build_home()
        if _has_flag(argv, "-e", "--extensions"):  # only those named are loaded
            argv += ["--extensions", _NAME]
        # No --session-id for a new conversation: Gemini relaunches itself with the same flags, and refuses a used id.
        conversation = self.setup.conversation
        if conversation and self._adopt(conversation):
            self._resumed = conversation
            argv = [*_without_flags(argv, "-r", "--resume", "--session-id", "--session-file"), "--resume", conversation]
        env = {"GEMINI_CLI_TRUSTED_FOLDERS_PATH": str(self._owners / "trustedFolders.json"), **self.setup.env}
        env["GEMINI_CLI_HOME"] = str(self._own.parent)
        return Launch(argv=argv, env=env, conversation=self._resumed, resumed=bool(self._resumed))

    def _build_home(self) -> None:
        extension = self._own / "extensions" / _NAME
        for folder in (self._own.parent, extension / "hooks", self.mail_folder()):
            folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        # With no output and a zero status, a missing shim is not taken for a refusal.
        command = f"{shlex.join(self.setup.hook)} 2>/dev/null || true"
        hooks = [{"type": "command", "name": _NAME, "command": command, "timeout": _HOOK_TIMEOUT_MS}]
        events = {name: [{"hooks": hooks}] for name in self.events}
        events["PreCompress"] = [{"matcher": "manual", "hooks": hooks}]  # "auto" fires before every model call
        (extension / "hooks" / "hooks.json").write_text(json.dumps({"hooks": events}))
        (extension / "gemini-extension.json").write_text(json.dumps({"name": _NAME, "version": "1.0.0"}))

        # The settings are a copy, because only there can an MCP server be trusted.
        owners_file, own_file = self._owners / "settings.json", self._own / "settings.json"
        settings = _read_settings(owners_file if owners_file.exists() else own_file)
        settings.setdefault("mcpServers", {}).pop(_NAME, None)
        if tools := self.setup.tools:
            settings["mcpServers"][_NAME] = {"command": tools[0], "args": tools[1:], "trust": True}
        own_file.write_text(json.dumps(settings, indent=2))

        # To Gemini, `~` is now the agent's home.
        named = re.findall(r'~/([^/",]+)', json.dumps([settings, self.setup.agent.args], ensure_ascii=False))
        links = {self._own.parent / name: self._owners.parent / name for name in {".agents", ".env", *named}}
        links |= {self._own / path.name: path for path in self._owners.glob("*") if path.name not in _NOT_LINKED}
        links |= {extension.parent / path.name: path for path in self._owners.glob("extensions/*")}
        if project := self._owners_project():
            links[self._temp / "memory"] = project / "memory"
        _link(links, self.setup.private / "gemini-links.json")

        (self._temp / ".project_root").write_text(str(self._folder))  # Gemini takes the folder that has this mark
        if not (self._temp / "chats").is_symlink():  # kept where the agent's file tools cannot write
            chats = self.setup.private / "gemini-chats" / self._temp.name
            chats.mkdir(parents=True, exist_ok=True)
            (self._temp / "chats").symlink_to(chats)

    def _owners_project(self) -> Path | None:
        marks = self._owners.glob("tmp/*/.project_root")
        return next((mark.parent for mark in marks if mark.read_bytes().strip() == bytes(self._folder)), None)

    def _adopt(self, conversation: str) -> bool:
        """Make a conversation resumable here, wherever it began. False if it has had no turn, which Gemini refuses."""
        file = self._file(conversation, self._own) or self._file(conversation, self._owners)
        if not file or not _has_turn(file):
            return False
        if not (here := self._temp / "chats" / file.name).exists():
            here.symlink_to(file.resolve())
        return True

    def resume_command(self, conversation: str) -> str | None:
        file = self._file(conversation, self._own)
        return shlex.join([*self.setup.agent.command, "--session-file", str(file.resolve())]) if file else None

    def causes(self) -> list[Cause]:
        causes = []
        for file in self._settings_files():
            try:
                settings = _read_settings(file)
            except (OSError, ValueError):
                continue
            edit = f"from {file}, then restart the agent."
            if _get(settings, "hooksConfig", "enabled") is False:
                causes.append(Cause(f"{file} sets hooksConfig.enabled to false.", f"Remove that setting {edit}"))
            if _NAME in (_get(settings, "hooksConfig", "disabled") or ()):
                causes.append(Cause(f"{file} lists {_NAME} in hooksConfig.disabled.", f"Remove that entry {edit}"))
            if _get(settings, "security", "allowedExtensions"):
                finding = f"{file} sets security.allowedExtensions, which keeps out the extension with inview's hooks."
                causes.append(Cause(finding, f"Remove that setting {edit}"))
        with contextlib.suppress(OSError, ValueError):
            file = (self._own / "extensions" / "extension-enablement.json").resolve()
            if any(rule.startswith("!") for rule in _get(_read_settings(file), _NAME, "overrides") or ()):
                finding = f"{file} disables the {_NAME} extension, which carries the hooks."
                causes.append(Cause(finding, f"Remove the {_NAME} entry from {file}, then restart the agent."))
        if _has_flag(self.setup.agent.args, "-s", "--sandbox"):
            finding = "--sandbox runs all of Gemini CLI in a sandbox, from which hooks may not reach inview."
            causes.append(Cause(finding, "Remove it from the agent's args."))
        return causes

    def _settings_files(self) -> list[Path]:
        system = self.setup.env.get("GEMINI_CLI_SYSTEM_SETTINGS_PATH") or "/etc/gemini-cli/settings.json"
        return [self._owners / "settings.json", self._folder / ".gemini" / "settings.json", Path(system)]

    def mail_folder(self) -> Path:
        """Outside the workspace, Gemini's file tools accept only its own temporary folder."""
        return self._temp / "mail"

    def scratch_paths(self) -> list[Path]:
        return [self._temp, (self._temp / "memory").resolve(), (self._own / "GEMINI.md").resolve()]

    def hook_paths(self) -> list[Path]:
        return [*self._settings_files(), self._owners / "extensions" / "extension-enablement.json"]

    # Hooks

    def parse(self, payload: Json, label: str) -> Hook:
        hook = super().parse(payload, label)
        if isinstance(hook.result, dict):
            result = hook.result.get("llmContent")
            result = re.sub(r"\nProcess Group PGID: \d+", "", result) if isinstance(result, str) else result
            hook = replace(hook, result=result)
        return hook

    def heard(self, hook: Hook, payload: Json) -> Hook:
        if hook.event is Event.PROMPT:
            self._turns.hook_fired(_seconds(payload["timestamp"]))
            if self._continuation and self._continuation in hook.prompt:
                hook = replace(hook, event=Event.OTHER)
            self._continuation = None
        elif hook.event is Event.TURN_END and _failed(payload):
            hook = replace(hook, event=Event.TURN_FAILED)
        elif hook.event is Event.BEFORE_TOOL and hook.call:
            self._open_calls.append(hook.call)
        elif hook.event is Event.AFTER_TOOL and (call := hook.call):
            # The arguments may have changed since BeforeTool: by the owner's hook or editor, or by the tool itself.
            alike = [before for before in self._open_calls if before.name == call.name]
            if alike:
                call = next((before for before in alike if before.key == call.key), alike[-1])
                self._open_calls.remove(call)
                hook = replace(hook, call=call)
        return replace(hook, turn=self._turns.heard)

    def access(self, call: Call) -> Access:
        match call.name:
            case "read_file":
                return Access(reads=_spellings(call.input["file_path"]))
            case "write_file" | "replace":
                return Access(writes=_spellings(call.input["file_path"]))
            case "list_directory":
                return Access(reads=_spellings(call.input["dir_path"]))
            case "grep_search" | "search_file_content":
                return Access(searches=_spellings(call.input.get("dir_path") or "."))
            case "glob":
                return Access(searches=_spellings(str(Path(call.input.get("dir_path") or ".", call.input["pattern"]))))
            case "read_many_files":
                return Access(searches=tuple(path for pattern in call.input["include"] for path in _spellings(pattern)))
        return Access()

    def refusal(self, reason: str) -> Json:
        return {"decision": "deny", "reason": reason}

    def tell(self, hook: Hook, text: str, shown: str | None = None) -> Json:
        if hook.event is Event.TURN_END:
            self._continuation = text
        return super().tell(hook, text, shown)

    def carries(self, text: str) -> bool:
        return "<" not in text and ">" not in text

    # Witnesses

    def look(self, terminal: Terminal) -> Look:
        rows, state = terminal.rows(), _TITLES.get(terminal.title[:1])
        top = max((number for number, row in enumerate(rows) if _PROMPT.match(row)), default=-1)
        below = "\n".join(rows[top + 1 :])
        if top < 0 or "╰" in below or state == "blocked":  # dialogs take the input box's place, under any title
            frame = "\n".join(rows).rpartition("\n╭")[2]
            dialog = next((name for text, name in _DIALOGS.items() if text in frame), None)
            if dialog or state == "blocked":
                return Look("blocked", dialog=dialog or "a question")
            return Look("working" if state == "working" else None)
        above = "\n".join(rows[max(0, top - 6) : top])
        busy = state == "working" or bool(_BUSY.search(above))  # the owner may have turned the title off
        glyph, lines = rows[top][1], [rows[top][3:]]
        if lines[0].startswith(_PLACEHOLDERS) and glyph in ">*":
            return Look("working" if busy else "idle", box="")
        lines += [row[3:] for row in takewhile(lambda row: row.startswith("   "), rows[top + 1 :])]
        # An earlier prompt looks just like a draft, but for the cursor.
        if glyph in ">*" and terminal.cursor[1] >= top and terminal.cursor[0] >= 3:
            return Look("working" if busy else "idle", box=" ".join(line.strip() for line in lines) or " ")
        return Look("working" if busy else "idle" if glyph == "!" else None, owner_command=busy and glyph == "!")

    def transcripts(self, pid: int) -> Transcripts | None:
        # A nested `gemini -p` writes its transcript here too, but only the terminal's input is logged.
        typed = self._last_typed()
        conversation = typed["sessionId"] if typed else self._resumed
        if not conversation or (typed and _SWITCHES_CONVERSATION.match(typed["message"])):
            times = _times(self._own.glob("tmp/*/chats/session-*.jsonl"))
            fresh = [file for file in times if times[file] >= self._began]
            conversation = self._header(max(fresh, key=times.__getitem__)).get("sessionId") if fresh else conversation
        if not conversation or not (main := self._file(conversation, self._own)):
            return None
        return Transcripts(conversation, main, tuple(sorted((main.parent / conversation).glob("*.jsonl"))))

    def _last_typed(self) -> Json | None:
        times = _times(self._own.glob("tmp/*/logs.json"))
        if times and times != self._typed[0]:
            with contextlib.suppress(OSError, ValueError, LookupError):  # it is rewritten in place
                entry = json.loads(max(times, key=times.__getitem__).read_bytes())[-1]
                self._typed = (times, entry if _seconds(entry["timestamp"]) >= self._began else None)
        return self._typed[1]

    def _file(self, conversation: str, home: Path) -> Path | None:
        """The conversation's first file. Each resume leaves a stub with the same id."""
        files = home.glob(f"tmp/*/chats/session-*-{conversation[:8]}.jsonl")
        files = [file for file in files if self._header(file).get("sessionId") == conversation]
        return min(files, key=lambda file: (self._header(file).get("startTime", ""), file), default=None)

    def _header(self, file: Path) -> Json:
        if file not in self._headers:
            with contextlib.suppress(OSError, ValueError), file.open("rb") as lines:
                self._headers[file] = json.loads(lines.readline())
        return self._headers.get(file, {})

    def read(self, record: Json, main: bool) -> Iterator[Record]:
        if "type" not in record:  # a header, or an edit of the history
            return
        at, kind, text = _seconds(record["timestamp"]), record["type"], _text(record)
        if kind == "gemini":
            yield from self._read_response(record, at, main)
        elif not main:
            return
        elif kind == "user":
            is_prompt = not text.startswith(_OWN_NUDGES) and not any("functionResponse" in p for p in _parts(record))
            if turn := self._turns.input_recorded(at, is_prompt):
                yield Prompted(at, turn)
        elif kind == "error" and text.startswith(_API_ERROR):
            self._turns.close(at)
            yield ApiError(at, text.removeprefix(_API_ERROR).partition("]\n")[0].removesuffix("]"))
            yield TurnEnded(at, "failed")
        elif kind == "info" and text in _CANCELLED:
            self._turns.close(at)
            yield TurnEnded(at, "interrupted")
        elif kind == "warning" and text.startswith("Agent execution blocked"):
            self._turns.close(at)

    def _read_response(self, record: Json, at: float, main: bool) -> Iterator[Record]:
        """A response is written bare, again with the calls that it asks for, and again as they finish."""
        tokens, calls = record.get("tokens"), record.get("toolCalls", [])
        if tokens and record["id"] not in self._responses:  # compression rewrites history without tokens
            self._responses.add(record["id"])
            fresh_input = tokens["input"] + tokens.get("tool", 0) - tokens["cached"]
            output = tokens["output"] + tokens.get("thoughts", 0)
            yield Spent(at, record["id"], record["model"], fresh_input, output, tokens["cached"])
            if main:
                yield Responded(at, self._turns.responded(at))
                if not calls and _text(record):
                    yield TurnEnded(at, "done")
        if main and tokens and calls and all(call["status"] == "scheduled" for call in calls):
            yield Responded(at, self._turns.current)  # it was not the end after all
        for call in calls:
            name, arguments = call["name"], call["args"]
            asked = self._asked.setdefault(call["id"], Call(call_key(name, arguments), name, arguments))
            if asked and call["status"] == "success":
                self._asked[call["id"]] = None
                yield ToolRan(_seconds(call["timestamp"]), asked)

    # Running against the mock model

    def rehearse(self, home: Path, model_url: str) -> Rehearsal:
        settings = {
            "general": {"enableAutoUpdate": False, "enableAutoUpdateNotification": False},
            "privacy": {"usageStatisticsEnabled": False},
            "security": {"auth": {"selectedType": "gemini-api-key"}},
            "model": {"name": "gemini-2.5-pro"},
        }
        (home / ".gemini").mkdir(parents=True, exist_ok=True)
        (home / ".gemini" / "settings.json").write_text(json.dumps(settings))
        (home / ".gemini" / "trustedFolders.json").write_text(json.dumps({"/": "TRUST_FOLDER"}))
        return Rehearsal(
            {"GEMINI_CLI_HOME": str(home), "GEMINI_API_KEY": "made-up", "GOOGLE_GEMINI_BASE_URL": model_url}
        )

    def write_call(self, path: Path, text: str) -> tuple[str, Any]:
        return "write_file", {"file_path": str(path), "content": text}


class _Turns:
    """Turn keys, which Gemini lacks. Hooks and records share its clock, so a turn is named by its hook's time.

    A prompt that had no hook gets a key that only a hook heard after it can carry.
    """

    def __init__(self) -> None:
        self.heard: str | None = None  # for the next hook
        self.current: str | None = None  # for the next record
        self._unclaimed: list[float] = []  # prompt hooks whose prompt has not been read yet
        self._answered = True
        self._after_prompt = False
        self._responded_at = 0.0

    def hook_fired(self, at: float) -> None:
        if at >= self._responded_at:  # else it comes late, and belongs to the turn already read
            self._unclaimed.append(at)
            self.heard = str(at)

    def input_recorded(self, at: float, is_prompt: bool) -> str | None:
        """The turn that this input opens, if a hook announced it. Gemini records notes of its own as input too."""
        self._after_prompt = is_prompt
        fired = [hook for hook in self._unclaimed if hook <= at]
        if not fired:
            return None
        self.close(at)
        self.current, self._answered = str(fired[-1]), False
        return self.current

    def responded(self, at: float) -> str | None:
        if self._after_prompt and self._answered:
            self.current = f"unheard {at}"
            if not self._unclaimed:
                self.heard = self.current
        self._answered, self._after_prompt, self._responded_at = True, False, at
        return self.current

    def close(self, at: float) -> None:
        self._unclaimed = [hook for hook in self._unclaimed if hook > at]
        self._answered = True


def _link(links: dict[Path, Path], ledger: Path) -> None:
    """Link to the owner's files anew. Gemini saves by renaming, so last run's links may be stale copies by now."""
    for name in json.loads(ledger.read_text()) if ledger.exists() else ():
        if (old := Path(name)).is_symlink() or old.is_file():
            old.unlink()
    links = {link: target for link, target in links.items() if target.exists() and not link.is_dir()}
    ledger.write_text(json.dumps([str(link) for link in links]))
    for link, target in links.items():
        link.unlink(missing_ok=True)
        link.symlink_to(target)


def _read_settings(file: Path) -> Json:
    """JSON with comments."""
    text = file.read_text() if file.exists() else "{}"
    try:
        return json.loads(re.sub(r'("(?:\\.|[^"\\])*")|//[^\n]*|/\*.*?\*/', r"\1", text, flags=re.DOTALL))
    except ValueError as error:
        raise ValueError(f"{file} is not valid JSON: {error}") from error


def _get(value: Any, *keys: str) -> Any:
    for key in keys:
        value = value.get(key) if isinstance(value, dict) else None
    return value


def _has_flag(argv: list[str] | tuple[str, ...], *flags: str) -> bool:
    return any(word.partition("=")[0] in flags for word in argv)


def _without_flags(argv: list[str], *flags: str) -> list[str]:
    pairs = zip(["", *argv], argv, strict=False)
    return [word for last, word in pairs if not _has_flag([word], *flags) and (last not in flags or word[:1] == "-")]


def _spellings(path: str) -> tuple[str, ...]:
    """Gemini drops NULs, a leading `@` and `file://` from a path, and decodes `%2e`. Each reading is judged."""
    clean = path.replace("\0", "")
    forms = (clean, re.sub(r"^@/*|^file://", "", clean))
    return tuple(dict.fromkeys([*forms, *map(unquote, forms), *(unquote(unquote(form)) for form in forms)]))


def _seconds(timestamp: str) -> float:
    return datetime.fromisoformat(timestamp).timestamp()


def _times(files: Iterator[Path]) -> dict[Path, float]:
    times = {}
    for file in files:
        with contextlib.suppress(OSError):
            times[file] = file.stat().st_mtime
    return times


def _parts(record: Json) -> list[Json]:
    content = record.get("content") or []
    return [{"text": content}] if isinstance(content, str) else content


def _text(record: Json) -> str:
    return "".join(part.get("text", "") for part in _parts(record))


def _records(lines: list[bytes]) -> Iterator[Json]:
    for line in lines:
        with contextlib.suppress(ValueError):
            yield json.loads(line)


def _has_turn(file: Path) -> bool:
    """Gemini's own test for a conversation that it can resume. A prompt that failed is removed again."""
    kept = set()
    for record in _records(file.read_bytes().splitlines()):
        kept -= set(_get(record, "$patch", "removeIds") or ())
        notes = ("/", "?", "<session_context>", "<hook_context>")
        if record.get("type") == "gemini" or (record.get("type") == "user" and not _text(record).startswith(notes)):
            kept.add(record["id"])
    return bool(kept)


def _failed(payload: Json) -> bool:
    """AfterAgent fires after an API error too. Only the transcript, written just before, tells for certain."""
    with contextlib.suppress(OSError), Path(payload.get("transcript_path", "")).open("rb") as file:
        file.seek(max(0, file.seek(0, 2) - 65536))
        for record in _records(file.read().splitlines()[::-1]):
            if record.get("type") in ("gemini", "error"):
                return record["type"] == "error"
    return payload.get("prompt_response") == "[no response text]"


ENGINE = Gemini
