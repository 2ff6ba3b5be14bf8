"""`answer`: allow or deny the permission request on an agent's card."""

import sys
import termios

import click

from ...config.errors import UserError
from ...config.names import title
from ...config.text import quote_block
from ..bus.messages import Dialog, only_at_terminal
from ..client import answers, shown_requests
from ..client.agent_caller import refuse_agents
from ..client.client import Client
from ..client.shown_requests import Shown
from .options import agent_name
from .output import say


@click.command()
@agent_name
@click.argument("verdict", type=click.Choice(["allow", "deny"]), metavar="allow|deny")
@click.option("--reason", metavar="TEXT", default="", help="What the model is told of a refusal.")
@click.option("--request", "request_id", metavar="ID", help="Answer only this request. Its card gives the id.")
@click.pass_obj
def answer(client: Client, name: str, verdict: str, reason: str, request_id: str | None) -> None:
    """Allow or deny the permission request on an agent's card.

    A request that this terminal has not been shown in full is shown first. An answer that comes too late does
    nothing, and exits with 1.
    """
    allow = verdict == "allow"
    if allow and reason:
        raise click.UsageError("--reason goes only with deny, since an engine passes on no words with an approval.")
    refuse_agents()
    name = client.agent(name)
    dialog = answers.open_request(client, name, request_id)
    if not dialog.answerable:
        _show(name, dialog)
        raise UserError(only_at_terminal(name))
    if not _was_seen(client, name, dialog, allow, by_id=request_id is not None):
        _show(name, dialog)
        shown_requests.note(client.paths, name, Shown(dialog.id, True))
        _confirm(name, verdict, dialog)
    say(answers.answer(client, name, dialog.id, allow, reason))


def _was_seen(client: Client, name: str, dialog: Dialog, allow: bool, by_id: bool) -> bool:
    """A refusal needs no reading, but one that was meant for an earlier request must not hit this one."""
    shown = shown_requests.last_shown(client.paths, name)
    if not allow:
        return by_id or shown is None or shown.id == dialog.id
    if shown == Shown(dialog.id, True):
        return True
    if not by_id or dialog.was_requoted:
        return False
    on_card = client.row(name)["dialog"]
    return on_card is not None and on_card["id"] == dialog.id and on_card["is_whole"]


def _show(name: str, dialog: Dialog) -> None:
    say(f"{title(name)} {dialog.action}{':' if dialog.quote else '.'}", bold=True)
    if dialog.quote:
        say(quote_block(dialog.quote))


def _confirm(name: str, verdict: str, dialog: Dialog) -> None:
    if not (sys.stdin.isatty() and sys.stdout.isatty()):
        raise UserError(
            f"Nothing was answered, since this request had not been shown here in full. Now that it has: "
            f"`inview answer {name} {verdict} --request {dialog.id}`"
        )
    termios.tcflush(sys.stdin, termios.TCIFLUSH)  # What was typed before the request appeared is no answer to it.
    lines = dialog.quote.count("\n") + 1
    if not click.confirm(f"{verdict.capitalize()} this{f' ({lines:,} lines)' if lines > 1 else ''}?"):
        raise UserError("Nothing was answered.")
