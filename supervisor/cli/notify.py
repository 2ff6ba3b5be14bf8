"""`notify test`, and what `up` says about reaching the owner."""

import contextlib
from collections.abc import Sequence

import click

from ...config.errors import UserError
from ...config.loader import notify_in
from ...config.team import Team
from ...config.text import inert
from ..client.client import Client
from ..notify import desktop
from ..notify.carriers import url_problem
from ..notify.destinations import DESKTOP, NO_DESTINATION, Destination, destinations
from ..notify.notices import Notice
from ..notify.notifier import team_name
from ..notify.sender import Sender
from ..notify.sending import SendJob
from .output import say


@click.group()
def notify() -> None:
    """Try the ways in which inview reaches you."""


@notify.command()
@click.pass_obj
def test(client: Client) -> None:
    """Send a test message to the desktop and to each URL. Exits with 1 if any fails."""
    if not (everywhere := _in_reach(*notify_in(client.config))):
        raise UserError(NO_DESTINATION)
    notice = Notice(f"Test from {inert(team_name(client.config))}", "This is how inview tells you that it needs you.")
    with contextlib.closing(Sender()) as sender:
        attempts = {to.name: sender.send(to, SendJob(to.url, notice)) for to in everywhere}
        for name, attempt in attempts.items():
            attempt.wait(None)
            if attempt.error:
                say(f"{name}: failed, because {attempt.error}.", "red")
            else:
                say(f"{name}: sent.")
    if any(attempt.error for attempt in attempts.values()):
        raise SystemExit(1)


def _in_reach(urls: Sequence[str], on_desktop: bool) -> list[Destination]:
    return [to for to in destinations(urls, on_desktop) if to.name != DESKTOP or desktop.is_logged_in()]


def warn_if_unreachable(team: Team) -> None:
    is_reachable = False
    for to in _in_reach(team.notify, team.notify_desktop):
        if to.variable_error:  # `status` has just shown it.
            continue
        if problem := url_problem(to.url):
            say(f"Cannot notify {to.name}: {problem}.", "red")
        else:
            is_reachable = True
    if not is_reachable:
        say(NO_DESTINATION, "yellow")
