"""`recap`: what an agent did."""

import gc
import shutil
import time

import click

from ..client import recap as recaps
from ..client.client import Client
from ..client.recap_wording import MOST, recap_lines
from .options import agent_name, as_json, since
from .output import paint, say_structs

_COLOURS = {"alarm": "red", "warning": "yellow"}


@click.command()
@agent_name
@since
@as_json
@click.pass_obj
def recap(client: Client, name: str, since: float | None, as_json: bool) -> None:
    """Show what an agent was asked and what it did, by default in the last 24 hours."""
    gc.disable()  # Reading a large transcript makes millions of objects, and no cycles.
    if as_json:
        say_structs(recaps.recap(client, name, since))
        return
    width = shutil.get_terminal_size((120, 0)).columns
    lines = recap_lines(recaps.recap(client, name, since, MOST), width, time.time())
    click.echo("\n".join(paint(text, _COLOURS.get(style), style in ("heading", "alarm")) for text, style in lines))
