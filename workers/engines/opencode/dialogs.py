"""What OpenCode's dialogs ask. hookshim/opencode_screen.js reports each, and passes on the answer."""

from collections.abc import Callable

from msgspec.structs import replace

from ..common.asking import asked_for, asked_questions, quoted
from ..facts import Asked, Call, Event, Hook, Json
from .payloads import Request

# These show their own subject. Any other permission is an MCP tool's name, or is quoted with its patterns.
_NAMED_BY_INPUT = ("bash", "read", "webfetch")


class Dialogs:
    """A request names its call, but lacks arguments such as an MCP tool's or a command's folder.

    Some providers number each response's calls from zero, so an id tells a call only in its session's last response.
    """

    def __init__(self, report: Callable[[str], object]) -> None:
        self._report = report
        self._calls: dict[str | None, dict[str, Call | None]] = {}  # by session and id; None if two have that id

    def on_hook(self, hook: Hook, request: Request | None) -> Hook:
        if request:
            call = self._calls.get(hook.conversation, {}).get(request.tool.call_id or "")
            if hook.name == "question.asked":
                return replace(hook, call=call, asked=asked_questions({"questions": request.questions}, self._report))
            return replace(hook, call=call, asked=_asked(request, call))
        if hook.call and hook.event is Event.BEFORE_TOOL:
            calls = self._calls.setdefault(hook.conversation, {})
            calls[hook.call.key] = hook.call if calls.get(hook.call.key, hook.call) == hook.call else None
        elif hook.name in ("chat.params", "session.idle"):  # Either comes once the last response's calls are over.
            self._calls.pop(hook.conversation, None)
        return hook


def _asked(request: Request, call: Call | None) -> Asked:
    permission, details, patterns = request.permission, request.metadata, "\n".join(request.patterns)
    if permission == "doom_loop":
        repeated = asked_for(Call("", str(details.get("tool")), details.get("input")), is_mcp=True)
        return Asked("asks to repeat the same call again", repeated.quote, answerable=True)
    if call is None:  # The request alone may not be all that an answer would allow.
        return Asked("asks for a permission", quoted(f"{permission}: {patterns}", details))
    if permission == "edit" and isinstance(details.get("diff"), str):
        return Asked("asks to change a file", _change(details), answerable=True)
    if permission == call.name:
        return asked_for(call, answerable=True, is_mcp=permission not in _NAMED_BY_INPUT)
    whole_call = asked_for(call, is_mcp=True).quote
    if permission == "external_directory":
        return Asked("asks to use a folder outside its project", quoted(patterns, {"for": whole_call}), answerable=True)
    return Asked("asks for a permission", quoted(f"{permission}: {patterns}", details | {"for": whole_call}), True)


def _change(details: Json) -> str:
    """A patch's diff does not say that a file is moved or deleted."""
    lines = [str(details.get("filepath"))]
    for file in details.get("files") or ():
        if file.get("movePath"):
            lines.append(f"move {file['filePath']} to {file['movePath']}")
        elif file.get("type") == "delete":
            lines.append(f"delete {file['filePath']}")
    diff = details["diff"].removesuffix("\n").split("\n")
    if diff[0].startswith("Index: ") and len(details.get("files") or ()) <= 1:
        del diff[:4]  # Its header names the file three more times.
    return "\n".join([*lines, *diff])


def answer(allow: bool, reason: str) -> Json:
    """With a message, the model hears of the refusal and goes on. Without one, the turn would end."""
    return {"reply": "once"} if allow else {"reply": "reject", "message": reason}
