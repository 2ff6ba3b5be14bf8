"""The running account that `up` gives in the foreground."""

import shutil

import click

from ...config.text import one_line
from ..client.wording import clock
from ..storage.records import EventRecord
from .output import paint, say_wrapped

_NEEDS_OWNER = ("card_opened", "card_reopened")
_COVERED_BY_MAIL_ACCEPTED = ("mail_delivered", "task_assigned")
_COLOURS = {"notify_failed": "red", "card_closed": "green", "refusal": "yellow", "paused": "yellow"}
_SIGHTS = {"in_sight": "In sight.", "unwatched": "Running, unwatched.", "down": "Down.", "stopped": "Stopped."}


def show_event(event: EventRecord, width: int) -> None:
    """Print an event, unless another one says the same. `width` is the longest name's."""
    kind, text = event["kind"], event["text"]
    if kind == "sight":
        # Its text is the verdict's code. `starting` is soon followed by another, and `out_of_sight` opens a card.
        text = _SIGHTS.get(text)
    if not text or kind in _COVERED_BY_MAIL_ACCEPTED:
        return
    if kind == "task_done":
        text = f"Done. {text}"
    prefix = paint(f"{clock(event['at'])}  {event['agent'] or 'team':{width}}  ")
    if kind in _NEEDS_OWNER:
        click.echo(prefix + paint("Needs you:", "red", bold=True))
        say_wrapped(text, indent=" " * 10)
    else:
        room = shutil.get_terminal_size((1000, 0)).columns - len(prefix)
        click.echo(
            prefix + paint(one_line(text, max(room, 20) if kind == "mail_accepted" else 1000), _COLOURS.get(kind))
        )
