import json
import subprocess

from inview.workers.mock.script import Answer, use

from ..crew import until
from . import Driver, Habits

IN_ANOTHER_HOME = """
home=$(mktemp -d "$HOME/moved.XXXXXX") && mkdir "$home/.gemini"
ln -s "$GEMINI_CLI_HOME/.gemini/settings.json" "$GEMINI_CLI_HOME/.gemini/extensions" "$home/.gemini"
GEMINI_CLI_HOME=$home exec gemini "$@"
"""


def change_settings(folder, **changes):
    file = folder / ".gemini" / "settings.json"
    file.parent.mkdir(exist_ok=True)
    file.write_text(json.dumps((json.loads(file.read_text()) if file.exists() else {}) | changes))
    return file


def natively(actor, command):
    """The owner runs Gemini CLI with no inview, for one prompt."""
    env = {"PATH": actor.crew.env["PATH"], **actor.config["env"]}
    options = {"env": env, "cwd": actor.folder, "stdin": subprocess.DEVNULL, "capture_output": True, "timeout": 90}
    return subprocess.run(command, shell=True, check=True, **options).stdout


class Gemini(Driver):
    preset = "gemini"
    compact = "/compress"
    slash_command = "/about"
    id_shown = 8
    prompt_shows = "Allow once"

    def before_typing(self, actor):
        until(lambda: "Queued (press" not in actor.screen)  # Lines wait for its MCP servers, and are then joined.

    def vim_mode(self, place):
        change_settings(place.home, general={"vimMode": True})

    def in_normal_mode(self, actor):
        return "[NORMAL]" in actor.screen

    def screen_reader_mode(self, place):
        change_settings(place.home, ui={"accessibility": {"screenReader": True}})

    def run_as_owner(self, actor, command):
        actor.turn()  # A command typed before its MCP servers have started is queued, and never run.
        super().run_as_owner(actor, command)

    def after_owner_command(self, actor):
        actor.reaches(activity="idle")
        actor.press(b"!")
        until(lambda: "Type your message" in actor.screen)

    def auto_approve(self, place):
        # Gemini itself refuses a path outside its workspace, before any hook.
        place.config["args"] += ["--approval-mode", "yolo", "--include-directories", str(place.folder.parent)]

    def untrusted(self, place):
        (place.home / ".gemini" / "trustedFolders.json").unlink()

    def hooks_off(self, place):
        return str(change_settings(place.folder, hooksConfig={"enabled": False}))

    def owner_hooks(self, place, on_prompt, on_stop):
        commands = {"BeforeAgent": on_prompt, "AfterAgent": on_stop}
        hooks = {event: [{"hooks": [{"type": "command", "command": command}]}] for event, command in commands.items()}
        change_settings(place.home, hooks=hooks)

    def live_in(self, place, server, secret):
        servers = {"owners": {"command": server[0], "args": server[1:], "env": {"TOKEN": secret}}}
        file = change_settings(place.home, mcpServers=servers)
        file.write_text(f"// The owner's comment.\n{file.read_text()}")
        file.with_name("oauth_creds.json").write_text(json.dumps({"refresh_token": secret}))
        file.with_name("GEMINI.md").write_text("The owner's memory.\n")
        file.with_name("policies").mkdir()
        rule = '[[rule]]\ntoolName = "web_fetch"\ndecision = "deny"\npriority = 100\n'
        (file.with_name("policies") / "deny.toml").write_text(rule)
        return Habits(
            login=".gemini/oauth_creds.json",
            dotfiles=(".gemini/settings.json", ".gemini/GEMINI.md", ".gemini/policies"),
            writes=(".gemini/tmp/*", ".gemini/installation_id"),
            private_copies=("agents/*/engine/gemini/.gemini/settings.json",),
        )

    def continue_alone(self, conversation, prompt):
        return ["gemini", "--resume", conversation, "-p", prompt]

    def hide_transcripts(self, place):
        place.config["command"] = ["sh", "-c", IN_ANOTHER_HOME, "sh"]

    def shell(self, command):
        return "run_shell_command", {"command": command}

    def question(self, text, *options):
        choices = [{"label": option, "description": f"Choose {option}."} for option in options]
        return [
            use(
                "ask_user",
                {"questions": [{"question": text, "header": "Choice", "type": "choice", "options": choices}]},
            )
        ]

    def read(self, path):
        return "read_file", {"file_path": str(path)}

    def team_tool(self, name, arguments, server="inview"):
        return [use(f"mcp_{server}_{name}", arguments)]

    def subagent(self, model, command):
        cue = "Run the subagent's errand."
        model.on(cue, use(*self.shell(command)), use("complete_task", {"result": {"response": "Errand done."}}))
        return [use("invoke_agent", {"agent_name": "generalist", "prompt": cue})]

    def oddities(self):
        queued = [("run_shell_command", {"command": f"sleep {s}", "wait_for_previous": True}) for s in (4, 0)]
        return [
            use("no_such_tool", {}),
            use("read_file", {"wrong": 1}),
            use("read_file", {"file_path": "missing.txt"}),
            use("search_file_content", {"pattern": "an older name"}),
            Answer(calls=(*queued, ("list_directory", {"dir_path": "."}), ("list_directory", {"dir_path": "."}))),
        ]

    def usage_limit(self, resets_at):
        # Gemini waits out a near reset by itself, and names a later one only to the minute. This one has none.
        return [Answer("Quota exceeded, limit: 0", status=429)]


DRIVER = Gemini()
