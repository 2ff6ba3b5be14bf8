"""What each form does with the agent's name and the text that were typed into it."""

from ...config.errors import UserError
from ..client import actions, wording
from ..client.client import Client


def send(client: Client, to: str, text: str) -> str:
    sent = actions.send(client, client.agent(to), _not_empty(text))
    return wording.mail_sent(sent)


def add_task(client: Client, to: str, text: str) -> str:
    return actions.task(client, "add", text=_not_empty(text), to=client.agent(to) if to else None)


def assign_task(number: int, client: Client, to: str, _text: str) -> str:
    return actions.task(client, "assign", id=number, to=client.agent(to))


def finish_task(number: int, client: Client, _to: str, result: str) -> str:
    return actions.task(client, "done", id=number, text=result)


def _not_empty(text: str) -> str:
    if not text.strip():
        raise UserError("There is no text yet.")
    return text
