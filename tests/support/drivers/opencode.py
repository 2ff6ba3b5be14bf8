import json
import time
from typing import ClassVar

from inview.workers.mock.script import Answer, use

from . import Driver, Habits
from .claude import edit_json

SCHEMA = "https://opencode.ai/config.json"
OWN_FILES = (
    ".config/opencode/.gitignore",
    ".local/share/opencode/log/opencode.log",
    ".local/share/opencode/opencode.db*",
    ".local/state/opencode/*",
)
OWNERS_PLUGIN = """
export default async ({ client, $ }) => ({
  "chat.message": async () => { await $`sh -c ${ON_PROMPT}`.quiet() },
  event: async ({ event }) => {
    const said = event.type === "session.idle" && (await $`sh -c ${ON_STOP}`.text())
    const parts = said && [{ type: "text", text: JSON.parse(said).reason }]
    if (parts) await client.session.promptAsync({ path: { id: event.properties.sessionID }, body: { parts } })
  },
})
"""


class OpenCode(Driver):
    preset = "opencode"
    lacks: ClassVar = {"test_a_trust_dialog_gets_a_card_of_its_own": "OpenCode has no trust dialog."}
    has_vim_mode = has_screen_reader_mode = False
    answerable = denies_all = True
    prompt_shows = "Permission required"
    refuse = b"\x1b[27u"
    slash_command = "/new"
    escape = b"\x1b[27u" * 2  # It takes two, and two bare ones at once read as Alt-Esc.

    def run_as_owner(self, actor, command):
        # The harness looks for the line's end on screen, and the box wraps at any space or slash.
        super().run_as_owner(actor, f"{command} # {'x' * 25}")

    def auto_approve(self, place):
        place.config["args"].append("--auto")

    def ask_about_writes(self, place):
        edit_json(place.home / ".config/opencode/opencode.json", {"permission": {"*": "ask"}})

    def hooks_off(self, place):
        place.config["args"].append("--pure")
        return "--pure"

    def owner_hooks(self, place, on_prompt, on_stop):
        (folder := place.home / ".config/opencode/plugins").mkdir()
        commands = f"const [ON_PROMPT, ON_STOP] = {json.dumps([on_prompt, on_stop])}"
        (folder / "owner.js").write_text(commands + OWNERS_PLUGIN)

    def live_in(self, place, server, secret):
        config, data = place.home / ".config/opencode", place.home / ".local/share/opencode"
        data.mkdir(parents=True)
        (data / "auth.json").write_text(json.dumps({"anthropic": {"type": "api", "key": secret}}))
        owners = {"type": "local", "command": server, "environment": {"TOKEN": secret}}
        # OpenCode adds `$schema` to a config that lacks it.
        edit_json(settings := config / "opencode.json", {"$schema": SCHEMA, "mcp": {"owners": owners}})
        settings.write_text(f"// Kept in my dotfiles.\n{settings.read_text()}")
        (config / "tui.jsonc").write_text('{"keybinds": {"session_new": "ctrl+n"},} // my own\n')
        (config / "AGENTS.md").write_text("Be brief.\n")
        return Habits(
            login=".local/share/opencode/auth.json",
            dotfiles=tuple(f".config/opencode/{name}" for name in ("opencode.json", "tui.jsonc", "plugins")),
            writes=OWN_FILES,
        )

    def continue_alone(self, conversation, prompt):
        return ["opencode", "run", "--session", conversation, prompt]

    def hide_transcripts(self, place):
        place.config["command"] = ["env", "OPENCODE_DB=:memory:", "opencode"]

    def shell(self, command):
        return "bash", {"command": command, "timeout": 900_000}

    def question(self, text, *options):
        choices = [{"label": option, "description": f"Choose {option}."} for option in options]
        return [use("question", {"questions": [{"question": text, "header": "Choice", "options": choices}]})]

    def read(self, path):
        return "read", {"filePath": str(path)}

    def team_tool(self, name, arguments, server="inview"):
        return [use(f"{server}_{name}", arguments)]

    def subagent(self, model, command):
        cue = "Run the subagent's errand."
        model.on(cue, use(*self.shell(command)), Answer("Errand done."))
        return [use("task", {"description": "Errand", "prompt": cue, "subagent_type": "general"})]

    def oddities(self):
        return [
            use("no_such_tool", {}),
            use("read", {"wrong": 1}),
            use("read", {"filePath": "missing.txt"}),
            use("Bash", {"command": "echo a name that is repaired"}),
            Answer(calls=(self.shell("sleep 4"), self.shell("true"), self.read("."), self.read("."))),
        ]

    def failed_turn(self):
        return [Answer("Bad request.", status=400)] * 3

    def usage_limit(self, resets_at):
        # OpenCode waits out each `retry-after` by itself, and gives up after the fifth.
        return [Answer("Usage limit reached.", status=429, resets_at=at) for at in (*[time.time()] * 5, resets_at)]


DRIVER = OpenCode()
