"""For tests of the Codex package with no real engine."""

import json
import tomllib

import support
from inview.workers.engines.facts import Limits
from inview.workers.terminal.emulator import Terminal

RECORDINGS = support.RECORDINGS / "codex"
SCREENS = json.loads((RECORDINGS / "screens.json").read_text())
LIMITS = Limits(no_read=("/team/jim",), no_write=("/team/jim", "/team/pam"), write=("/team/docs", "/team/.git"))
NETWORK = {"sandbox_workspace_write": {"network_access": True, "writable_roots": ["/cache"]}}


# Answers what `launch` asks of Codex, from the flags it is given.
STAND_IN = """
import json, os, subprocess, sys, tomllib
if os.environ.get("HANGS_IN") in sys.argv:  # as under npm's launcher, whose child is the real program
    subprocess.run(["/bin/sh", "-c", "echo $$ > child; exec sleep 600"])
if "sandbox" in sys.argv:
    sys.exit(os.environ.get("SANDBOX_ERROR"))
if "SERVER_ERROR" in os.environ:
    sys.exit(os.environ["SERVER_ERROR"])
settings = [tomllib.loads(word) for word in sys.argv if word.startswith("hooks.")]
hooks = [
    {"key": f"{event}:{at}", "eventName": event[0].lower() + event[1:], "currentHash": "sha256:1", **group["hooks"][0]}
    for setting in settings for event, groups in setting["hooks"].items() for at, group in enumerate(groups)
]
hooks = [hook for hook in hooks if not hook["key"].startswith(os.environ.get("UNKNOWN_EVENT", ":"))]
hooks += json.loads(os.environ.get("HOOKS", "[]"))
config = json.loads(os.environ.get("SETTINGS", "{}"))
if "--disable=codex_hooks" in sys.argv:
    config["features"] = {"codex_hooks": False}
layers = [*json.loads(os.environ.get("LAYERS", "[]")), {"name": {"type": "user"}, "config": config}]
are_off = config.get("features", {}).get("hooks") is False and "--enable" not in sys.argv
results = {
    "hooks/list": {"data": [{"hooks": [] if are_off or "MANAGED_ONLY" in os.environ else hooks}]},
    "config/read": {"config": config, "layers": layers},
}
for request in map(json.loads, sys.stdin):
    if "REPLY_ERROR" in os.environ:
        print(json.dumps({"id": request.get("id"), "error": {"message": os.environ["REPLY_ERROR"]}}), flush=True)
    elif "id" in request:
        print(json.dumps({"id": request["id"], "result": results.get(request["method"], {})}), flush=True)
"""


def hear(engine, payload):
    return engine.on_hook(*engine.parse(json.dumps(payload).encode(), ""))


def read(engine, line, main):
    return engine.read_line(json.dumps(line).encode(), main)


def overrides(launch):
    """Each `-c` as Codex takes it: the last for a key wins."""
    pairs = [value.split("=", 1) for flag, value in zip(launch.argv, launch.argv[1:], strict=False) if flag == "-c"]
    return {key: tomllib.loads(f"value={value}")["value"] for key, value in pairs}


def event(**payload):
    return {"timestamp": "2027-01-02T08:00:00Z", "type": "event_msg", "payload": payload}


def drawn(screen):
    terminal = Terminal(lambda reply: None)
    column, cursor_row = screen["cursor"]
    for report in screen["status"]:
        terminal.feed(f"\x1b]7501;{':'.join(map('='.join, report.items()))}\x1b\\".encode())
    for row, text in screen["rows"].items():
        style = 2 if screen["faint"] and int(row) == cursor_row else 0
        terminal.feed(f"\x1b[{int(row) + 1};1H\x1b[{style}m{text}\x1b[0m".encode())
    terminal.feed(f"\x1b[{cursor_row + 1};{column + 1}H".encode())
    return terminal


def rollout_of(home, conversation, *turns):
    """A conversation's file, with each turn's settings."""
    (day := home / ".codex/sessions/2027/01/02").mkdir(parents=True, exist_ok=True)
    lines = [{"timestamp": "2027-01-02T08:00:00Z", "type": "turn_context", "payload": turn} for turn in turns]
    (day / f"rollout-2027-01-02T08-00-00-{conversation}.jsonl").write_text("".join(json.dumps(x) + "\n" for x in lines))
