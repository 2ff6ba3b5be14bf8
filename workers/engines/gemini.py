"""Gemini CLI. Its hooks come from an extension in a home of the agent's own, which links to the owner's."""

import contextlib
import json
import re
import shlex
import time
from collections import deque
from collections.abc import Iterator, Sequence
from datetime import datetime, timedelta
from itertools import pairwise, takewhile
from pathlib import Path
from typing import Any, ClassVar
from urllib.parse import unquote

from msgspec.structs import replace

from ..terminal.emulator import Terminal
from .base import Engine, Json, call_key
from .common import seconds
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
from .gemini_home import NAME, Home, modified, parts, records, text_of

_RESUME_WAIT = 30  # seconds to wait for a sign that the history is loaded
_OWN_NUDGES = ("Please continue.", "System: ")  # prompts that Gemini sends itself within a turn, with no hook
_API_ERROR = "[API Error: "
_QUOTA_ADVICE = ("To increase your limits", "Possible quota limitations")  # added to an error with status 429
_CANCELLED = ("Request cancelled.", "User cancelled the request.")

_TITLES: dict[str, Any] = {"◇": "idle", "✦": "working", "⏲": "working", "✋": "blocked"}
_PROMPT = re.compile(
    r" ([>*!]|\(r:\))( |$)"
)  # `*` when tools are auto-approved, `!` in shell mode, or a history search
_PLACEHOLDERS = ("  Type your message", "  Press 'Esc' for NORMAL")
_BUSY = re.compile(r"\(esc to cancel, \d|Queued \(press|Compressing chat")
_LIMIT = re.compile(
    r"^│ ((?:Usage limit reached|We are currently experiencing high demand).*?) *│$(?s:.*)^│ . \d\. Stop", re.M
)
_RESETS = re.compile(r"Access resets at (\d+):(\d\d)\s([AP])M")
_DIALOGS = {
    "Do you trust": "a trust dialog",
    "Enter Gemini API Key": "an API key dialog",
    "How would you like to authenticate": "a sign-in dialog",
    "Waiting for authentication": "a sign-in dialog",
    "authorization code": "a sign-in dialog",
    "Allow once": "a permission prompt",
    "● ": "a dialog",
}


class Gemini(Engine):
    product = "Gemini CLI"
    version_args = ("--version",)
    reads_screen = True
    has_transcript = True
    enter_delay = 0.1  # an Enter that comes sooner after a paste is taken as part of it
    line_limit = 990  # read_file cuts lines at 2,000 characters, and counts an emoji as two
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
        self._home = Home(setup)
        self._loading: Path | None = None  # the transcript being resumed, until Gemini has loaded it
        self._load_by: float | None = None
        self._included: tuple[str, ...] = ()  # further folders of the workspace
        self._named_files: dict[str, Path] = {}
        self._turns = _Turns()
        self._continuation: str | None = None  # the text with which the last turn was told to go on
        self._start_is_heeded = True
        self._untold = ""
        self._resets_at: float | None = None
        self._open_calls: deque[Call] = deque(maxlen=100)
        self._responses: set[str] = set()
        self._asked: dict[str, Call | None] = {}  # by id, as the model made them; None once reported

    # Starting

    def launch(self) -> Launch:
        agent, home = self.setup.agent, self._home
        env = home.build(self.events)
        self.mail_folder().mkdir(exist_ok=True)
        args = list(agent.args)
        if _values([*agent.command, *args], "-e", "--extensions"):  # only those named are loaded
            args += ["--extensions", NAME]
        included = [folder for _, folders in home.setting("context", "includeDirectories") for folder in folders]
        self._included = (*included, *_values([*agent.command, *args], "--include-directories"))
        # No --session-id for a new conversation: Gemini relaunches itself with the same flags, and refuses a used id.
        if conversation := self.setup.conversation:
            self._loading = home.adopt(conversation)
        if home.resumed:
            args = [*_without(args, "-r", "--resume", "--session-id", "--session-file"), "--resume", home.resumed]
        return Launch(argv=[*agent.command, *args], env=env, conversation=home.resumed, resumed=bool(home.resumed))

    def resume_command(self, conversation: str) -> str | None:
        file = self._home.transcript(conversation)
        return shlex.join([*self.setup.agent.command, "--session-file", str(file.resolve())]) if file else None

    def causes(self) -> list[Cause]:
        causes = self._home.causes()
        if {"-s", "--sandbox"} & set(self.setup.agent.args):
            finding = "--sandbox runs all of Gemini CLI in a sandbox, from which hooks may not reach inview."
            causes.append(Cause(finding, "Remove it from the agent's args."))
        return causes

    def mail_folder(self) -> Path:
        """Outside the workspace, Gemini's file tools accept only its own temporary folder."""
        return self._home.temp / "mail"

    def scratch_paths(self) -> list[Path]:
        return [self._home.temp, (self._home.temp / "memory").resolve(), (self._home.own / "GEMINI.md").resolve()]

    def hook_paths(self) -> list[Path]:
        return [*self._home.settings_files, self._home.enablement]

    # Hooks

    def parse(self, payload: Json, label: str) -> Hook:
        hook = super().parse(payload, label)
        if isinstance(hook.result, dict):
            result = hook.result.get("llmContent")
            result = re.sub(r"\nProcess Group PGID: \d+", "", result) if isinstance(result, str) else result
            hook = replace(hook, result=result)
        return hook

    def heard(self, hook: Hook, payload: Json) -> Hook:
        if hook.event is Event.START:
            self._start_is_heeded = hook.new_process
        elif hook.event is Event.PROMPT:
            if hook.conversation and payload.get("transcript_path"):  # SessionStart's is wrong after a resume
                self._named_files[hook.conversation] = Path(payload["transcript_path"])
            self._turns.hook_fired(seconds(payload["timestamp"]))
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
            case "write_file":
                return Access(writes=_spellings(call.input["file_path"]))
            case "replace":
                paths = _spellings(call.input["file_path"])
                found = any(Path(self.setup.agent.cwd, path).exists() for path in paths)
                if call.input["old_string"] and not found and not Path(paths[0]).is_absolute():
                    # Gemini would search the workspace for a file whose path ends like that.
                    raise ValueError(f"there is no {paths[0]} in {self.setup.agent.cwd}; give the full path")
                return Access(writes=paths)
            case "list_directory":
                return Access(reads=_spellings(call.input["dir_path"]))
            case "grep_search" | "search_file_content":
                return self._search(call.input.get("dir_path"), ["."])
            case "glob":
                return self._search(call.input.get("dir_path"), [call.input["pattern"]])
            case "read_many_files":
                return self._search(None, call.input["include"])
        return Access()

    def _search(self, folder: str | None, patterns: list[str]) -> Access:
        folders = _spellings(folder) if folder else (".", *self._included)
        return Access(searches=tuple(str(Path(folder, pattern)) for folder in folders for pattern in patterns))

    def refusal(self, reason: str) -> Json:
        return {"decision": "deny", "reason": reason}

    def tell(self, hook: Hook, text: str, shown: str | None = None) -> Json:
        if hook.event is Event.START and not self._start_is_heeded:
            self._untold = text  # after a resume or /clear Gemini drops this reply, so the text goes with the next
            return {}
        text, self._untold = f"{self._untold}\n\n{text}" if self._untold else text, ""
        if hook.event is Event.TURN_END:
            self._continuation = text
        return super().tell(hook, text, shown)

    def carries(self, text: str) -> bool:
        return "<" not in text and ">" not in text

    # Witnesses

    def look(self, terminal: Terminal) -> ScreenState:
        rows, state = terminal.rows(), _TITLES.get(terminal.title[:1])
        top = max((number for number, row in enumerate(rows) if _PROMPT.match(row)), default=-1)
        # A dialog takes the input box's place, under any title.
        if top < 0 or state == "blocked" or any(row.startswith("╰") for row in rows[top:]):
            frame = "\n".join(rows).rpartition("\n╭")[2]
            if limit := _LIMIT.search(frame):  # nothing is recorded until the owner answers
                self._resets_at = _reset_time(frame)
                error = ApiError(time.time(), limit[1], True, self._resets_at)
                return ScreenState("blocked", dialog="a usage limit dialog", limit=error)
            dialog = next((name for text, name in _DIALOGS.items() if text in frame), None)
            if dialog or state == "blocked":
                return ScreenState("blocked", dialog=dialog or "a dialog")
            return ScreenState("working" if state == "working" else None)
        if self._is_loading():
            return ScreenState()
        above = rows[max(0, top - 10) : top]
        # The owner may have turned the title off.
        busy = state == "working" or any(_BUSY.search(row) for row in above)
        state, glyph, first = "working" if busy else "idle", rows[top][1], rows[top][3:]
        if glyph == "!":
            return ScreenState(state, owner_command=busy)
        if first.startswith(_PLACEHOLDERS) and glyph in ">*":
            return ScreenState(state, box="")
        # An earlier prompt looks just like a draft, but for the cursor, or the rule above when there is no focus.
        column, row = terminal.cursor
        if glyph in ">*" and ((row >= top and column >= 3) or any(row.startswith("───") for row in above[-4:])):
            lines = [first, *takewhile(lambda row: row.startswith("   "), rows[top + 1 :])]
            return ScreenState(state, box=" ".join(line.strip() for line in lines) or " ")
        return ScreenState("working" if busy else None)

    def _is_loading(self) -> bool:
        """The input box shows before a resumed history is loaded, and a prompt sent then goes without it."""
        if self._loading:
            self._load_by = self._load_by or time.monotonic() + _RESUME_WAIT
            loaded = modified([self._loading]).get(self._loading, 0) >= self._home.began  # it writes to the file then
            if loaded or time.monotonic() > self._load_by:
                self._loading = None
        return bool(self._loading)

    def transcripts(self, pid: int) -> Transcripts | None:
        conversation = self._home.current_conversation()
        main = conversation and (self._named_files.get(conversation) or self._home.transcript(conversation))
        if not conversation or not main:
            return None
        return Transcripts(conversation, main, tuple(sorted((main.parent / conversation).glob("*.jsonl"))))

    def read(self, record: Json, main: bool) -> Iterator[Record]:
        if "type" not in record:  # a header, or an edit of the history
            return
        at, kind, text = seconds(record["timestamp"]), record["type"], text_of(record)
        if kind == "gemini":
            yield from self._read_response(record, at, main)
        elif not main:
            return
        elif kind == "user":
            is_prompt = not text.startswith(_OWN_NUDGES) and not any("functionResponse" in p for p in parts(record))
            if turn := self._turns.input_recorded(at, is_prompt):
                yield Prompted(at, turn)
        elif kind == "error" and text.startswith(_API_ERROR):
            self._turns.close(at)
            message = text.removeprefix(_API_ERROR).rpartition("]")[0]
            limit = any(advice in text for advice in _QUOTA_ADVICE)
            yield ApiError(at, message, limit, self._resets_at if limit and (self._resets_at or 0) > at else None)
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
                if not calls and text_of(record):
                    yield TurnEnded(at, "done")
        if main and tokens and calls and all(call["status"] == "scheduled" for call in calls):
            yield Responded(at, self._turns.current)  # it was not the end after all
        for call in calls:
            name, arguments = call["name"], call["args"]
            asked = self._asked.setdefault(call["id"], Call(call_key(name, arguments), name, arguments))
            if asked and call["status"] == "success":
                self._asked[call["id"]] = None
                yield ToolRan(seconds(call["timestamp"]), asked)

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
        del self._unclaimed[: len(fired)]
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
        self._unclaimed = [hook for hook in self._unclaimed if hook >= at]  # the next can be in the same millisecond
        self._answered = True


def _values(argv: Sequence[str], *flags: str) -> list[str]:
    """What follows these flags, split at commas."""
    words = [part for word in argv for part in (word.split("=", 1) if word.startswith("-") else [word])]
    return [value for flag, word in pairwise(words) if flag in flags for value in word.split(",")]


def _without(args: list[str], *flags: str) -> list[str]:
    return [
        word
        for last, word in pairwise(["", *args])
        if word.partition("=")[0] not in flags and (last not in flags or word.startswith("-"))
    ]


def _reset_time(dialog: str) -> float | None:
    """The end of the minute that the dialog names, when the local clock next shows it."""
    if not (named := _RESETS.search(dialog)):
        return None
    now = datetime.now()
    then = now.replace(hour=int(named[1]) % 12 + 12 * (named[3] == "P"), minute=int(named[2]), second=59, microsecond=0)
    has_passed = then < now - timedelta(minutes=5)  # one that passed just now is not tomorrow's
    return (then + timedelta(days=has_passed)).timestamp()


def _spellings(path: str) -> tuple[str, ...]:
    """Gemini drops NULs, a leading `@` and `file://` from a path, and decodes `%2e`. Each reading is judged."""
    clean = path.replace("\0", "")
    forms = (clean, re.sub(r"^@/*|^file://", "", clean))
    return tuple(dict.fromkeys([*forms, *map(unquote, forms), *(unquote(unquote(form)) for form in forms)]))


def _failed(payload: Json) -> bool:
    """AfterAgent fires after an API error too. Only the transcript, written just before, tells for certain."""
    with contextlib.suppress(OSError), Path(payload.get("transcript_path", "")).open("rb") as file:
        file.seek(max(0, file.seek(0, 2) - 65536))
        for record in records(file.read().splitlines()[::-1]):
            if record.get("type") in ("gemini", "error"):
                return record["type"] == "error"
    return payload.get("prompt_response") == "[no response text]"


ENGINE = Gemini
