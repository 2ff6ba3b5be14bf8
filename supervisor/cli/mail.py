"""`mail` and `task`."""

import contextlib
from collections.abc import Iterable
from typing import Literal

import click
from click.shell_completion import CompletionItem

from ...config.errors import UserError
from ...config.names import OWNER
from ...config.text import one_line
from ..client import wording
from ..client.client import Client
from ..storage.records import MailRecord, TaskRecord
from .free_text import TextCommand, text_argument
from .options import agent_name, as_json, complete_name
from .output import say, say_json, say_table

_SHOWN, _SEARCHED = 50, 2000
_ID = click.IntRange(1, 2**62)


def _completions(typed: str, records: Iterable[MailRecord | TaskRecord]) -> list[CompletionItem]:
    matching = [record for record in records if str(record["id"]).startswith(typed)]
    return [CompletionItem(str(record["id"]), help=one_line(record["text"], 60)) for record in matching[-_SHOWN:]]


def _complete_mail(context: click.Context, _: click.Parameter, typed: str) -> list[CompletionItem]:
    with contextlib.suppress(UserError, OSError):
        letters = Client(context.find_root().params.get("config")).mail(last=_SEARCHED)
        waiting = (one for one in letters if not one["delivered_at"] and one["state"] != "cancelled")
        return _completions(typed, (one for one in waiting if one["to"] != OWNER))
    return []


def _complete_task(context: click.Context, _: click.Parameter, typed: str) -> list[CompletionItem]:
    with contextlib.suppress(UserError, OSError):
        tasks = Client(context.find_root().params.get("config")).tasks()
        return _completions(typed, (one for one in tasks if one["state"] == "open" or context.info_name == "rm"))
    return []


_task_id = click.argument("id", type=_ID, shell_complete=_complete_task)


def _take_back(client: Client, what: Literal["mail", "task"], number: int, as_json: bool) -> bool:
    """Returns whether it was in time."""
    from ..client import actions

    taken = actions.take_back(client, what, number)
    if as_json:
        say_json({"id": number, "in_time": taken.in_time, "told": taken.told, "why": taken.text})
    else:
        say(taken.text)
    return taken.in_time


@click.command()
@click.argument("name", required=False, shell_complete=complete_name)
@as_json
@click.option("--last", type=_ID, metavar="N", help=f"Only the last N. Default: {_SHOWN}, or all with --json.")
@click.option("--release", type=_ID, metavar="ID", help="Let through mail that is held for its hop count.")
@click.option(
    "--cancel",
    type=_ID,
    metavar="ID",
    shell_complete=_complete_mail,
    help="Take mail back. Exits with 1 if an engine has been handed it already.",
)
@click.pass_obj
def mail(
    client: Client, name: str | None, as_json: bool, last: int | None, release: int | None, cancel: int | None
) -> None:
    """List the mail, or one agent's."""
    if cancel:
        if name or last or release:
            raise click.UsageError("--cancel takes one ID, and goes with no NAME, --last or --release.")
        if not _take_back(client, "mail", cancel, as_json):
            raise SystemExit(1)
        return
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
    """Add, assign, finish, remove and list tasks."""


@task.command(cls=TextCommand)
@click.argument("text", nargs=-1, required=True)
@click.option("--to", metavar="NAME", shell_complete=complete_name, help="Assign it at once.")
@click.pass_obj
def add(client: Client, text: tuple[str, ...], to: str | None) -> None:
    """Add a task. A TEXT of - reads standard input."""
    from ..client import actions

    say(actions.task(client, "add", text=text_argument(text), to=to and client.agent(to)))


@task.command()
@_task_id
@agent_name
@click.pass_obj
def assign(client: Client, id: int, name: str) -> None:
    """Assign a task. An agent that is out of sight or down is refused."""
    from ..client import actions

    say(actions.task(client, "assign", id=id, to=client.agent(name)))


@task.command(cls=TextCommand)
@_task_id
@click.argument("result", nargs=-1)
@click.pass_obj
def done(client: Client, id: int, result: tuple[str, ...]) -> None:
    """Mark a task as done."""
    from ..client import actions

    say(actions.task(client, "done", id=id, text=text_argument(result)))


@task.command()
@_task_id
@as_json
@click.pass_obj
def rm(client: Client, id: int, as_json: bool) -> None:
    """Remove a task. An agent that has it is told to stop."""
    _take_back(client, "task", id, as_json)


@task.command("list")
@as_json
@click.pass_obj
def list_(client: Client, as_json: bool) -> None:
    """List the tasks, with the start of each report. `inview inbox --all` and --json have them whole."""
    tasks = client.tasks()
    if as_json:
        say_json(tasks)
    elif not tasks:
        say("There are no tasks.")
    else:
        _show_tasks(tasks)


def _show_tasks(tasks: list[TaskRecord]) -> None:
    headings, width = ["ID", "STATE", "ASSIGNEE", "TEXT"], 80
    if any(task["result"] for task in tasks):
        headings, width = [*headings, "REPORT"], 50
    rows = []
    for task in tasks:
        text, report = one_line(task["text"], width), one_line(task["result"] or "", 100)
        rows.append([str(task["id"]), task["state"], task["assignee"] or "-", text, report][: len(headings)])
    say_table(headings, rows)
