"""`up`, `down` and `reload`."""

import signal
import time

import click

from ...config.words import Refusal, count
from .. import lifecycle
from ..client import Client
from .common import clock, say
from .notify import warn_if_out_of_reach
from .status import show_status


@click.command()
@click.option("-d", "--detach", is_flag=True, help="Return once the services answer, and leave the team running.")
@click.pass_obj
def up(client: Client, detach: bool) -> None:
    """Start the team, or take back one whose supervisor was killed."""
    cursor: dict[str, int] = {}
    client.events(cursor, last=1)
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        team = lifecycle.up(client)
        say(f"The team is up, with {count(len(team.agents), 'agent')}.")
        show_status(client.status())
        warn_if_out_of_reach(team)
        while not detach and client.pid("supervisor"):
            for event in client.events(cursor):
                say(f"{clock(event['at'])}  {event['agent'] or 'team'}: {event['text']}")
            time.sleep(0.2)
    except KeyboardInterrupt:
        _stop(client)
        return
    if not detach and client.running:
        raise Refusal("The supervisor has died. The agents keep running, and `inview up` takes them back.")


@click.command()
@click.pass_obj
def down(client: Client) -> None:
    """Stop the team. Conversations and mail are kept for the next `up`."""
    _stop(client)


def _stop(client: Client) -> None:
    was_running, names = client.running, client.names()
    lifecycle.down(client)
    say("The team is down." if was_running else "The team is not running.")
    for name, command in lifecycle.resume_commands(client.places, names).items():
        say(f"  {name}: {command}")


@click.command()
@click.pass_obj
def reload(client: Client) -> None:
    """Apply the config's changes, leaving the other agents alone."""
    say(lifecycle.reload(client))
