"""`events`: the stored history."""

import contextlib
import time

import click

from ..client.client import Client
from ..client.wording import clock
from ..storage.records import EventCursor, EventRecord
from .options import as_json
from .output import say, say_json

POLL_INTERVAL = 0.2
_COLOURS = {"card_opened": "red", "card_reopened": "red", "card_closed": "green", "notify_failed": "red"}


@click.command()
@as_json
@click.option("-f", "--follow", is_flag=True, help="Keep printing new ones. With --json, one object a line.")
@click.option("-n", "--last", type=click.IntRange(1, 2**62), help="Only the last so many.")
@click.pass_obj
def events(client: Client, as_json: bool, follow: bool, last: int | None) -> None:
    """Show the history of verdicts, cards, refusals and mail."""
    cursor: EventCursor = {}
    found = client.events(cursor, last or -1)
    if as_json and not follow:
        say_json(found)
        return
    if not (found or follow):
        say("Nothing has happened yet.")
    with contextlib.suppress(KeyboardInterrupt):
        while True:
            for event in found:
                if as_json:
                    say_json(event)
                else:
                    _show(event)
            if not follow:
                return
            time.sleep(POLL_INTERVAL)
            found = client.events(cursor)


def _show(event: EventRecord) -> None:
    text = event["text"].replace("\n", "\n    ")  # With this indent, no text can pass for an event of its own.
    when = clock(event["at"], with_day=True)
    say(f"{when}  {event['agent'] or 'team':<10} {event['kind']:<14} {text}", _COLOURS.get(event["kind"]))
