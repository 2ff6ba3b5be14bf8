"""`inbox`."""

import sys

import click

from ...config.errors import UserError
from ...config.names import title
from ...config.text import quote_block
from ..client.client import Client
from ..client.wording import clock
from ..storage.records import InboxRecord
from .options import as_json
from .output import say, say_json


@click.command()
@click.option("--all", "read_too", is_flag=True, help="Also show what you have read.")
@as_json
@click.option(
    "--mark-read/--keep-unread",
    "marks",
    default=None,
    help="Whether what is printed counts as read. By default it does, except with --json.",
)
@click.pass_obj
def inbox(client: Client, read_too: bool, as_json: bool, marks: bool | None) -> None:
    """Read your mail and task reports. To answer one, use `inview send`."""
    if sys.stdout is None:  # Click would print nothing, and raise nothing.
        raise UserError("Standard output is closed, so nothing was shown or marked as read.")
    letters = client.inbox(unread_only=not read_too)
    if as_json:
        say_json(letters)
    elif letters:
        _show(letters, flags_unread=read_too)
    elif not read_too and client.inbox(last=1):
        say("There is nothing new. `inview inbox --all` shows what you have read.")
    else:
        say("Your inbox is empty.")
    # Each line is flushed as it is printed, so a closed pipe or a full disk has ended the command by now.
    if marks is None:
        marks = not as_json
    if marks and (unread := [letter["id"] for letter in letters if not letter["read"]]):
        _mark(client, unread)


def _show(letters: list[InboxRecord], flags_unread: bool) -> None:
    for letter in letters:
        what = "Report" if letter["kind"] == "report" else "Mail"
        heading = f"{what} {letter['id']} from {title(letter['from'])}, {clock(letter['accepted_at'], with_day=True)}"
        if letter is not letters[0]:
            say()
        say(f"{heading} (new)" if flags_unread and not letter["read"] else heading, bold=True)
        say(quote_block(letter["text"].rstrip()))


def _mark(client: Client, numbers: list[int]) -> None:
    from ..client.agent_caller import runs_under_an_agent
    from ..client.inbox import mark_read

    if runs_under_an_agent():
        click.echo("This stays unread, since it was an agent's shell that looked.", err=True)
        return
    try:
        mark_read(client, numbers)
    except UserError as error:
        raise UserError(f"It could not be marked as read. {error}") from None
