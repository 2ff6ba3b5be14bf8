"""`wait`."""

import contextlib

import click

from ...config.errors import UserError
from ...config.names import title
from ...config.text import quote_block
from ..client import answers, shown_requests, turns, wait_for_agent
from ..client.client import Client
from ..client.status import AgentRow, DialogRow
from ..client.wait_for_agent import Reached, State
from .options import agent_name, as_json
from .output import say, say_json
from .waits import timeout_option, waiting

_LAST_TURN = {
    "interrupted": " Its last turn was interrupted.",
    "failed": " Its last turn ended in an API error.",
    "capped": " Its last turn was cut short by a cap.",
}


@click.command()
@agent_name
@click.option("--until", type=click.Choice(["idle", "blocked"]), help="Wait only for this. Default: either.")
@timeout_option
@as_json
@click.pass_obj
def wait(client: Client, name: str, until: State | None, timeout: float | None, as_json: bool) -> None:
    """Wait until an agent is idle or needs you.

    It is idle once it has finished its work and has no mail waiting, and blocked at a dialog. Prints its last message
    or its request. Exits with 3 if it cannot get there, as when it is stopped, down or out of sight.
    """
    name = client.agent(name)
    with waiting(client, timeout) as loop:
        reached = wait_for_agent.wait(client, name, (until,) if until else ("idle", "blocked"), loop)
    turn, dialog = reached.turn, _whole_dialog(client, reached.row) if reached.state == "blocked" else None
    if as_json:
        outcome = turn.outcome if turn else None
        say_json(
            {
                "name": name,
                "state": reached.state,
                "outcome": outcome,
                "last_message": reached.message,
                "dialog": dialog,
            }
        )
    elif reached.state == "blocked":
        _say_request(reached.row, dialog)
    else:
        _say_idle(reached)
    if dialog:
        shown_requests.note_rows(client.paths, [{**reached.row, "dialog": dialog}])
    if turn:
        turns.note_printed(client, name, turn.id)


def _whole_dialog(client: Client, row: AgentRow) -> DialogRow | None:
    if (dialog := row["dialog"]) and not dialog["is_whole"]:
        with contextlib.suppress(UserError):  # It may have been answered meanwhile.
            return {**dialog, "quote": answers.whole_request(client, row["name"], dialog["id"]), "is_whole": True}
    return dialog


def _say_request(row: AgentRow, dialog: DialogRow | None) -> None:
    action = dialog["action"] if dialog else f"is at {row['detail'] or 'a dialog'}"
    quote = dialog["quote"] if dialog else ""
    say(f"{title(row['name'])} is blocked: it {action}{':' if quote else '.'}", bold=True)
    if quote:
        say(quote_block(quote))


def _say_idle(reached: Reached) -> None:
    ending = _LAST_TURN.get(reached.turn.outcome, "") if reached.turn else ""
    if reached.message:
        ending = " Its last message:"
    say(f"{title(reached.row['name'])} is idle.{ending}", bold=True)
    if reached.message:
        say(reached.message)
