"""`attach`."""

import click

from ..attach.attachment import attach_terminal
from ..client.client import Client
from .options import complete_name
from .output import say


@click.command()
@click.argument("name", required=False, shell_complete=complete_name)
@click.pass_obj
def attach(client: Client, name: str | None) -> None:
    r"""Use an agent's own terminal. Ctrl-] detaches, and the agent goes on.

    Ctrl-\ goes to the next agent that needs you. With no NAME, it starts at the first, or at the only agent.
    """
    say(attach_terminal(client, name).why)
