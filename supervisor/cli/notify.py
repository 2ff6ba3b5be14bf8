"""`notify test`, and what `up` says about reaching the owner."""

import click

from ...config.errors import UserError
from ...config.loader import notify_in
from ...config.team import Team
from ...config.text import inert
from ..client.client import Client
from ..notify.carriers import url_problem
from ..notify.destinations import NO_DESTINATION, destinations
from ..notify.notices import Notice
from ..notify.notifier import team_name
from ..notify.sending import SendAttempt
from .output import say


@click.group()
def notify() -> None:
    """Try the ways in which inview reaches you."""


@notify.command()
@click.pass_obj
def test(client: Client) -> None:
    """Send a test message to the desktop and to each URL. Exits with 1 if any fails."""
    if not (everywhere := destinations(*notify_in(client.config))):
        raise UserError(NO_DESTINATION)
    notice = Notice(f"Test from {inert(team_name(client.config))}", "This is how inview tells you that it needs you.")
    attempts = {to.name: SendAttempt(to, notice) for to in everywhere}
    for name, attempt in attempts.items():
        attempt.wait(None)
        if attempt.error:
            say(f"{name}: failed, because {attempt.error}.", "red")
        else:
            say(f"{name}: sent.")
    if any(attempt.error for attempt in attempts.values()):
        raise SystemExit(1)


def warn_if_unreachable(team: Team) -> None:
    is_reachable = False
    for to in destinations(team.notify, team.notify_desktop):
        if to.variable_error:  # `status` has just shown it.
            continue
        if problem := url_problem(to.url):
            say(f"Cannot notify {to.name}: {problem}.", "red")
        else:
            is_reachable = True
    if not is_reachable:
        say(NO_DESTINATION, "yellow")
