import json
import shlex
import time

from inview.workers.mock.script import Answer, use

from ..crew import until
from . import Driver, Habits

OWN_FILES = (
    "extension-store/*",
    "extensions/extension-enablement.json",
    "installation_id",
    "output-language.md",
    "projects/*/chats/*",
    "sessions/*.json",
    "tip_history.json",
    "tmp/*",
    "usage_record.jsonl",
)


def change_settings(folder, **changes):
    file = folder / ".qwen" / "settings.json"
    file.parent.mkdir(exist_ok=True)
    file.write_text(json.dumps((json.loads(file.read_text()) if file.exists() else {}) | changes))
    return file


class Qwen(Driver):
    preset = "qwen"
    compact = "/compress"
    slash_command = "/rename tour"
    answerable = answers_expire = True
    prompt_shows = "Yes, allow once"
    shortest_limit = 15
    erase = b"\x15" + b"\x7f" * 20  # Its vim mode ignores Ctrl-U.

    def before_typing(self, actor):
        until(lambda: actor.crew.inspection(actor.name).box == "" or "shell mode" in actor.screen)

    def vim_mode(self, place):
        change_settings(place.home, general={"vimMode": True})

    def in_normal_mode(self, actor):
        return "-- NORMAL" in actor.screen

    def screen_reader_mode(self, place):
        place.config["args"].append("--screen-reader")

    def after_owner_command(self, actor):
        actor.reaches(activity="idle")
        actor.press(b"!")
        until(lambda: "shell mode enabled" not in actor.screen)

    def auto_approve(self, place):
        place.config["args"].append("--yolo")

    def ask_about_writes(self, place):
        change_settings(place.home, permissions={})

    def untrusted(self, place):
        change_settings(place.home, security={"auth": {"selectedType": "openai"}, "folderTrust": {"enabled": True}})

    def hooks_off(self, place):
        return str(change_settings(place.folder, disableAllHooks=True))

    def owner_hooks(self, place, on_prompt, on_stop):
        commands = {"UserPromptSubmit": on_prompt, "Stop": on_stop}
        hooks = {event: [{"hooks": [{"type": "command", "command": command}]}] for event, command in commands.items()}
        change_settings(place.home, hooks=hooks)

    def live_in(self, place, server, secret):
        home = place.home / ".qwen"
        (home / "oauth_creds.json").write_text(json.dumps({"access_token": secret, "token_type": "Bearer"}))
        (home / "QWEN.md").write_text("Be brief.\n")
        owners = {"command": server[0], "args": server[1:], "env": {"TOKEN": secret}, "alwaysLoadTools": True}
        file = change_settings(place.home, mcpServers={"owners": owners}, **{"$version": 4})  # or the engine adds it
        file.write_text(f"// Kept in my dotfiles.\n{file.read_text()}")
        return Habits(
            login=".qwen/oauth_creds.json",
            dotfiles=(".qwen/settings.json", ".qwen/QWEN.md"),
            writes=tuple(f".qwen/{pattern}" for pattern in OWN_FILES),
        )

    def continue_alone(self, conversation, prompt):
        return ["qwen", "--resume", conversation, prompt]

    def hide_transcripts(self, place):
        place.config["args"].append("--no-chat-recording")

    def shell(self, command):
        # The engine refuses a bare `sleep`, and asks nothing about a command that it knows to be harmless.
        return "run_shell_command", {"command": f"exec sh -c {shlex.quote(command)}", "timeout": 600_000}

    def question(self, text, *options):
        choices = [{"label": option, "description": f"Choose {option}."} for option in options]
        return [use("ask_user_question", {"questions": [{"question": text, "header": "Choice", "options": choices}]})]

    def read(self, path):
        return "read_file", {"file_path": str(path)}

    def read_in_parts(self, path):
        starts = range(0, len(path.read_text().splitlines()), 300)
        return tuple(("read_file", {"file_path": str(path), "offset": start, "limit": 300}) for start in starts)

    def team_tool(self, name, arguments, server="inview"):
        return [use(f"mcp__{server}__{name}", arguments)]

    def subagent(self, model, command):
        model.on("Run the errand.", use(*self.shell(command)), Answer("The errand is done."))
        errand = {"description": "Errand", "prompt": "Run the errand.", "subagent_type": "general-purpose"}
        return [use("agent", errand | {"run_in_background": False})]

    def oddities(self):
        invalid = (("no_such_tool", {}), ("read_file", {"wrong": 1}), ("run_shell_command", {"command": "sleep 9"}))
        wrapped = (("tool_call", {"name": "cron_list", "arguments": {}}), ("search_file_content", {"pattern": "old"}))
        queued = (self.shell("sleep 4"), self.shell("exit 3"), self.read("/missing"))
        return [Answer("Trying.", calls=invalid), Answer(calls=wrapped), Answer(calls=queued)]

    def usage_limit(self, resets_at):
        when = time.strftime("%m-%d %H:%M:%S", time.gmtime(resets_at))
        return [Answer(f"Your quota has been exhausted. The quota will reset at {when} UTC.", status=429)] * 10


DRIVER = Qwen()
