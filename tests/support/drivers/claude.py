import json
import shlex

from inview.workers.mock.script import Answer, use

from . import Driver


def edit_json(file, change):
    file.write_text(json.dumps(json.loads(file.read_text()) | change))


class Claude(Driver):
    preset = "claude"
    slash_command = "/rename tour"
    trust = b"\x1b[B\r"  # "No, exit" comes first

    def auto_approve(self, place):
        place.config["args"].append("--dangerously-skip-permissions")
        place.config["env"]["IS_SANDBOX"] = "1"  # or the engine refuses that flag to root

    def untrusted(self, place):
        edit_json(place.home / ".claude/.claude.json", {"projects": {}})

    def hooks_off(self, place):
        place.config["args"].append("--bare")
        return "--bare"

    def owner_hooks(self, place, on_prompt, on_stop):
        commands = {"UserPromptSubmit": on_prompt, "Stop": on_stop}
        hooks = {name: [{"hooks": [{"type": "command", "command": command}]}] for name, command in commands.items()}
        edit_json(place.home / ".claude/settings.json", {"hooks": hooks})

    def hide_transcripts(self, place):
        place.config["env"]["CLAUDE_CODE_SKIP_PROMPT_HISTORY"] = "1"

    def shell(self, command):
        # The engine asks nothing about a command that it knows to be harmless, and moves a long one to the background.
        return "Bash", {"command": f"sh -c {shlex.quote(command)}", "timeout": 600_000}

    def read(self, path):
        return "Read", {"file_path": str(path)}

    def team_tool(self, name, arguments, server="inview"):
        return [use(f"mcp__{server}__{name}", arguments)]

    def subagent(self, model, command):
        # A subagent's requests hold only its own prompt, and the parent's never hold that.
        model.on("Run the errand.", use(*self.shell(command)), Answer("The errand is done."))
        return [
            use("Agent", {"description": "Errand", "prompt": "Run the errand.", "subagent_type": "general-purpose"})
        ]

    def oddities(self):
        invalid = (("NoSuchTool", {}), ("Read", {"wrong": 1}), ("Edit", {"file_path": "/missing", "old_string": "a"}))
        return [Answer("Trying.", calls=invalid), Answer(calls=(self.shell("sleep 4"), self.shell("exit 3")))]


DRIVER = Claude()
