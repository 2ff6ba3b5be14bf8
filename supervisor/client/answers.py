"""Answers an agent's permission request. Each function raises UserError if it did nothing."""

from ...config.errors import UserError
from ...config.names import title
from ..bus import messages as m
from .agent_caller import refuse_agents
from .client import Client
from .waiting import wait_at_most

LONGEST_REASON = 10_000
_ANSWER_TIMEOUT = 15.0  # The worker replies once it has seen what the engine did.
_SHOWN_TIMEOUT = 3.0


def open_request(client: Client, name: str, dialog_id: str | None = None) -> m.Dialog:
    """The request that the agent waits on now, with all of its quote. With an id, it is that request or none."""
    who = title(name)
    if client.running and not client.pid(name):
        raise UserError(f"{who} is not running, so nothing was answered.")
    dialog: m.Dialog | None = client.ask(name, m.Inspect(whole=True)).dialog
    if dialog_id is not None and not (dialog and dialog.id == dialog_id):
        raise UserError(m.too_late(who, dialog_id))
    if not dialog:
        raise UserError(f"{who} is not waiting for an answer, so nothing was done.")
    return dialog


def whole_request(client: Client, name: str, dialog_id: str) -> str:
    """All that an `allow` would allow. It is safe to print, and no part of it can hide another."""
    return open_request(client, name, dialog_id).quote


def answer(client: Client, name: str, dialog_id: str, allow: bool, reason: str = "") -> str:
    """The caller has shown the owner the whole request. Returns once the engine has taken the answer."""
    refuse_agents()
    if len(reason) > LONGEST_REASON:
        raise UserError(f"The reason is longer than {LONGEST_REASON:,} characters, so nothing was answered.")
    open_request(client, name, dialog_id)
    reason = reason.encode(errors="replace").decode()
    text: str = client.ask(name, m.Answer(dialog_id, allow, reason), _ANSWER_TIMEOUT).text

    def is_off_the_table() -> bool:
        status = client.status()
        return status["stale"] or all(card["reason"] != dialog_id for card in status["cards"])

    wait_at_most(_SHOWN_TIMEOUT, is_off_the_table)
    return text
