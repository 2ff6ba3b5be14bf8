"""What Copilot's dialogs ask.

None can be answered through a hook. `permissionRequest` comes before the engine's own rules, for calls that they allow
or forbid too, and nothing tells those apart. `notification` comes only with a real dialog, and takes no reply.
"""

from collections import deque
from collections.abc import Iterable
from typing import Any

from msgspec.structs import replace

from ..common.asking import asked_for, quoted
from ..common.patches import patched_files
from ..facts import Asked, Call, Event, Hook

KINDS = ("permission_prompt", "elicitation_dialog")
_PATH = "Path permission needed"
_FITTING_TOOLS = {"Run command": ("bash",), "Edit file": ("create", "edit", "str_replace", "insert", "apply_patch")}


class Dialogs:
    """A notification gives only a command, a path or a name. The call that it is about has the rest."""

    def __init__(self) -> None:
        self._running: deque[Call] = deque(maxlen=50)  # A call that is denied has no hook after it.
        self._of_subagents: deque[Call] = deque(maxlen=50)
        self._quoted: deque[tuple[str, Call]] = deque(maxlen=50)

    def on_hook(self, hook: Hook, kind: str | None, message: str) -> Hook:
        if hook.event is Event.DIALOG:
            hook = self._on_question(hook) if kind == "elicitation_dialog" else self._on_request(hook, message)
            hook = replace(hook, asked=hook.asked and replace(hook.asked, is_open=True))
            # A subagent's notification names only its parent, whose turn may end while the dialog is open.
            return replace(hook, subagent=any(hook.call is call for call in self._of_subagents))
        if hook.call and hook.event is Event.BEFORE_TOOL:
            self._running.append(hook.call)
            if hook.subagent:
                self._of_subagents.append(hook.call)
        elif hook.call in self._running:
            self._running.remove(hook.call)
        return hook

    @property
    def plan(self) -> str:
        """A plan's dialog has no notification, and a long one does not fit on the screen."""
        call = self._latest("exit_plan_mode")
        return str(_fields(call).get("summary", "")) if call else ""

    def _latest(self, name: str) -> Call | None:
        return next((call for call in reversed(self._running) if call.name == name), None)

    def _on_question(self, hook: Hook) -> Hook:
        """One from an MCP server is in no call, so it is quoted from the screen."""
        if not (call := self._latest("ask_user")):
            return hook
        self._running.remove(call)
        fields = _fields(call)
        question = fields.pop("message", None) or fields.pop("question", "")
        if isinstance(form := fields.pop("requestedSchema", None), dict):
            fields |= {name: _choices(field) for name, field in form.get("properties", {}).items()}
        return replace(hook, call=call, asked=Asked("asks a question", quoted(str(question), fields)))

    def _on_request(self, hook: Hook, message: str) -> Hook:
        what, _, subject = message.partition(": ")
        if not (call := self._call_for(what, subject)):
            return replace(hook, asked=Asked("asks for a permission", message))
        self._quoted.append((message, call))
        asked = asked_for(call, is_mcp="-" in call.name, leave_out=("initial_wait",) if call.name == "bash" else ())
        if what == _PATH:
            asked = Asked("asks to use a path outside its project", quoted(subject, {"for": asked.quote}))
        elif call.name == "apply_patch":
            asked = replace(asked, action="asks to change a file")
        elif call.name == "bash" and what not in _FITTING_TOOLS:  # such as a URL in the command
            asked = Asked("asks for a permission", quoted(message, {"for": asked.quote}))
        return replace(hook, call=call, asked=asked)

    def _call_for(self, what: str, subject: str) -> Call | None:
        """The newest of those that fit best. Two changes to one file have the same message, so each is used once."""
        used = [call for message, call in self._quoted if message == f"{what}: {subject}"]
        calls = [
            call
            for call in reversed(self._running)
            if call.name in _FITTING_TOOLS.get(what, (call.name,)) and not any(call is one for one in used)
        ]
        best = max(calls, key=lambda call: _fit(call, subject), default=None)
        return best if best and _fit(best, subject) else None


def _fit(call: Call, subject: str) -> int:
    """2 if the call names just this subject, 1 if it may, and otherwise 0."""
    texts = list(_texts(call))
    if subject in texts or subject.replace("/", "-") == call.name:
        return 2
    return int(any((subject and subject in text) or subject.endswith(f"/{text.lstrip('./')}") for text in texts))


def _texts(call: Call) -> Iterable[str]:
    if call.name == "apply_patch":
        return patched_files(call.input)
    subjects = (_fields(call).get(name) for name in ("command", "path", "paths", "file", "url"))
    return (text for one in subjects for text in (one if isinstance(one, list) else [one]) if isinstance(text, str))


def _fields(call: Call) -> dict[str, Any]:
    return dict(call.input) if isinstance(call.input, dict) else {}


def _choices(field: Any) -> Any:
    """A form's field is a JSON schema. Its type says nothing that its words do not."""
    if not isinstance(field, dict):
        return field
    words = [field[name] for name in ("title", "description") if name in field]
    listed = field.get("items", field)
    options = listed.get("enum") or [one.get("title") for one in listed.get("oneOf") or listed.get("anyOf") or ()]
    return "\n".join([*map(str, words), *(f"- {option}" for option in options)]) or field.get("type")
