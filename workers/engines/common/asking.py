"""Words what a tool call asks the owner, and the standard reply that answers it.

An `allow` rests on the quote, so every field of the call is in it, also one that a later engine version adds.
"""

import json
import re
from collections.abc import Callable, Collection, Mapping
from typing import Any

from ..decoding import Payload, decode
from ..facts import Asked, Call, Json

# How long an engine is told to wait for a dialog's hook, in seconds. In milliseconds it still fits a 32-bit timer.
DIALOG_HOOK_TIMEOUT = 7 * 86400

_COMMANDS = ("command", "cmd")
_PATHS = ("file_path", "filePath", "filepath", "notebook_path", "absolute_path", "path")
_CONTENTS = ("content", "file_text")
_CHANGES = ("new_string", "newString", "new_str", "new_source", "edits", "diff", "patch")
_LIKE_A_FIELD = re.compile(r"\n\w[\w -]*:")
_LABELS = {
    **dict.fromkeys(_CONTENTS, "new content"),
    **dict.fromkeys(("old_string", "oldString", "old_str"), "replace"),
    **dict.fromkeys(("new_string", "newString", "new_str"), "with"),
}


class _Option(Payload, frozen=True):
    label: str = ""
    description: str = ""


class _Question(Payload, frozen=True):
    question: str = ""
    options: tuple[_Option, ...] = ()


class _Questions(Payload, frozen=True):
    questions: tuple[_Question, ...] = ()


def asked_questions(fields: Any, report: Callable[[str], object]) -> Asked:
    """For the input that several engines' question tools share."""
    lines = []
    for one in decode(fields, _Questions, report).questions:
        lines.append(one.question)
        lines += ["- " + ": ".join(filter(None, (option.label, option.description))) for option in one.options]
    return Asked("asks a question", "\n".join(lines))


def asked_for(call: Call, answerable: bool = False, is_mcp: bool = False, leave_out: Collection[str] = ()) -> Asked:
    """The shape of the input tells what the call does, except for an MCP tool, whose fields may mean anything.

    `leave_out` is only for fields that cannot change what the call does.
    """
    fields = call.input if isinstance(call.input, dict) else {"input": call.input} if call.input else {}
    fields = {name: value for name, value in fields.items() if name not in leave_out}
    if is_mcp:  # A null may mean to clear something.
        fields = {name: "null" if value is None else value for name, value in fields.items()}
    action, main = (None, None) if is_mcp else _action(call.name, fields)
    if action and main:
        return Asked(action, quoted(fields.pop(main), fields), answerable)
    return Asked("asks to use a tool", quoted(call.name, fields), answerable)


def _action(tool: str, fields: Json) -> tuple[str | None, str | None]:
    """What the call does, and the field that names what it does it to."""
    texts = [name for name, value in fields.items() if value and isinstance(value, str)]
    if path := next((name for name in _PATHS if name in texts), None):
        if any(name in fields for name in _CHANGES):
            return "asks to change a file", path
        if any(name in fields for name in _CONTENTS):
            return "asks to write a file", path
        if tool.lower() in ("read", "read_file", "view"):
            return "asks to read a file", path
    elif command := next((name for name in _COMMANDS if name in texts), None):
        return "asks to run a command", command
    elif "url" in texts and "fetch" in tool.lower():
        return "asks to fetch a URL", "url"
    return None, None


def quoted(main: str, fields: Mapping[str, Any]) -> str:
    """The main thing, such as a command or a path, and then each field under its name."""
    if _LIKE_A_FIELD.search(main):  # A command's second line must not pass for its harmless `description`.
        main = main.replace("\n", "\n> ")
    return "\n".join([main, *(_field(name, value) for name, value in fields.items() if value is not None)])


def _field(name: str, value: Any) -> str:
    text = value if isinstance(value, str) and value else json.dumps(value, ensure_ascii=False)
    label = _LABELS.get(name, name)
    if "\n" not in text:
        return f"{label}: {text}"
    # The indent keeps a line of the text from passing for another field.
    return f"{label}:\n  " + text.removesuffix("\n").replace("\n", "\n  ")


def standard_answer(allow: bool, reason: str) -> Json:
    decision = {"behavior": "allow"} if allow else {"behavior": "deny", "message": reason}
    return {"hookSpecificOutput": {"hookEventName": "PermissionRequest", "decision": decision}}
