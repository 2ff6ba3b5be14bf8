"""`send`."""

import click

from ..client import wording
from ..client.client import Client
from .free_text import TextCommand, text_argument
from .options import agent_name, as_json
from .output import say, say_json


@click.command(cls=TextCommand)
@agent_name
@click.argument("text", nargs=-1, required=True)
@as_json
@click.pass_obj
def send(client: Client, name: str, text: tuple[str, ...], as_json: bool) -> None:
    """Send mail to an agent. A TEXT of - reads standard input."""
    from ..client import actions

    sent = actions.send(client, client.agent(name), text_argument(text))
    if as_json:
        say_json({"id": sent.id, "to": sent.to, "state": sent.state, "why": sent.why})
    else:
        say(wording.mail_sent(sent))
