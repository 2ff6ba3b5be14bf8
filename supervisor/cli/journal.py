"""The running account that `up` gives in the foreground."""

import shutil

import click

from ...config.text import one_line
from ..client.client import Json
from .common import clock, paint, say_wrapped

_NEEDS_OWNER = ("card_opened", "card_reopened")
_TOLD_BY_MAIL = ("mail_delivered", "task_assigned")
_COLOURS = {"notify_failed": "red", "card_closed": "green", "refusal": "yellow", "paused": "yellow"}
_SIGHTS = {"in_sight": "In sight.", "unwatched": "Running, unwatched.", "down": "Down.", "stopped": "Stopped."}


def tell(event: Json, width: int) -> None:
    """Print an event, unless another one tells the same story. `width` is the longest name's."""
    kind, text = event["kind"], event["text"]
    if kind == "sight":
        text = _SIGHTS.get(text)  # A start ends in one of these, and going out of sight opens a card.
    if not text or kind in _TOLD_BY_MAIL:
        return
    if kind == "task_done":
        text = f"Done. {text}"
    lead = paint(f"{clock(event['at'])}  {event['agent'] or 'team':{width}}  ")
    if kind in _NEEDS_OWNER:
        click.echo(lead + paint("Needs you:", "red", bold=True))
        say_wrapped(text, indent=" " * 10)
    else:
        room = shutil.get_terminal_size((1000, 0)).columns - len(lead)
        click.echo(lead + paint(one_line(text, max(room, 20) if kind == "mail_accepted" else 1000), _COLOURS.get(kind)))
