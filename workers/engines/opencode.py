"""OpenCode. Its events come from a plugin (hookshim/opencode.js), which is named in a variable."""

import contextlib
import json
import os
import re
import shlex
import time
from collections.abc import Iterator
from itertools import pairwise, takewhile
from pathlib import Path
from typing import Any, ClassVar

from msgspec.structs import replace

from ...config.paths import replace_file
from ...hookshim import shim
from ..terminal.emulator import Terminal
from .base import Engine, Json
from .facts import (
    Access,
    ApiError,
    Call,
    Cause,
    Event,
    Hook,
    Launch,
    Record,
    Rehearsal,
    ScreenState,
    Setup,
    Transcripts,
)
from .opencode_history import ABORTED, Events, Log, Session, Store

NAME = "inview"
_INLINE, _EXTRA_FILE = "OPENCODE_CONFIG_CONTENT", "OPENCODE_CONFIG"
_NOT_JSON = f"{_INLINE} is not a plain JSON config, so inview cannot add its plugin to it."
_MOVES_HISTORY = ("XDG_DATA_HOME", "OPENCODE_DB")
_SESSIONS_FOLLOWED = 32
_NOT_ON_RESUME = ("-c", "--continue", "--fork")
_NOT_ON_RESUME_WITH_VALUE = ("-s", "--session", "--prompt")
_PATCHED_FILE = re.compile(r"^\s*\*\*\* (?:Add File|Update File|Delete File|Move to):(.*)", re.MULTILINE)

_SIDEBAR, _SIDEBAR_FROM = 42, 121  # its width, and that of a terminal which shows it
_PLACEHOLDER = re.compile(r'Ask anything… ".*"')
_BUSY = re.compile(r"\besc (again to )?interrupt\b|[⬝■]{8}|\[retrying ")  # A narrow terminal cuts the hint off.
_LONG_WAIT = re.compile(r"(\w.*?) \[retrying in ~?((?:\d+ ?(?:[hm]|days?|weeks?) )+)")
_SECONDS = {"m": 60, "h": 3600, "d": 86400, "w": 7 * 86400}
_DIALOGS = {
    r"┃ +△ (Permission required|Always allow|Reject permission)": "a permission prompt",
    r"┃.* esc dismiss": "a question",
    r"Connect a provider +esc": "a sign-in dialog",
    r"\S {3,}esc(/enter)?( {2}|$)": "a dialog",
}


class OpenCode(Engine):
    product = "OpenCode"
    version_args = ("--version",)
    reads_screen = True
    has_transcript = True
    session_variables = ("OPENCODE", "OPENCODE_PID")
    # An MCP tool is named SERVER_TOOL, with nothing else to mark it.
    mcp_rule = ("tool.execute.before", "tool", r"(?!(apply_patch|plan_enter|plan_exit)$).*_")
    events: ClassVar[dict[str, Event]] = {
        "plugin.init": Event.START,
        "chat.message": Event.PROMPT,
        "tool.execute.before": Event.BEFORE_TOOL,
        "tool.execute.after": Event.AFTER_TOOL,
    }

    def __init__(self, setup: Setup) -> None:
        super().__init__(setup)
        home = Path(setup.env.get("HOME") or Path.home())
        self._data = Path(setup.agent.cwd, setup.env.get("XDG_DATA_HOME") or home / ".local/share", "opencode")
        self._store = Store(self._data, setup.env.get("OPENCODE_DB"))
        self._log: Log | None = None
        self._events = Events()
        self._sessions: dict[str, Session | None] = {}  # those of this run, the latest last; None until found
        self._subagents: set[str] = set()
        self._current: str | None = None
        self._current_since = 0.0
        self._introduced: str | None = None  # the conversation whose model knows who it is
        self._turn: str | None = None  # the message that the model is yet to answer
        self._in_turn = self._failed = False
        self._payload: Json = {}  # of the hook being answered

    # Starting

    def launch(self) -> Launch:
        agent, env, bridge_error = self.setup.agent, dict(self.setup.env), None
        private = self.setup.private.resolve()
        private.mkdir(parents=True, exist_ok=True)
        plugin = private / "plugin.js"  # An upgrade removes the installed one for a moment.
        replace_file(str(plugin), Path(shim.__file__).with_name("opencode.js").read_bytes())
        try:
            env[_INLINE] = json.dumps(self._config(plugin))
        except ValueError:
            bridge_error = _NOT_JSON
        # OpenCode logs this path as it is given, and nothing else in its log tells one process from another.
        extra = os.path.realpath(Path(agent.cwd, env[_EXTRA_FILE]).parent) if env.get(_EXTRA_FILE) else private
        name = os.path.basename(env.get(_EXTRA_FILE) or "none.json")
        env[_EXTRA_FILE] = os.path.join(private, os.path.relpath(extra, private), name)
        self._log = Log(self._data / "log/opencode.log", env[_EXTRA_FILE])
        args = list(agent.args)
        if self.setup.conversation and self._exists(self.setup.conversation):
            self._current = self.setup.conversation
            self._follow(self._current)
            args = [*_for_resuming(args), "--session", self._current]
        return Launch(
            argv=[*agent.command, *args],
            env=env,
            conversation=self._current,
            resumed=bool(self._current),
            bridge_error=bridge_error,
        )

    def _config(self, plugin: Path) -> Json:
        """OpenCode merges this over the owner's files, and adds up their lists of plugins."""
        try:
            config = json.loads(self.setup.env.get(_INLINE) or "{}")
            config["plugin"] = [*config.get("plugin", []), [plugin.as_uri(), {"hook": self.setup.hook}]]
            if self.setup.tools:
                server = {"type": "local", "command": self.setup.tools, "timeout": 60_000}
                config["mcp"] = config.get("mcp", {}) | {NAME: server}
                rules = config.get("permission", {})
                config["permission"] = ({"*": rules} if isinstance(rules, str) else rules) | {f"{NAME}_*": "allow"}
        except (AttributeError, TypeError) as error:
            raise ValueError(_NOT_JSON) from error
        return config

    def _exists(self, conversation: str) -> bool:
        try:
            return bool(self._store.find(conversation))
        except BlockingIOError:  # Let OpenCode say, rather than leave the conversation behind.
            return True

    def resume_command(self, conversation: str) -> str | None:
        moved = [f"{name}={value}" for name, value in self.setup.agent.env.items() if name in _MOVES_HISTORY]
        return shlex.join([*["env"] * bool(moved), *moved, *self.setup.agent.command, "--session", conversation])

    def causes(self) -> list[Cause]:
        agent, causes = self.setup.agent, []
        if {"--pure", "--pure=true"} & {*agent.command, *agent.args}:
            causes.append(Cause("--pure starts OpenCode without plugins.", "Remove it from the agent's args."))
        if self.setup.env.get("OPENCODE_PURE", "").lower() in ("1", "true", "yes", "on", "y"):
            causes.append(Cause("OPENCODE_PURE starts OpenCode without plugins.", 'Set it to "0" in the agent\'s env.'))
        try:
            self._config(Path("/"))
        except ValueError:
            causes.append(Cause(_NOT_JSON, "Remove its comments and trailing commas, or move it to a file."))
        return causes

    def scratch_paths(self) -> list[Path]:
        return [self._data / "plans"]

    # Hooks

    def parse(self, payload: Json, label: str) -> Hook:
        name, output = payload["hook_event_name"], payload.get("output", {})
        call = None
        if "callID" in payload:
            call = Call(payload["callID"], payload["tool"], payload.get("args", output.get("args")))
        compacting = name == "chat.params" and payload["agent"] == "compaction"
        return Hook(
            event=Event.COMPACTING if compacting else self.events.get(name, Event.OTHER),
            name=name,
            # Before there is a session, a nested OpenCode can be told from ours only by its process.
            conversation=f"process {payload['pid']}" if name == "plugin.init" else payload.get("sessionID"),
            turn=output.get("message", {}).get("id"),
            cwd=payload["cwd"],
            prompt="\n".join(part["text"] for part in output.get("parts", ()) if part["type"] == "text"),
            call=call,
            result=output.get("output", output.get("content")),
            new_process=name == "plugin.init",
        )

    def heard(self, hook: Hook, payload: Json) -> Hook:
        self._payload, session = payload, hook.conversation
        if hook.name == "plugin.init" or not session:
            return replace(hook, conversation=None)
        if hook.name == "session.created" and payload["info"].get("parentID"):
            self._subagents.add(session)
        self._follow(session)
        if hook.name == "chat.begin" or not self._current:
            self._open(session, time.time())
        if session != self._current:  # a subagent, or a conversation that the owner has left running
            return replace(hook, event=hook.event if hook.call else Event.OTHER, subagent=True)
        return replace(hook, event=self._meaning(hook, payload))

    def _meaning(self, hook: Hook, payload: Json) -> Event:
        match hook.name:
            case "chat.begin" if not self._in_turn and self._introduced != hook.conversation:
                self._introduced = hook.conversation
                return Event.START
            case "chat.message":
                goes_on, self._in_turn, self._turn = self._in_turn, True, hook.turn
                return Event.OTHER if goes_on else Event.PROMPT
            case "chat.params" if hook.event is Event.COMPACTING:
                self._introduced = None
            case "chat.params" if payload["agent"] != "title":
                self._in_turn, self._failed, self._turn = True, False, hook.turn
            case "session.error":
                self._failed = payload.get("error", {}).get("name") != ABORTED
            case "session.idle" if self._in_turn:  # It also follows a `!` command, and comes twice after an error.
                answer, failed, self._in_turn, self._failed = payload.get("answer", {}), self._failed, False, False
                if answer.get("parentID") == self._turn and _is_final(answer):
                    return Event.TURN_END
                return Event.TURN_FAILED if failed else Event.INTERRUPTED
        return hook.event

    def access(self, call: Call) -> Access:
        match call.name:
            case "read" | "lsp":
                return Access(reads=_spellings(call.input["filePath"]))
            case "write" | "edit":
                return Access(writes=_spellings(call.input["filePath"]))
            case "apply_patch":
                paths = [path.strip().strip("\ufeff") for path in _PATCHED_FILE.findall(call.input["patchText"])]
                return Access(writes=_spellings(*paths))
            case "glob":  # The pattern only filters what is under the path.
                return Access(searches=_spellings(call.input.get("path") or "."))
            case "grep":  # Given anything but a folder, it searches the folder that this is in.
                named = os.path.join(self._payload.get("cwd") or self.setup.agent.cwd, call.input.get("path") or ".")
                paths = map(os.path.realpath, _spellings(named))
                return Access(searches=tuple(path if os.path.isdir(path) else os.path.dirname(path) for path in paths))
        return Access()

    def refusal(self, reason: str) -> Json:
        return {"refuse": reason}

    def block_prompt(self, reason: str) -> Json:
        self._in_turn, self._introduced = False, None  # The message is dropped, with all that was added to it.
        return self.refusal(reason)

    def tell(self, hook: Hook, text: str, shown: str | None = None) -> Json:
        output = self._payload.get("output", {})
        # An ignored part is for the screen alone, and a synthetic one for the model alone.
        parts: list[Json] = [{"type": "text", "text": shown, "ignored": True}] if shown else []
        parts.append({"type": "text", "text": text, "synthetic": True})
        if hook.event is Event.TURN_END:
            self._in_turn, answer = True, self._payload["answer"]
            body = {"parts": parts, "model": {key: answer[key] for key in ("providerID", "modelID")}}
            body |= {key: answer[key] for key in ("agent", "variant") if answer.get(key)}
            return {"prompt": {"path": {"id": hook.conversation}, "body": body}}
        if hook.call:
            more = {"content": [{"type": "text", "text": text}]} if "content" in output else {"output": f"\n\n{text}"}
            return {"append": more}
        if "parts" not in output:
            return {}
        last = max((part["id"] for part in output["parts"]), default=f"prt_{hook.turn}")  # They are ordered by id.
        place = {"sessionID": hook.conversation, "messageID": hook.turn}
        return {"append": {"parts": [part | place | {"id": f"{last}{number}"} for number, part in enumerate(parts)]}}

    # Witnesses

    def look(self, terminal: Terminal) -> ScreenState:
        rows = terminal.rows()
        footer = " ".join(list(takewhile(lambda row: "┃" not in row, reversed(rows[-5:])))[::-1])
        busy = bool(_BUSY.search(footer))
        if busy and (wait := _LONG_WAIT.search(footer)):  # It sits out a `retry-after` of any length.
            seconds = sum(int(count) * _SECONDS[unit] for count, unit in re.findall(r"(\d+) ?([mhdw])", wait[2]))
            limit = ApiError(time.time(), wait[1], True, time.time() + seconds + 60)
            return ScreenState("blocked", dialog="a wait for a usage limit", limit=limit)
        if busy:
            return ScreenState("working", owner_command=self._events.owner_command)
        if look := _at_input_box(terminal, rows):
            return look
        screen = "\n".join(rows)
        dialog = next((name for pattern, name in _DIALOGS.items() if re.search(pattern, screen, re.MULTILINE)), None)
        return ScreenState("blocked", dialog=dialog) if dialog else ScreenState()

    def transcripts(self, pid: int) -> Transcripts | None:
        for at, session in self._log.opened() if self._log else ():
            self._follow(session)
            if self._sessions[session]:
                self._open(session, at)
        if not self._current or not (main := self._find(self._current)):
            return None
        others = (self._find(session) for session in sorted(self._sessions) if session != self._current)
        return Transcripts(self._current, main, tuple(filter(None, others)))

    def _follow(self, session: str) -> None:
        self._sessions[session] = self._sessions.pop(session, None)
        self._find(session)
        for old in list(self._sessions)[:-_SESSIONS_FOLLOWED]:
            if old != self._current:
                del self._sessions[old]

    def _find(self, session: str) -> Session | None:
        with contextlib.suppress(BlockingIOError):
            self._sessions[session] = self._sessions.get(session) or self._store.find(session)
        return self._sessions.get(session)

    def _open(self, session: str, at: float) -> None:
        """Make it the current conversation. The log is written late, so it may name one that has been left since."""
        found = self._sessions.get(session)
        if session in self._subagents or (found and found.is_subagent) or at < self._current_since:
            return
        self._in_turn &= session == self._current
        self._current, self._current_since = session, at

    def read(self, record: Json, main: bool) -> Iterator[Record]:
        return self._events.read(record, main)

    # Running against the mock model

    def rehearse(self, home: Path, model_url: str) -> Rehearsal:
        options = {"baseURL": f"{model_url}/v1", "apiKey": "made-up"}
        config = {
            "model": "mock/mock",
            "enabled_providers": ["mock"],
            "provider": {"mock": {"npm": "@ai-sdk/openai-compatible", "options": options, "models": {"mock": {}}}},
            "permission": {"bash": "ask"},
        }
        (folder := home / ".config/opencode").mkdir(parents=True, exist_ok=True)
        (folder / "opencode.json").write_text(json.dumps(config))
        folders = {"XDG_CONFIG_HOME": str(home / ".config"), "XDG_DATA_HOME": str(home / ".local/share")}
        off = {f"OPENCODE_DISABLE_{what}": "1" for what in ("AUTOUPDATE", "MODELS_FETCH", "DEFAULT_PLUGINS")}
        # No plugin loads until OpenCode has tried to install its plugin library.
        return Rehearsal(folders | off | {"npm_config_offline": "true"})

    def write_call(self, path: Path, text: str) -> tuple[str, Any]:
        return "write", {"filePath": str(path), "content": text}


def _for_resuming(args: list[str]) -> list[str]:
    return [
        word
        for last, word in pairwise(["", *args])
        if word.partition("=")[0] not in _NOT_ON_RESUME + _NOT_ON_RESUME_WITH_VALUE
        and last not in _NOT_ON_RESUME_WITH_VALUE
    ]


def _is_final(answer: Json) -> bool:
    return answer.get("finish") not in (None, "tool-calls") and not answer.get("error") and not answer.get("summary")


def _spellings(*paths: str) -> tuple[str, ...]:
    """OpenCode drops `link/..` from some paths and follows it in others. Each reading is judged."""
    return tuple(dict.fromkeys(form for path in paths for form in (path, os.path.normpath(path))))


def _at_input_box(terminal: Terminal, rows: list[str]) -> ScreenState | None:
    """The box stays on screen under a dialog, so it counts only while it has the cursor."""
    column, row = terminal.cursor
    left = rows[row].find("┃")
    if not terminal.cursor_visible or left < 0:
        return None
    sides = rows[row::-1], rows[row + 1 :]
    above, below = (list(takewhile(lambda text: text.startswith("┃", left), side)) for side in sides)
    underline = re.search("▀+", "".join(rows[row + 1 + len(below) :][:1]))  # A transparent theme has none.
    width = terminal.size[0]
    right = underline.end() if underline else width - _SIDEBAR * (width >= _SIDEBAR_FROM)
    *lines, mode = (text[left + 3 : right].rstrip() for text in (*above[::-1], *below))
    if mode == "Shell":
        return ScreenState("idle")
    if len(below) < 2 or " · " not in mode:  # agent · model
        return None
    text = " ".join(filter(None, lines))
    at_start = column == left + 3 and len(lines) == 3
    return ScreenState("idle", "" if at_start and (not text or _PLACEHOLDER.fullmatch(text)) else text or " ")


ENGINE = OpenCode
