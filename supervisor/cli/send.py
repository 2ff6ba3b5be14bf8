"""`send`."""

import contextlib
from typing import Any

import click

from ...config.errors import UserError
from ...config.names import title
from ..bus.messages import Accepted
from ..client import actions, wording
from ..client.client import Client
from .free_text import TextCommand, text_argument
from .options import agent_name, as_json
from .output import say, say_json
from .waits import CANNOT, NO_ANSWER, fail, tell, timeout_option, waiting

_NO_ANSWER = {
    "interrupted": (NO_ANSWER, "{}'s turn was interrupted before it had finished."),
    "failed": (NO_ANSWER, "{}'s turn ended in an API error."),
    "capped": (NO_ANSWER, "{}'s turn was cut short by a cap on spending."),
    "unknown": (CANNOT, "{} has been given the mail. It has no bridge, so inview cannot tell what it answers."),
}


@click.command(cls=TextCommand)
@agent_name
@click.argument("text", nargs=-1, required=True)
@click.option("--now", is_flag=True, help="Hand it over at the agent's next tool call, and not at the end of its turn.")
@click.option("--wait", is_flag=True, help="Wait for the agent's answer, and print only that on standard output.")
@timeout_option
@as_json
@click.pass_obj
def send(
    client: Client, name: str, text: tuple[str, ...], now: bool, wait: bool, timeout: float | None, as_json: bool
) -> None:
    """Send mail to an agent. A TEXT of - reads standard input.

    With --wait, it exits with 3 if the agent cannot answer, as when it is stopped, and with 4 if its turn is cut short.
    """
    if timeout is not None and not wait:
        raise click.UsageError("--timeout goes only with --wait.")
    name, body = client.agent(name), text_argument(text)
    if wait:
        _send_and_wait(client, name, body, now, timeout, as_json)
        return
    sent = actions.send(client, name, body, urgent=now)
    if as_json:
        say_json(_record(client, sent, now))
    else:
        say(_report(client, sent, now))


def _why_not_now(client: Client, sent: Accepted) -> str | None:
    from ..client.urgent_mail import why_not_now

    return why_not_now(client, sent)


def _record(client: Client, sent: Accepted, now: bool) -> dict[str, Any]:
    record: dict[str, Any] = {"id": sent.id, "to": sent.to, "state": sent.state, "why": sent.why}
    return record | {"now": not _why_not_now(client, sent)} if now else record


def _report(client: Client, sent: Accepted, now: bool) -> str:
    report = wording.mail_sent(sent)
    if now and (why := _why_not_now(client, sent)):
        return f"{report} It cannot arrive before the end of a turn, because {why}."
    return f"{report} In a turn, that is at its next tool call." if now and sent.state == "queued" else report


def _send_and_wait(client: Client, name: str, body: str, now: bool, timeout: float | None, as_json: bool) -> None:
    from ..client import inbox, turns, wait_for_agent, wait_for_answer
    from ..client.agent_caller import runs_under_an_agent

    with waiting(client, None, "Nothing was sent."):
        wait_for_agent.refuse_own_tool(client, name)
    sent = actions.send(client, name, body, urgent=now, alone=True)
    with waiting(client, timeout, f"Mail {sent.id} has not been taken back. `inview mail` shows its state.") as loop:
        tell(_report(client, sent, now))
        answer = wait_for_answer.wait(client, sent.id, name, loop)
    outcome = answer.turn.outcome
    if as_json:
        say_json({"id": sent.id, "to": sent.to, "answered_by": answer.agent, "outcome": outcome, "answer": answer.text})
    elif answer.text:
        say(answer.text)
    elif outcome == "done":
        tell(f"{title(answer.agent)} has finished, with no message that inview could read.")
    turns.note_printed(client, answer.agent, answer.turn.id)
    if not runs_under_an_agent():
        with contextlib.suppress(UserError):
            inbox.mark_read(client, [reply["id"] for reply in answer.replies])
    if outcome != "done":
        status, why = _NO_ANSWER[outcome]
        fail(status, why.format(title(answer.agent)))
