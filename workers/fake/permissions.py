"""One of the fake engine's permission requests. As in Claude Code, a key at its dialog leaves its hook running."""

import json
import subprocess
from typing import Any


class Permission:
    def __init__(self, call: dict[str, Any], hides_dialog: bool, is_deaf: bool) -> None:
        self.call, self._hides_dialog, self._is_deaf = call, hides_dialog, is_deaf
        self.command: str = call["tool_input"]["command"]
        self.is_settled = False
        self.refusal: str | None = None
        self._hook: subprocess.Popen[bytes] | None = None

    @property
    def is_shown(self) -> bool:
        return not (self.is_settled or (self._hides_dialog and self._hook))

    def start_hook(self, command: str | None, payload: dict[str, Any]) -> None:
        if not command:
            return
        asked = {name: self.call[name] for name in ("tool_name", "tool_input")}  # No real engine gives the call's id.
        event = payload | asked | {"waits_for_answer": True, "shows_dialog": not self._hides_dialog}
        self._hook = subprocess.Popen(command, shell=True, stdin=subprocess.PIPE, stdout=subprocess.PIPE)
        assert self._hook.stdin
        with self._hook.stdin as pipe:
            pipe.write(json.dumps(event).encode())

    def read_reply(self) -> None:
        if not (self._hook and self._hook.stdout and self._hook.poll() is not None):
            return
        with self._hook.stdout as pipe:
            reply, self._hook = json.loads(pipe.read() or "{}"), None
        decision = reply.get("hookSpecificOutput", {}).get("decision")
        if decision and not (self._is_deaf or self.is_settled):
            self.is_settled = True
            self.refusal = None if decision["behavior"] == "allow" else decision["message"]

    def press(self, key: str) -> None:
        if key in "\rn":
            self.is_settled, self.refusal = True, "Refused at the terminal." if key == "n" else None
