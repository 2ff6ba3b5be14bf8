"""What the keys do to an agent. Whatever interrupts a healthy one asks first."""

import contextlib
from collections.abc import Callable

from textual.app import SuspendNotSupported

from ...config.errors import UserError
from ...config.names import title
from ..attach.attachment import attach_terminal
from ..attach.owner_terminal import ignoring_quit
from ..client import actions
from ..client.client import Client
from ..client.status import AgentRow
from .background import explain
from .dialogs import ConfirmDialog
from .runner import ActionRunner

_VERBS: dict[str, Callable[[Client, str], str]] = {
    "restart": actions.restart,
    "pause": actions.pause,
    "resume": actions.resume,
    "stop": actions.stop,
    "wake": actions.wake,
}
_ASK_FIRST = {
    "restart": "Whatever it is doing is interrupted. It continues the same conversation.",
    "stop": "Whatever it is doing is interrupted, and its mail is held until you restart it.",
    "wake": "The wake line and Enter are typed now, whatever its screen shows.",
}


def act(runner: ActionRunner, verb: str, row: AgentRow, is_remedy: bool = False) -> None:
    """`is_remedy` says that a card offered this."""
    name = row["name"]

    def start(agreed: bool | None) -> None:
        if agreed:
            runner.start((verb, name), f"{title(verb)} {title(name)}", lambda client: _VERBS[verb](client, name))

    needs_it = verb == "restart" and (is_remedy or row["sight"] in ("out_of_sight", "down", "stopped"))
    if verb in _ASK_FIRST and not needs_it:
        runner.app.push_screen(ConfirmDialog(f"{title(verb)} {title(name)}?", _ASK_FIRST[verb]), start)
    else:
        start(True)


def attach(runner: ActionRunner, row: AgentRow) -> str | None:
    """Hands the terminal over, and returns the agent that the owner was with last."""
    name = row["name"]
    is_at_dialog = bool(row["dialog"]) or row["activity"] == "blocked"  # A held Enter would say yes to it.
    try:
        with contextlib.closing(Client(runner.config)) as client, ignoring_quit(), runner.app.suspend():
            try:  # An error that left this block would leave the dashboard suspended.
                ended = attach_terminal(client, name, guarded=is_at_dialog)
            except (UserError, OSError) as error:
                runner.refuse(explain(error))
                return None
    except SuspendNotSupported:
        runner.refuse(f"This display cannot attach. In a terminal: `inview attach {name}`")
        return None
    runner.say(ended.why)
    return ended.agent
