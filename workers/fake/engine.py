"""The fake engine's behaviour."""

import json
import os
import select
import shlex
import subprocess
import sys
import time
import uuid
from collections import deque
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from .permissions import Permission
from .screen import Screen

SPIN = 0.1
Json = dict[str, Any]


@dataclass
class Quirks:
    chatter: float = 0  # 1: keep writing to the terminal, and claim to be working
    think: float = 0  # seconds that the model takes over each response
    fail: float = 0  # this many turns end in an API error
    limit: float = 0  # the next turn hits a usage limit that resets after this many seconds
    swallow: float = 0  # this many Enters are ignored
    dialog_on_typing: float = 0  # 1: a dialog opens as soon as something has been typed
    garble: float = 0  # 1: write the transcript in a format that nobody knows
    own_stop_hook: float = 0  # this many turns are continued by a Stop hook of the owner's
    deaf: float = 0  # 1: call the hooks, and ignore their replies
    hides_dialog: float = 0  # 1: show a permission prompt only once its hook has replied
    own_permission_hook: float = 0  # this many requests are allowed at once by a hook of the owner's
    one_session: float = 0  # 1: run tools in the engine's own process session
    unpriced: float = 0  # 1: use a model that has no known price


class Interrupted(Exception):
    pass


class FakeEngine:
    def __init__(self, home: Path | None, session: str | None, desk: Path | None, plain: bool) -> None:
        self._home, self._desk = home, desk
        self._screen = Screen(plain)
        self._quirks = Quirks()
        self._dead_hooks: set[str] = set()
        self._renamed_records: set[str] = set()
        self._turns: deque[tuple[str, list[str]]] = deque()
        self._turn: str | None = None
        self._answers: deque[str] = deque()
        self._plan: list[str] = []
        self._said: str | None = None
        self._escaped = self._dialog = False
        self._permissions: list[Permission] = []
        self.checks_in_at_prompt = False
        self._begin_session(session or str(uuid.uuid4()))
        self._orders, self._unread = [], b""
        if desk:
            desk.mkdir(parents=True, exist_ok=True)
            if not (desk / "orders").exists():
                os.mkfifo(desk / "orders")
            self._orders = [os.open(desk / "orders", os.O_RDWR)]

    def run(self, orders: list[str]) -> None:
        self._screen.say("fake engine")
        for order in orders:
            self.obey(order)
        if not self.checks_in_at_prompt:
            self._hook("SessionStart", source="startup")
        self._journal("start", pid=os.getpid(), session=self._session, hook=os.environ.get("INVIEW_HOOK"))
        self._show()
        while True:
            while self._turns and not self._dialog:
                self._take_turn(*self._turns.popleft())
            self._listen(SPIN if self._quirks.chatter else None)

    def obey(self, order: str) -> None:
        match shlex.split(order):
            case ["hooks", "off", *events]:
                self._dead_hooks = set(events or ["*"])
            case ["hooks", "on"]:
                self._dead_hooks = set()
            case ["hook", event]:
                self._hook(event)
            case ["set", name, number] if hasattr(self._quirks, name):
                setattr(self._quirks, name, float(number))
            case ["dialog"]:
                self._dialog = True
                self._hook("PermissionRequest")
            case ["dialog", text]:
                self._dialog, self._screen.question = True, text
            case ["dismiss"]:
                self._dialog = False
            case ["esc"]:
                self._escaped = True
            case ["say", text]:
                self._screen.say(text)
            case ["plan", *steps]:
                self._plan = steps
            case ["answers", *texts]:
                self._answers.extend(texts)
            case ["flood", megabytes]:
                for _ in range(int(float(megabytes) * 16)):
                    self._screen.write(("x" * 62 + "\r\n") * 1024)
            case ["daemon"]:
                sleeper = [sys.executable, "-I", "-S", "-c", "import time; time.sleep(600)"]
                self._journal("daemon", pid=subprocess.Popen(sleeper, env={}, start_new_session=True).pid)
            case ["nested", *resumes]:
                nested = [sys.executable, "-P", "-m", str(__package__), "--once"]
                nested += ["--session", self._session] if resumes else []
                subprocess.run(
                    nested, stdin=subprocess.PIPE, stdout=subprocess.DEVNULL, start_new_session=True, check=True
                )
            case ["rename", *kinds]:
                self._renamed_records = set(kinds)
            case ["clear"]:
                self._begin_session(str(uuid.uuid4()))
                self._hook("SessionStart", source="clear")
            case ["enter", folder]:
                os.chdir(folder)
                self._begin_session(self._session)
            case ["exit", code]:
                raise SystemExit(int(code))
            case ["turn", *steps]:
                self._turns.append(("Do some work.", steps))
            case _:
                self._screen.say(f"unknown order: {order}")
        self._journal("order", order=order)

    def run_once(self) -> None:
        """Like `claude -p`: one turn, with no terminal."""
        self._hook("SessionStart", source="startup")
        self._take_turn("Do one thing.", [])

    # The terminal

    def _show(self) -> None:
        if prompt := self._prompt():
            self._screen.question = ascii(prompt.command[:60])
        is_working = self._turn or self._quirks.chatter
        self._screen.show("blocked" if self._dialog or prompt else "working" if is_working else "idle")

    def _prompt(self) -> Permission | None:
        return next((one for one in self._permissions if one.is_shown), None)

    def _listen(self, timeout: float | None) -> None:
        ready = select.select([0, *self._orders], [], [], timeout)[0]
        for permission in self._permissions:
            permission.read_reply()
        if 0 in ready:
            self._press(self._screen.keys())
        if self._orders and self._orders[0] in ready:
            *orders, self._unread = (self._unread + os.read(self._orders[0], 65536)).split(b"\n")
            for order in orders:
                self.obey(order.decode())
        self._show()

    def _press(self, keys: str) -> None:
        screen = self._screen
        for key in keys:
            if self._dialog:
                self._journal("dialog_key", key=key)
                self._dialog = key != "\r"
            elif key == "\x1b":
                self._escaped = True
            elif prompt := self._prompt():
                self._journal("dialog_key", key=key)
                prompt.press(key)
            elif key == "\x15":
                screen.draft = ""
            elif key == "\x7f":
                screen.draft = screen.draft[:-1]
            elif key != "\r":
                screen.draft += key
            elif self._quirks.swallow:
                self._quirks.swallow -= 1
            elif screen.draft == "/exit":
                raise SystemExit(0)
            elif screen.draft:
                self._turns.append((screen.draft, self._plan))
                screen.draft, self._plan = "", []
        if self._quirks.dialog_on_typing and screen.draft:
            self._quirks.dialog_on_typing, self._dialog = 0, True

    def _wait(self, seconds: float) -> None:
        deadline = time.monotonic() + seconds
        while not self._escaped and ((left := deadline - time.monotonic()) > 0 or self._dialog):
            self._listen(min(left, SPIN) if left > 0 else SPIN)
        if self._escaped:
            raise Interrupted

    # A turn

    def _take_turn(self, prompt: str, steps: list[str]) -> None:
        self._turn, self._escaped = str(uuid.uuid4()), False
        self._show()
        self._screen.say(f"> {prompt}")
        if self.checks_in_at_prompt:
            self.checks_in_at_prompt = False
            self._hook("SessionStart", source="startup")
        reply = self._hook("UserPromptSubmit", prompt=prompt)
        self._journal("prompt", text=prompt)
        try:
            outcome = (
                "interrupted" if reply.get("decision") == "block" else self._converse(prompt, _context(reply), steps)
            )
        except Interrupted:
            outcome = "interrupted"
        self._record("end", outcome=outcome, message=self._said)
        self._journal("end", outcome=outcome)
        self._turn = None
        self._show()

    def _converse(self, prompt: str, mail: str | None, steps: list[str]) -> str:
        self._record("prompt", turn=self._turn, text=prompt)
        while self._respond(mail):
            for step in steps:
                self._step(*step.partition(":")[::2])
            self._said = self._answers.popleft() if self._answers else "Done."
            self._record("answer", text=self._said)
            mail, steps = self._hook("Stop", last_assistant_message=self._said).get("reason"), []
            if self._quirks.own_stop_hook:
                self._quirks.own_stop_hook -= 1
            elif mail is None:
                return "done"
        self._hook("StopFailure")
        return "failed"

    def _respond(self, mail: str | None = None) -> bool:
        quirks = self._quirks
        if mail:
            self._record("context", text=mail)
        self._wait(quirks.think)
        if quirks.fail or quirks.limit:
            self._record("error", message="The model is away.", resets_at=quirks.limit and time.time() + quirks.limit)
            quirks.fail, quirks.limit = max(quirks.fail - 1, 0), 0
            return False
        if mail:
            self._journal("mail", text=mail)
        model = "fake-1" if quirks.unpriced else "claude-sonnet-4-5"
        self._record("response", turn=self._turn, id=str(uuid.uuid4()), model=model, input=900, output=100)
        return True

    def _step(self, kind: str, value: str) -> None:
        if kind == "sleep":
            self._wait(float(value))
        elif kind == "work":
            for number in range(int(value)):
                self._tool("Bash", {"command": f"sleep 1 # {number}"})
        elif kind == "ask":
            self._ask(json.loads(value) if value.startswith("[") else [value])
        elif kind == "run":
            self._tool("Bash", {"command": value})
        else:
            self._tool(kind, json.loads(value))

    def _tool(self, name: str, arguments: Json) -> None:
        call = _call(name, arguments)
        self._finish_tool(call, self._refusal_of(call))

    def _refusal_of(self, call: Json) -> str | None:
        decision = self._hook("PreToolUse", **call).get("hookSpecificOutput", {})
        return decision["permissionDecisionReason"] if decision.get("permissionDecision") == "deny" else None

    def _ask(self, commands: list[str]) -> None:
        quirks = self._quirks
        try:
            for call in [_call("Bash", {"command": command}) for command in commands]:
                if refusal := self._refusal_of(call):
                    self._finish_tool(call, refusal)
                    continue
                asking = Permission(call, hides_dialog=bool(quirks.hides_dialog), is_deaf=bool(quirks.deaf))
                asking.start_hook(self._hook_command("PermissionRequest"), self._payload("PermissionRequest"))
                self._permissions.append(asking)
                if quirks.own_permission_hook:
                    quirks.own_permission_hook -= 1
                    self._wait(0.1)
                    asking.press("\r")
            while self._permissions:
                self._wait(0.02)
                if settled := next((one for one in self._permissions if one.is_settled), None):
                    self._permissions.remove(settled)
                    self._finish_tool(settled.call, settled.refusal)
        finally:
            self._permissions.clear()

    def _finish_tool(self, call: Json, refusal: str | None) -> None:
        name, arguments = call["tool_name"], call["tool_input"]
        if refusal is not None:
            self._record("refused", name=name, input=arguments, reason=refusal)
            self._journal("refused", name=name, reason=refusal)
        else:
            began, code = time.time(), 0
            if name == "Write":
                Path(arguments["file_path"]).write_text(arguments.get("content", ""))
            elif name == "Bash":
                process = subprocess.Popen(
                    arguments["command"],
                    shell=True,
                    stdin=subprocess.DEVNULL,
                    start_new_session=not self._quirks.one_session,
                )
                while (code := process.poll()) is None:
                    self._wait(0.02)
            self._record("tool", id=call["tool_use_id"], name=name, input=arguments, began=began, exit_code=code)
            self._journal("tool", name=name, input=arguments)
            context = _context(self._hook("PostToolUse", tool_response="ok", **call))
            if context and "[inview mail " in context:
                self._respond(context)
                return
        self._respond()

    # What it leaves behind

    def _begin_session(self, session: str) -> None:
        self._session = session
        if self._home:
            (self._home / f"{os.getpid()}.session").write_text(f"{session}\n{os.getcwd()}")

    def _hook_command(self, event: str) -> str | None:
        return None if self._dead_hooks & {"*", event} else os.environ.get("INVIEW_HOOK")

    def _payload(self, event: str) -> Json:
        return {"hook_event_name": event, "session_id": self._session, "prompt_id": self._turn, "cwd": os.getcwd()}

    def _hook(self, event: str, **fields: Any) -> Json:
        if not (command := self._hook_command(event)):
            return {}
        sent = json.dumps(self._payload(event) | fields).encode()
        reply = json.loads(
            subprocess.run(command, shell=True, input=sent, capture_output=True, check=False).stdout or "{}"
        )
        if self._quirks.deaf:
            return {}
        if "systemMessage" in reply:
            self._screen.say(reply["systemMessage"])
        if event != "UserPromptSubmit" and (text := _context(reply)):
            self._journal("context", text=text)
        return reply

    def _record(self, kind: str, **fields: Any) -> None:
        if self._home:
            record = {"v2": kind} if self._quirks.garble else {"type": kind, **fields}
            if kind in self._renamed_records:
                record["type"] = f"{kind}_v2"
            _append(self._home / f"{self._session}.jsonl", record)

    def _journal(self, what: str, **fields: Any) -> None:
        if self._desk:
            _append(self._desk / "journal.jsonl", {"what": what, **fields})


def _call(name: str, arguments: Json) -> Json:
    return {"tool_name": name, "tool_input": arguments, "tool_use_id": str(uuid.uuid4())}


def _context(reply: Json) -> str | None:
    return reply.get("hookSpecificOutput", {}).get("additionalContext")


def _append(path: Path, entry: Json) -> None:
    with path.open("ab", buffering=0) as file:
        file.write(json.dumps(entry | {"at": time.time()}).encode() + b"\n")
