"""`attach`."""

import click

from ..attach.attachment import attach_terminal
from ..client.client import Client
from .options import agent_name
from .output import say


@click.command()
@agent_name
@click.pass_obj
def attach(client: Client, name: str) -> None:
    """Use an agent's own terminal. Ctrl-] detaches, and the agent goes on."""
    say(attach_terminal(client, name).why)
