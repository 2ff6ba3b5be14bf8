"""`notify test`, and what `up` says about reaching the owner."""

import click

from ...config.errors import UserError
from ...config.loader import notify_in
from ...config.team import Team
from ...config.text import inert
from ..client.client import Client
from ..notify.carriers import NOT_UNDERSTOOD, url_problem
from ..notify.destinations import NO_WAY, destinations
from ..notify.news import Notice
from ..notify.notifier import team_name
from ..notify.sending import Sending
from .common import say


@click.group()
def notify() -> None:
    """Try the ways in which inview reaches you."""


@notify.command()
@click.pass_obj
def test(client: Client) -> None:
    """Send a test message to the desktop and to each URL. Exits with 1 if any fails."""
    if not (everywhere := destinations(*notify_in(client.config))):
        raise UserError(NO_WAY)
    notice = Notice(f"Test from {inert(team_name(client.config))}", "This is how inview tells you that it needs you.")
    tries = {to.name: Sending(to, notice) for to in everywhere}
    for name, sending in tries.items():
        sending.wait(None)
        say(f"{name}: failed, because {sending.error}." if sending.error else f"{name}: sent.", sending.error and "red")
    if any(sending.error for sending in tries.values()):
        raise SystemExit(1)


def warn_if_out_of_reach(team: Team) -> None:
    problems = {to.name: to.unset or url_problem(to.url) for to in destinations(team.notify, team.notify_desktop)}
    for name, problem in problems.items():
        if problem == NOT_UNDERSTOOD:  # `status` has shown the variables that are not set.
            say(f"Cannot notify {name}: {problem}.", "red")
    if all(problems.values()):
        say(NO_WAY, "yellow")
