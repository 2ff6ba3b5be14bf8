"""Words what Gemini CLI asks the owner. Its notification leaves much out, which the call's pre-tool hook had."""

import contextlib
import os
import re
from collections import deque
from collections.abc import Callable

from msgspec.structs import replace

from ..common.asking import asked_questions, quoted
from ..decoding import Payload
from ..facts import Asked, Call, Hook, Json, Setup
from .paths import GeminiPaths
from .settings import Settings

_SHELL = "run_shell_command"
_DIFF_HEAD = re.compile(r"\AIndex: .*?^(?=@@)", re.DOTALL | re.MULTILINE)
_LONGEST_PLAN = 2 << 20


class Details(Payload, frozen=True, rename="camel"):
    type: str = ""
    title: str = ""
    command: str = ""
    file_path: str = ""
    file_diff: str = ""
    server_name: str = ""
    tool_name: str = ""
    prompt: str = ""
    urls: tuple[str, ...] = ()


class McpTool(Payload, frozen=True):
    server_name: str = ""
    tool_name: str = ""


class Asking:
    def __init__(self, setup: Setup, paths: GeminiPaths, settings: Settings) -> None:
        self._report, self._paths, self._settings = setup.report, paths, settings
        self._calls: deque[tuple[Call, McpTool | None]] = deque(maxlen=100)  # those that may yet be asked about

    def on_call(self, call: Call, mcp_tool: McpTool | None) -> None:
        self._calls.append((call, mcp_tool))

    def on_over(self, call: Call) -> None:
        self._take(lambda other, _: other.key == call.key)

    def on_notification(self, hook: Hook, details: Details) -> Hook:
        """None is answerable, since Gemini ignores the reply. One that is not known is left to the screen."""
        call, asked = self._request(hook, details)
        return replace(hook, call=call, asked=asked)

    def _request(self, hook: Hook, details: Details) -> tuple[Call | None, Asked | None]:
        match details.type:
            case "exec":
                call = self._take(lambda one, _: one.name == _SHELL and _fields(one).get("command") == details.command)
                return call, self._command("asks to run a command", _fields(call) | {"command": details.command})
            case "sandbox_expansion":  # If Gemini and not the model has thought of it, only the screen has it all.
                call = self._take(lambda one, _: one.name == _SHELL and "additional_permissions" in _fields(one))
                return call, call and self._command("asks to run a command with a wider sandbox", _fields(call))
            case "edit":
                name = os.path.basename(details.file_path)
                call = self._take(
                    lambda one, _: one.name in ("replace", "write_file") and name in str(_fields(one).get("file_path"))
                )
                change = _DIFF_HEAD.sub("", details.file_diff).rstrip("\n")
                return call, Asked("asks to change a file", f"{details.file_path}\n{change}")
            case "mcp":
                call = self._take(lambda _, tool: tool == McpTool(details.server_name, details.tool_name))
                name = f"{details.tool_name}, of the MCP server {details.server_name}"
                return call, Asked("asks to use a tool", quoted(name, _fields(call)))
            case "info" if details.urls:
                call = self._take(lambda one, _: one.name == "web_fetch" and details.prompt in _fields(one).values())
                return call, Asked("asks to fetch a URL", quoted("\n".join(details.urls), {"prompt": details.prompt}))
            case "info":
                return None, Asked("asks to use a tool", f"{details.title.removeprefix('Confirm: ')}\n{details.prompt}")
            case "ask_user":
                call = self._take(lambda one, _: one.name == "ask_user")
                return call, call and asked_questions(_fields(call), self._report)
            case "exit_plan_mode":
                call = self._take(lambda one, _: one.name == "exit_plan_mode")
                plan = self._plan(str(_fields(call).get("plan_filename", "")).strip(), hook.conversation or "")
                return call, Asked("asks you to approve a plan", plan) if plan else None
        return None, None

    def _take(self, fits: Callable[[Call, McpTool | None], bool]) -> Call | None:
        """The newest, since a call that a policy or the owner has refused gets no later hook."""
        if not (entry := next((entry for entry in reversed(self._calls) if fits(*entry)), None)):
            return None
        self._calls.remove(entry)
        return entry[0]

    def _command(self, action: str, fields: Json) -> Asked:
        command, folder = str(fields.pop("command", "")), self._paths.project / str(fields.pop("dir_path", None) or "")
        return Asked(action, quoted(command, {"folder": str(folder), **fields}))

    def _plan(self, name: str, conversation: str) -> str:
        project, chosen = self._paths.project, self._settings.value("general", "plan", "directory")
        folder = project / chosen if isinstance(chosen, str) and chosen else self._paths.temp / conversation / "plans"
        for file in (project / name, folder / name):
            with contextlib.suppress(OSError, ValueError):
                if file.is_file() and file.resolve().is_relative_to(folder.resolve()):
                    with file.open(errors="replace") as text:
                        return text.read(_LONGEST_PLAN).strip()
        return ""


def _fields(call: Call | None) -> Json:
    return dict(call.input) if call and isinstance(call.input, dict) else {}
