"""Codex: hooks through `-c` flags, with the rollout file and OSC 7501 as witnesses."""

import json
import shlex
import subprocess
from pathlib import Path
from typing import Any

from .base import Engine, Json
from .facts import Launch, Rehearsal

_EVENTS = (
    "SessionStart",
    "UserPromptSubmit",
    "PreToolUse",
    "PermissionRequest",
    "PostToolUse",
    "PreCompact",
    "Stop",
    "Interrupt",
)


class Codex(Engine):
    product = "Codex"
    version_args = ("--version",)

    def launch(self) -> Launch:
        agent = self.setup.agent
        command = shlex.join(self.setup.hook)
        flags = ["--enable", "hooks"]
        for event in _EVENTS:
            flags += _override(f"hooks.{event}", [{"hooks": [{"type": "command", "command": command, "timeout": 10}]}])
        hello = {"id": 0, "method": "initialize", "params": {"clientInfo": {"name": "inview", "version": "1"}}}
        ask = {"id": 1, "method": "hooks/list", "params": {"cwds": [agent.cwd]}}
        with subprocess.Popen(
            [*agent.command, *flags, "app-server"], stdin=-1, stdout=-1, stderr=-3, env=self.setup.env, text=True
        ) as server:
            assert server.stdin and server.stdout
            print(
                json.dumps(hello), '{"method": "initialized"}', json.dumps(ask), sep="\n", file=server.stdin, flush=True
            )
            listed = next(reply for reply in map(json.loads, server.stdout) if reply.get("id") == 1)
            server.stdin.close()
        ours = [hook for hook in listed["result"]["data"][0]["hooks"] if hook.get("command") == command]
        flags += _override(
            "hooks.state", {hook["key"]: {"trusted_hash": hook["currentHash"], "enabled": True} for hook in ours}
        )
        resume = ["resume", self.setup.conversation] if self.setup.conversation else []
        return Launch(argv=[*agent.command, *agent.args, "--no-daemon", *flags, *resume], env=self.setup.env)

    def rehearse(self, home: Path, model_url: str) -> Rehearsal:
        settings = {
            "model_provider": "mock",
            "model_providers": {"mock": {"name": "mock", "base_url": f"{model_url}/v1", "env_key": "MOCK_KEY"}},
            "projects": {self.setup.agent.cwd: {"trust_level": "trusted"}},
            "check_for_update_on_startup": False,
        }
        (home / ".codex").mkdir()
        (home / "tmp").mkdir()
        (home / ".codex/config.toml").write_text("".join(f"{k} = {_toml(v)}\n" for k, v in settings.items()))
        return Rehearsal({"CODEX_HOME": str(home / ".codex"), "MOCK_KEY": "made-up", "TMPDIR": str(home / "tmp")})


def _override(key: str, value: Any) -> list[str]:
    return ["-c", f"{key}={_toml(value)}"]


def _toml(value: Json | Any) -> str:
    if isinstance(value, dict):
        return "{" + ",".join(f"{_toml(key)}={_toml(item)}" for key, item in value.items()) + "}"
    if isinstance(value, list | tuple):
        return "[" + ",".join(map(_toml, value)) + "]"
    return json.dumps(value, ensure_ascii=False)


ENGINE = Codex
