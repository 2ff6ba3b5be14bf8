import json
import shlex

from inview.workers.mock.script import Answer, use

from . import Driver, Habits


def edit_json(file, change):
    file.write_text(json.dumps(json.loads(file.read_text()) | change))


class Claude(Driver):
    preset = "claude"
    slash_command = "/rename tour"
    answerable = True
    prompt_shows = "Do you want to proceed?"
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

    def live_in(self, place, server, secret):
        config = place.home / ".claude"
        entry = {
            "type": "stdio",
            "command": server[0],
            "args": server[1:],
            "env": {"TOKEN": secret},
            "alwaysLoad": True,
        }
        edit_json(config / ".claude.json", {"mcpServers": {"owners": entry}})
        (config / ".claude.json").chmod(0o600)
        (config / ".credentials.json").write_text(json.dumps({"mcpOAuth": {"other": {"accessToken": secret}}}))
        (config / "CLAUDE.md").write_text("<!-- The owner's own. -->\nBe brief.\n")
        (config / "commands").mkdir()
        (config / "commands/tidy.md").write_text("Tidy up.\n")
        return Habits(
            login=".claude/.credentials.json",
            dotfiles=(".claude/settings.json", ".claude/CLAUDE.md", ".claude/commands"),
            writes=(
                ".claude/projects/*.jsonl",
                ".claude/backups/*",
                ".claude/history.jsonl",
                ".cache/claude*",
                ".cache/dconf/user",
                ".local/share/applications/claude-code-url-handler.desktop",
            ),
            rewrites=(".claude/.claude.json",),
            backups=(".claude/backups/*",),
        )

    def continue_alone(self, conversation, prompt):
        return ["claude", "--resume", conversation, "--print", prompt]

    def vim_mode(self, place):
        edit_json(place.home / ".claude/settings.json", {"editorMode": "vim"})

    def in_normal_mode(self, actor):
        return "-- INSERT" not in actor.screen

    def screen_reader_mode(self, place):
        place.config["args"].append("--ax-screen-reader")

    def choose_to_approve(self, actor):
        if "Select with numbers" in actor.screen:
            actor.press(b"1")

    def hide_transcripts(self, place):
        place.config["env"]["CLAUDE_CODE_SKIP_PROMPT_HISTORY"] = "1"

    def shell(self, command):
        # The engine asks nothing about a command that it knows to be harmless, and moves a long one to the background.
        return "Bash", {"command": f"sh -c {shlex.quote(command)}", "timeout": 600_000}

    def question(self, text, *options):
        choices = [{"label": option, "description": f"Choose {option}."} for option in options]
        asked = {"question": text, "header": "Choice", "options": choices, "multiSelect": False}
        return [use("AskUserQuestion", {"questions": [asked]})]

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
