import hashlib
import json
import re
import shlex
import subprocess
from typing import ClassVar

from inview.workers.mock.script import Answer, use

from . import Driver, Habits

ESCALATED = {"sandbox_permissions": "require_escalated", "justification": "May I run this?"}
OWN_FILES = (
    ".sandbox_migration",
    "*_[0-9].sqlite*",
    "history.jsonl",
    "installation_id",
    "session_index.jsonl*",
    "sessions/*/rollout-*.jsonl",
    "shell_snapshots/*.sh",
    "skills/.system/*",
    "thread-writer-locks/*.lock",
    "tmp/arg0*",
    "tui-thread-reference-capabilities/*",
)


def script(source):
    """A call of `exec`, the JavaScript tool through which current models reach all the others."""
    return "exec", source


def add_settings(place, text):
    with (place.home / ".codex/config.toml").open("a") as settings:
        settings.write(text)


def forget_trust(place):
    settings = place.home / ".codex/config.toml"
    settings.write_text(re.sub(r"\[projects\..*\n.*\n", "", settings.read_text()))


def make_repository(folder):
    git = ["git", "-C", folder, "-c", "user.name=Owner", "-c", "user.email=owner@example.com"]
    for words in (["init"], ["commit", "--allow-empty", "-m", "First"]):
        subprocess.run([*git, *words], check=True, capture_output=True)


def type_into_the_open_shell(request):
    session = re.findall(r"session ID (\d+)", request.said)[-1]
    return use("write_stdin", {"session_id": int(session), "chars": "echo typed; exit\n", "yield_time_ms": 2000})


class Codex(Driver):
    preset = "codex"
    slash_command = "/pwd"
    approve = b"y"
    answerable = True
    lacks: ClassVar = {
        "test_of_two_requests_at_once_one_is_answered_at_the_terminal": (
            "Codex shows them in any order, which test_codex_dialogs.py covers"
        )
    }
    prompt_shows = "Would you like to run"

    def vim_mode(self, place):
        place.config["args"] += ["-c", "tui.vim_mode_default=true"]

    def in_normal_mode(self, actor):
        return bool(re.search(r"NORMAL|Vim: Normal", actor.screen))

    def screen_reader_mode(self, place):
        place.config["args"] += ["-c", "tui.animations=false"]  # This is all that Codex does when it detects one.

    def auto_approve(self, place):
        place.config["args"] += ["--sandbox", "danger-full-access"]

    def untrusted(self, place):
        forget_trust(place)
        subprocess.run(["git", "init", "--quiet", place.folder], check=True)  # Codex asks only about a repository.

    def hooks_off(self, place):
        place.config["args"] += ["--disable", "hooks"]
        return "--disable hooks"

    def owner_hooks(self, place, on_prompt, on_stop):
        home = (place.home / ".codex").resolve()
        commands = {"UserPromptSubmit": on_prompt, "Stop": on_stop}
        hooks = {event: [{"hooks": [{"type": "command", "command": command}]}] for event, command in commands.items()}
        (home / "hooks.json").write_text(json.dumps({"hooks": hooks}))
        # What Codex saves when the owner trusts them at its review dialog.
        for event, command in (("user_prompt_submit", on_prompt), ("stop", on_stop)):
            key = json.dumps(f"{home}/hooks.json:{event}:0:0")
            add_settings(place, f'[hooks.state.{key}]\ntrusted_hash = "{trust_hash(event, command)}"\n')

    def live_in(self, place, server, secret):
        home = place.home / ".codex"
        (home / "auth.json").write_text(json.dumps({"auth_mode": "apikey", "OPENAI_API_KEY": secret}))
        (home / "AGENTS.md").write_text("Be brief.\n")
        (home / "config.toml").write_text(
            f"# Kept in my dotfiles.\n{(home / 'config.toml').read_text()}\n[mcp_servers.owners]  # my own\n"
            f"command = {json.dumps(server[0])}\nargs = {json.dumps(server[1:])}\nenv = {{ TOKEN = '{secret}' }}\n"
            "default_tools_approval_mode = 'approve'\n"
            # Codex notes these by itself in its first few runs.
            "[tui]\nscreen_reader_detection_done = true\n[tui.model_availability_nux]\n'gpt-6.1-sol' = 4\n"
        )
        return Habits(
            login=".codex/auth.json",
            dotfiles=(".codex/config.toml", ".codex/hooks.json", ".codex/AGENTS.md"),
            writes=tuple(f".codex/{pattern}" for pattern in OWN_FILES),
        )

    def continue_alone(self, conversation, prompt):
        return ["codex", "exec", "--skip-git-repo-check", "resume", conversation, prompt]

    def hide_transcripts(self, place):
        place.config["args"] += ["-c", 'experimental_thread_store={type="in_memory",id="hidden"}']

    def shell(self, command):
        source = f"""// @exec: {{"yield_time_ms": 600000}}
            const call = {json.dumps({"cmd": command, "yield_time_ms": 30000})};
            // Codex rejects a request for approval where it never asks.
            let result = await tools.exec_command({{...call, ...{json.dumps(ESCALATED)}}})
                .catch(error => {{
                    if (/approval policy/.test(error)) return tools.exec_command(call);
                    throw error;
                }});
            text(result.output);
            while (result.session_id) {{
                result = await tools.write_stdin({{session_id: result.session_id, yield_time_ms: 30000}});
                text(result.output);
            }}"""
        return script(source)

    def two_at_once(self, first, second):
        return [Answer(calls=tuple(("exec_command", {"cmd": command, **ESCALATED}) for command in (first, second)))]

    def ask_about_writes(self, place):
        place.config["args"] += ["--sandbox", "read-only"]
        place.config["sandbox"] = False  # inview's limits would open the agent's folder.

    def allow_questions(self, place):
        place.config["args"] += ["--enable", "default_mode_request_user_input"]  # Plan mode has them anyway.

    def question(self, text, *options):
        choices = [{"label": option, "description": f"Choose {option}."} for option in options]
        return [
            use(
                "request_user_input",
                {"questions": [{"id": "a", "header": "Choice", "question": text, "options": choices}]},
            )
        ]

    def read(self, path):
        """Codex cuts every output at 40 KB, so this hands the file over in runs of whole lines."""
        call = {"cmd": f"cat {shlex.quote(str(path))}", "max_output_tokens": 100000}
        return script(f"""
            const file = (await tools.exec_command({json.dumps(call)})).output;
            for (const [, part] of file.matchAll(/([^]{{1,12000}})(?:\\n|$)/g)) {{
                notify(part);
                await tools.exec_command({{cmd: "true"}});  // Notices sent back to back arrive in any order.
            }}""")

    def team_tool(self, name, arguments, server="inview"):
        call = f"await tools.mcp__{server}__{name}({json.dumps(arguments)})"
        return [use(*script(f"for (const part of ({call}).content) text(part.text)"))]

    def subagent(self, model, command):
        model.on("Task name: /root/errand\nSender: /root\n", use(*self.shell(command)), Answer("The errand is run."))
        return [
            use("collaboration.spawn_agent", {"task_name": "errand", "message": "Run it.", "fork_turns": "none"}),
            use("collaboration.wait_agent", {"timeout_ms": 30000}),
        ]

    def oddities(self):
        echo = ("exec_command", {"cmd": "echo queued"})
        return [
            use("no_such_tool", {}),
            use("exec_command", {"not_a_parameter": 1}),
            use("apply_patch", "This is not a patch."),
            use("mcp__inview.no_such_tool", {}),
            Answer(calls=(("exec_command", {"cmd": "sleep 4"}), ("clock.sleep", {"duration_ms": 100}), echo)),
            use(*script("text(6 * 7)")),
            use(*script("this is not JavaScript")),
            use(*script("await Promise.all([1, 2].map(n => tools.exec_command({cmd: `echo wrapped ${n}`})))")),
            use("exec_command", {"cmd": "sh", "tty": True, "yield_time_ms": 250}),
            type_into_the_open_shell,
            use("write_stdin", {"session_id": 1, "chars": "to nobody\n"}),
            use("exec_command", {"cmd": "sleep 1", "yield_time_ms": 250}),  # ends unpolled, with no PostToolUse
        ]


def trust_hash(event, command):
    handler = {"async": False, "command": command, "timeout": 600, "type": "command"}
    identity = json.dumps({"event_name": event, "hooks": [handler]}, separators=(",", ":"), ensure_ascii=False)
    return f"sha256:{hashlib.sha256(identity.encode()).hexdigest()}"


DRIVER = Codex()
