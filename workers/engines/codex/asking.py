"""Words what Codex asks the owner. Its own dialogs cut a long text short, and show one question at a time."""

from collections import deque

from ..common.asking import asked_for, asked_questions, quoted
from ..common.programs import is_older
from ..facts import Asked, Call, Event, Hook, Setup

_NAMES_THE_FOLDER = "0.177.4"  # In 0.160.0, a hook names the turn's folder even if the command runs in another.
_ENDS_TURN = (Event.TURN_END, Event.INTERRUPTED)


class Asking:
    """The hooks, the screen reader and the transcript reader share this."""

    def __init__(self, setup: Setup) -> None:
        self._report = setup.report
        self._patches: deque[object] = deque(maxlen=64)  # the inputs of the latest `apply_patch` calls
        self._shell_patches: deque[str] = deque(maxlen=64)  # the latest commands that hold a patch, without spaces
        self.questions = self.plan = ""  # These have a dialog, but no permission hook.

    def on_hook(self, hook: Hook) -> None:
        call = hook.call
        if hook.event is Event.PROMPT:
            self.plan = ""
        elif hook.event is Event.BEFORE_TOOL and call and call.name == "apply_patch":
            self._patches.append(call.input)
        elif hook.event is Event.BEFORE_TOOL and call and call.name == "Bash":
            if "*** Begin Patch" in (command := str(_fields(call).get("command"))):
                self._shell_patches.append(_without_spaces(command))
        elif hook.event is Event.BEFORE_TOOL and call and call.name == "request_user_input":
            self.questions = asked_questions(_fields(call), self._report).quote
        elif hook.event in _ENDS_TURN or (call and call.name == "request_user_input"):
            self.questions = ""

    def on_plan(self, text: str) -> None:
        self.plan = text.strip()

    def request(self, call: Call, folder: str | None, version: str | None, answerable: bool) -> Asked:
        fields = _fields(call)
        text = fields.pop("command", None)
        if call.name == "Bash" and isinstance(text, str):
            if is_older(version or "0", _NAMES_THE_FOLDER):
                folder = f"{folder}, or another that this version of Codex does not name"
            about = {"folder": folder, "reason": fields.pop("description", None), **fields}
            # The hook does not tell what the command may reach, so this names the most that an answer can allow.
            return Asked("asks to run a command, with no sandbox if need be", quoted(text, about), answerable)
        if call.name == "apply_patch" and isinstance(text, str):
            # A patch in a shell command may follow a `cd`. Only Codex's own dialog then tells where it goes.
            bare = _without_spaces(text)
            is_placed = call.input in self._patches and not any(bare in command for command in self._shell_patches)
            about = {"folder": folder if is_placed else None, **fields}
            return Asked("asks to change files", quoted(text.rstrip("\n"), about), answerable and is_placed)
        return asked_for(call, answerable, is_mcp=call.name.startswith("mcp__"))


def as_called(call: Call) -> Call:
    """A request's call as the pre-tool hook had it, by which its result is found."""
    if call.name != "Bash":
        return call
    return Call(call.key, call.name, {name: value for name, value in _fields(call).items() if name != "description"})


def _without_spaces(text: str) -> str:
    """Codex trims a patch that it finds in a command, and changes its line ends."""
    return "".join(text.split())


def _fields(call: Call) -> dict[str, object]:
    return dict(call.input) if isinstance(call.input, dict) else {}
