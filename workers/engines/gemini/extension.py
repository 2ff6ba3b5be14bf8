"""Writes the extension that carries inview's hooks."""

import json

from ..common.settings import QUIET_BASH, hook_command
from ..facts import Event, Json, Setup
from .paths import GeminiPaths
from .settings import NAME

EVENTS = {
    "SessionStart": Event.START,
    "BeforeAgent": Event.PROMPT,
    "BeforeTool": Event.BEFORE_TOOL,
    "AfterTool": Event.AFTER_TOOL,
    "Notification": Event.DIALOG,
    "PreCompress": Event.COMPACTING,
    "AfterAgent": Event.TURN_END,
}
# A hook that times out lets its tool run, and the clock runs on through a pause. The shim gives up by itself.
_HOOK_TIMEOUT_MS = 24 * 3600 * 1000


def write_extension(setup: Setup, paths: GeminiPaths) -> None:
    command = hook_command(setup.hook)
    hooks = [{"type": "command", "name": NAME, "command": command, "env": QUIET_BASH, "timeout": _HOOK_TIMEOUT_MS}]
    groups: Json = {event: [{"hooks": hooks}] for event in EVENTS}
    groups["PreCompress"] = [{"matcher": "manual", "hooks": hooks}]  # "auto" fires before every model call.
    extension = paths.agent_config / "extensions" / NAME
    (extension / "hooks").mkdir(parents=True, exist_ok=True)
    (extension / "hooks" / "hooks.json").write_text(json.dumps({"hooks": groups}))
    (extension / "gemini-extension.json").write_text(json.dumps({"name": NAME, "version": "1.0.0"}))
