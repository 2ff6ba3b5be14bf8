"""`send`, `mail` and `task`."""

import click

from ...config.text import one_line
from ..client import wording
from ..client.client import Client
from .options import agent_name, as_json, complete_name, text_argument
from .output import say, say_json, say_table

_SHOWN = 50
_ID = click.IntRange(1, 2**62)
_TEXT_MAY_START_WITH_A_DASH = {"ignore_unknown_options": True, "help_option_names": ["--help"]}


@click.command(context_settings=_TEXT_MAY_START_WITH_A_DASH)
@agent_name
@click.argument("text", nargs=-1, required=True)
@as_json
@click.pass_obj
def send(client: Client, name: str, text: tuple[str, ...], as_json: bool) -> None:
    """Send mail to an agent. A TEXT of - reads standard input."""
    from ..client import actions

    sent = actions.send(client, client.agent(name), text_argument(" ".join(text)))
    if as_json:
        say_json({"id": sent.id, "to": sent.to, "state": sent.state, "why": sent.why})
    else:
        say(wording.mail_sent(sent))


@click.command()
@click.argument("name", required=False, shell_complete=complete_name)
@as_json
@click.option("--last", type=_ID, metavar="N", help=f"Only the last N. Default: {_SHOWN}, or all with --json.")
@click.option("--release", type=_ID, metavar="ID", help="Let through mail that is held for its hop count.")
@click.pass_obj
def mail(client: Client, name: str | None, as_json: bool, last: int | None, release: int | None) -> None:
    """List the mail, or one agent's."""
    if release:
        from ..client import actions

        say(actions.release(client, release))
        return
    letters = client.mail(name and client.agent(name), last or (-1 if as_json else _SHOWN))
    if as_json:
        say_json(letters)
    elif not letters:
        say("There is no mail.")
    else:
        rows = []
        for letter in letters:
            state, text = wording.mail_state(letter), one_line(letter["text"], 50)
            rows.append([str(letter["id"]), letter["from"], letter["to"], state, text, letter["why"]])
        say_table(("ID", "FROM", "TO", "STATE", "TEXT", "WHY"), rows)


@click.group()
def task() -> None:
    """Add, assign, finish and list tasks."""


@task.command(context_settings=_TEXT_MAY_START_WITH_A_DASH)
@click.argument("text", nargs=-1, required=True)
@click.option("--to", metavar="NAME", help="Assign it at once.")
@click.pass_obj
def add(client: Client, text: tuple[str, ...], to: str | None) -> None:
    """Add a task. A TEXT of - reads standard input."""
    from ..client import actions

    say(actions.task(client, "add", text=text_argument(" ".join(text)), to=to and client.agent(to)))


@task.command()
@click.argument("id", type=_ID)
@agent_name
@click.pass_obj
def assign(client: Client, id: int, name: str) -> None:
    """Assign a task. An agent that is out of sight or down is refused."""
    from ..client import actions

    say(actions.task(client, "assign", id=id, to=client.agent(name)))


@task.command()
@click.argument("id", type=_ID)
@click.argument("result", nargs=-1)
@click.pass_obj
def done(client: Client, id: int, result: tuple[str, ...]) -> None:
    """Mark a task as done."""
    from ..client import actions

    say(actions.task(client, "done", id=id, text=text_argument(" ".join(result))))


@task.command("list")
@as_json
@click.pass_obj
def list_(client: Client, as_json: bool) -> None:
    """List the tasks."""
    tasks = client.tasks()
    if as_json:
        say_json(tasks)
    elif not tasks:
        say("There are no tasks.")
    else:
        rows = [[str(task["id"]), task["state"], task["assignee"] or "-", one_line(task["text"], 80)] for task in tasks]
        say_table(("ID", "STATE", "ASSIGNEE", "TEXT"), rows)
