"""`top`."""

import sys

import click

from ...config.errors import UserError
from ..client.client import Client


@click.command()
@click.pass_obj
def top(client: Client) -> None:
    """Open the dashboard: cards, agents, their terminals, mail and tasks."""
    if not (sys.stdin.isatty() and sys.stdout.isatty()):
        raise UserError("The dashboard needs a terminal. For scripts: `inview status --json`")
    client.names()  # A config that cannot be read is refused here, as by any other command.
    from ..dashboard.app import Dashboard

    dashboard = Dashboard(client.config)
    dashboard.run()
    raise SystemExit(dashboard.return_code)
