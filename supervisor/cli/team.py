"""`up`, `down` and `reload`."""

import contextlib
import json
import os
import signal
import sys
import time
from pathlib import Path

import click

from ...config.errors import UserError
from ...config.names import OWNER, title
from ...config.paths import Paths
from ...config.text import count, one_line
from ..attach.owner_terminal import ask_for_colours
from ..client import actions, team_control
from ..client.client import Client
from ..client.find_state import state_left_up
from ..keeper import spared
from ..storage.records import EventCursor
from .journal import show_event
from .notify import warn_if_unreachable
from .only_copies import warn_of_only_copies
from .output import say
from .status import show_status

_MOST_NAMED = 5


class Terminated(BaseException):
    """Raised at SIGTERM, which stops the team with no question asked."""


def _terminate(*_: object) -> None:
    raise Terminated


@click.command()
@click.option("-d", "--detach", is_flag=True, help="Return once the services answer, and leave the team running.")
@click.pass_obj
def up(client: Client, detach: bool) -> None:
    """Start the team, or take back one whose supervisor was killed."""
    was_up, began = client.pid("supervisor"), time.time()
    signal.signal(signal.SIGTERM, _terminate)
    try:
        owners_colours = ask_for_colours() if _is_in_foreground_terminal() else None
        team = team_control.up(client, owners_colours=owners_colours, tell=say)
        cursor: EventCursor = {}
        client.events(cursor, last=1)  # The table covers what has happened so far.
        say(f"The team is up, with {count(len(team.agents), 'agent')}.")
        _show_work_left(client, began)
        show_status(client.status())
        warn_if_unreachable(team)
        if not detach:
            _follow(client, cursor, width=max(map(len, [OWNER, *team.agents])))
    except (KeyboardInterrupt, Terminated):
        if was_up and was_up == client.pid("supervisor"):  # A second `up` has no team of its own to stop.
            raise click.Abort from None
        for number in (signal.SIGINT, signal.SIGTERM):
            signal.signal(number, signal.SIG_IGN)
        if _is_in_foreground_terminal():
            say("\nStopping the team...")
        _stop(client)


def _follow(client: Client, cursor: EventCursor, width: int) -> None:
    """Returns when the team is down, or the owner leaves it running."""
    if _is_in_foreground_terminal():
        say("\nCtrl-C stops the team; closing this terminal does not. In another one, try `inview top`.\n")
    while client.pid("supervisor"):
        try:
            for event in client.events(cursor):
                show_event(event, width)
            time.sleep(0.2)
        except KeyboardInterrupt:
            answer = _ask_before_stopping(client)
            if answer in ("y", "yes"):
                raise
            if answer in ("d", "detach"):
                say("The team keeps running. To stop it: `inview down`")
                return
            say("The team keeps running.")
    if client.running:
        raise UserError("The supervisor has died. The agents keep running, and `inview up` takes them back.")
    say("The team is down.")


def _is_in_foreground_terminal() -> bool:
    try:
        return sys.stdout.isatty() and os.tcgetpgrp(0) == os.getpgrp()
    except OSError:
        return False


def _ask_before_stopping(client: Client) -> str:
    """A second Ctrl-C insists, and so is not caught."""
    working = [title(row["name"]) for row in client.status()["agents"] if row["activity"] in ("working", "blocked")]
    if not (working and _is_in_foreground_terminal()):
        return "yes"
    who = ", ".join(working) if len(working) <= _MOST_NAMED else count(len(working), "agent")
    say(f"\n{who} {'is' if len(working) == 1 else 'are'} still working. The next `up` continues each conversation.")
    click.echo("Stop the team? [y]es, [N]o, or [d]etach and leave it running: ", nl=False)
    try:
        return sys.stdin.buffer.readline().decode(errors="replace").strip().lower()
    except OSError:  # The terminal has hung up.
        return "no"


@click.command()
@click.pass_obj
def down(client: Client) -> None:
    """Stop the team. Conversations and mail are kept for the next `up`."""
    with contextlib.closing(Client(client.config, state_left_up(client.config))) as team:
        _stop(team)


def _stop(client: Client) -> None:
    say("The team is down." if team_control.down(client) else "The team is not running.")
    if left := spared.still_running(client.paths):
        say("\nLeft running, since you may be using them:", bold=True)
        for one in left:
            say(f"  {one_line(one.program)}, pid {one.pid}, which {title(one.agent)} started")
    if commands := team_control.resume_commands(client.paths, _last_names(client.paths)):
        say("\nTo continue a conversation without inview:", bold=True)
        for name, command in commands.items():
            say(f"  {name + ':':{max(map(len, commands)) + 1}} {command}")
    warn_of_only_copies(client.paths)


def _last_names(paths: Paths) -> list[str]:
    """The team as it last ran, whatever its config says now."""
    try:
        return list(json.loads(Path(paths.team).read_bytes())["agents"])
    except (OSError, ValueError):
        return []


@click.command()
@click.pass_obj
def reload(client: Client) -> None:
    """Apply the config's changes, leaving the other agents alone."""
    began = time.time()
    say(team_control.reload(client))
    _show_work_left(client, began)


def _show_work_left(client: Client, since: float) -> None:
    for news in actions.work_left(client, since):
        say(news)
