import json
import re
import shlex
import uuid
from pathlib import Path
from typing import ClassVar

from inview.workers.mock.script import Answer, use

from ..crew import until
from . import Driver, Habits
from .claude import edit_json

# The engine unpacks 235 MB of itself into each new home, unless it is given a place for that.
UNPACKED = Path(__file__).parents[3] / ".engines/copilot"
OWN_FILES = (
    ".cache/Microsoft/DeveloperTools/deviceid",
    ".cache/copilot/mcp-tools/*.json",
    ".copilot/*-state.json",
    ".copilot/logs/*",
    ".copilot/session-state/*",
    ".copilot/session-store.db*",
    ".copilot/sidebar-sessions-state/*.json",
    "dotfiles/.copilot/settings.json.lock",
)
NO_SWITCH = "Only a machine-wide policy turns off the hooks of a --plugin-dir plugin; disableAllHooks does not."


class Copilot(Driver):
    preset = "copilot"
    lacks: ClassVar[dict[str, str]] = {
        "test_a_switch_that_kills_hooks_from_the_start_is_caught_and_named": NO_SWITCH,
        "test_a_switch_that_turns_hooks_off_fails_and_is_named": NO_SWITCH,
        "test_check_in_fails_with_hooks_off_and_nothing_else_is_claimed": NO_SWITCH,
    }
    env: ClassVar[dict[str, str]] = {"COPILOT_PKG_CACHE_HOME": str(UNPACKED)}
    slash_command = "/rename tour"
    prompt_shows = "Do you want to run this command?"
    shortest_limit = 3600
    escape = b"\x03"  # Esc must be pressed twice, with a pause between.

    def before_typing(self, actor):
        # The first prompt and its hook wait for inview's MCP server, for longer than the tests' short `silence`.
        logs = Path(actor.config["env"]["COPILOT_HOME"], "logs")
        until(lambda: any(b"Service initialized as client" in log.read_bytes() for log in logs.glob("*.log")))

    def run_as_owner(self, actor, command):
        actor.press(b"!")
        until(lambda: "Execute shell command" in actor.screen)
        actor.press(command.encode())
        until(lambda: command.replace(" ", "") in re.sub(r"[\s┃]", "", actor.screen))  # The box wraps inside words.
        actor.press(b"\r")

    def auto_approve(self, place):
        place.config["args"].append("--allow-all")

    def untrusted(self, place):
        edit_json(place.home / ".copilot/config.json", {"trustedFolders": []})

    def trust_repository(self, place, root):
        edit_json(place.home / ".copilot/config.json", {"trustedFolders": [str(root)]})

    def owner_hooks(self, place, on_prompt, on_stop):
        commands = {"userPromptSubmitted": on_prompt, "agentStop": on_stop}
        hooks = {name: [{"type": "command", "bash": command}] for name, command in commands.items()}
        edit_json(place.home / ".copilot/settings.json", {"hooks": hooks})

    def live_in(self, place, server, secret):
        home = place.home / ".copilot"
        edit_json(home / "config.json", {"copilotTokens": {"https://github.com:owner": secret}})
        owners = {"type": "local", "command": server[0], "args": server[1:], "env": {"TOKEN": secret}, "tools": ["*"]}
        (home / "mcp-config.json").write_text(json.dumps({"mcpServers": {"owners": owners}}))
        (home / "settings.json").write_text(f"// Kept in my dotfiles.\n{(home / 'settings.json').read_text()}")
        (home / "copilot-instructions.md").write_text("Be brief.\n")
        return Habits(
            login=".copilot/config.json",
            dotfiles=(".copilot/settings.json", ".copilot/mcp-config.json", ".copilot/copilot-instructions.md"),
            writes=OWN_FILES,
            rewrites=(".copilot/config.json",),
        )

    def continue_alone(self, conversation, prompt):
        return ["copilot", f"--resume={conversation}", "--prompt", prompt]

    def vim_mode(self, place):
        edit_json(place.home / ".copilot/settings.json", {"editorMode": "vim"})

    def in_normal_mode(self, actor):
        return "-- NORMAL --" in actor.screen

    def screen_reader_mode(self, place):
        edit_json(place.home / ".copilot/settings.json", {"screenReader": True})

    def hide_transcripts(self, place):
        folder = place.home / ".copilot/session-state" / str(uuid.uuid4())
        folder.mkdir(parents=True)
        (folder / "events.jsonl").symlink_to("/dev/null")
        place.config["args"].append(f"--session-id={folder.name}")

    def shell(self, command):
        return "bash", {"command": f"sh -c {shlex.quote(command)}", "description": "Run it", "initial_wait": 600}

    def question(self, text, *options):
        form = {"properties": {"choice": {"type": "string", "enum": list(options)}}}
        return [use("ask_user", {"message": text, "requestedSchema": form})]

    def read(self, path):
        return "view", {"path": str(path)}

    def read_in_parts(self, path):
        last = len(path.read_text().splitlines())
        ranges = ([first, min(first + 199, last)] for first in range(1, last + 1, 200))
        return tuple(("view", {"path": str(path), "view_range": lines}) for lines in ranges)

    def team_tool(self, name, arguments, server="inview"):
        return [use(f"{server}-{name}", arguments)]

    def subagent(self, model, command):
        # A subagent's requests hold only its own prompt, and the parent's never hold that.
        model.on("Run the errand.", use(*self.shell(command)), Answer("The errand is done."))
        task = {"name": "errand", "description": "Errand", "prompt": "Run the errand.", "agent_type": "general-purpose"}
        return [use("task", task | {"mode": "background"})]

    def oddities(self):
        invalid = (("no_such_tool", {}), ("view", {"wrong": 1}), ("view", {"path": "/missing"}))
        # When this one ends, the engine reads its output with a call of its own.
        background = ("bash", {"command": "sleep 1", "description": "Wait", "mode": "async"})
        return [
            Answer("Trying.", calls=invalid),
            Answer(calls=(background, self.shell("sleep 4"), self.shell("exit 3"))),
        ]


DRIVER = Copilot()
