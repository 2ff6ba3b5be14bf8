"""`events`: the stored history."""

import contextlib
import time

import click

from ..client.client import Client, Json
from .common import as_json, clock, say, say_json

POLL = 0.2
_COLOURS = {"card_opened": "red", "card_reopened": "red", "card_closed": "green", "notify_failed": "red"}


@click.command()
@as_json
@click.option("-f", "--follow", is_flag=True, help="Keep printing new ones. With --json, one object a line.")
@click.option("-n", "--last", type=click.IntRange(1, 2**62), help="Only the last so many.")
@click.pass_obj
def events(client: Client, as_json: bool, follow: bool, last: int | None) -> None:
    """Show the history of verdicts, cards, refusals and mail."""
    cursor: dict[str, int] = {}
    found = client.events(cursor, last or -1)
    if as_json and not follow:
        say_json(found)
        return
    if not (found or follow):
        say("Nothing has happened yet.")
    with contextlib.suppress(KeyboardInterrupt):
        while True:
            for event in found:
                (say_json if as_json else _show)(event)
            if not follow:
                return
            time.sleep(POLL)
            found = client.events(cursor)


def _show(event: Json) -> None:
    text = event["text"].replace("\n", "\n    ")  # so that no text can pass for an event of its own
    when = clock(event["at"], with_day=True)
    say(f"{when}  {event['agent'] or 'team':<10} {event['kind']:<14} {text}", _COLOURS.get(event["kind"]))
