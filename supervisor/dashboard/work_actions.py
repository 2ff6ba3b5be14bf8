"""What the keys do with mail and tasks: the forms, taking work back, and reading the inbox."""

from collections import defaultdict
from collections.abc import Callable, Hashable, Sequence
from typing import Literal

from ...config.errors import UserError
from ...config.names import title
from ...config.text import one_line
from ..client import actions, inbox, wording
from ..client.client import Client
from ..storage.records import InboxRecord, MailRecord, TaskRecord
from .dialogs import ConfirmDialog, Drafts, FormDialog
from .listings import LISTINGS
from .reader import TextDialog
from .runner import ActionRunner

FormAction = Callable[[Client, str, str], str]  # It is given the agent's name and the text that were typed.


class WorkActions:
    def __init__(self, runner: ActionRunner, names: Callable[[], Sequence[str]]) -> None:
        self._runner, self._names = runner, names
        self._drafts: defaultdict[Hashable, Drafts] = defaultdict(dict)

    async def send(self, to: str) -> None:
        await self._open_form("send", "Send mail", _send, to, "Text")

    async def reply(self, mail: InboxRecord) -> None:
        def send(client: Client, _to: str, text: str) -> str:
            outcome = _send(client, mail["from"], text)
            self._runner.app.call_from_thread(self._mark_read, mail)
            return outcome

        heading = f"Reply to {title(mail['from'])}: {one_line(mail['text'], 50)}"
        await self._open_form(("reply", mail["id"]), heading, send, None, "Text")

    async def add_task(self) -> None:
        def add(client: Client, to: str, text: str) -> str:
            return actions.task(client, "add", text=_not_empty(text), to=client.agent(to) if to else None)

        await self._open_form("add", "Add a task, for an agent or for nobody yet", add, "", "Text")

    async def assign_task(self, task: TaskRecord, to: str) -> None:
        def assign(client: Client, to: str, _text: str) -> str:
            return actions.task(client, "assign", id=task["id"], to=client.agent(to))

        await self._open_form("assign", f"Give task {task['id']}: {one_line(task['text'], 50)}", assign, to, None)

    async def finish_task(self, task: TaskRecord) -> None:
        def finish(client: Client, _to: str, result: str) -> str:
            return actions.task(client, "done", id=task["id"], text=result)

        heading = f"Finish task {task['id']}: {one_line(task['text'], 50)}"
        await self._open_form(("finish", task["id"], task["created_at"]), heading, finish, None, "Result, if any")

    def take_back(self, what: Literal["mail", "task"], record: MailRecord | TaskRecord) -> None:
        number = record["id"]
        description = f"Cancel mail {number}" if what == "mail" else f"Remove task {number}"

        def call(client: Client) -> str:
            taken = actions.take_back(client, what, number)
            if what == "mail" and not taken.in_time:
                raise UserError(taken.text)
            return taken.text

        def start(agreed: bool | None) -> None:
            if agreed:
                self._runner.start((what, number), description, call)

        self._runner.app.push_screen(ConfirmDialog(f"{description}?", one_line(record["text"], 300)), start)

    def read_inbox(self, mail: InboxRecord) -> None:
        async def on_closed(wants_to_reply: bool | None) -> None:
            if wants_to_reply:
                await self.reply(mail)

        self._runner.app.push_screen(TextDialog("Inbox", LISTINGS["inbox"].in_full(mail), may_reply=True), on_closed)
        self._mark_read(mail)

    def _mark_read(self, mail: InboxRecord) -> None:
        if not mail["read"]:
            self._runner.start(("read", mail["id"]), "", lambda client: inbox.mark_read(client, [mail["id"]]))

    async def _open_form(self, key: Hashable, heading: str, act: FormAction, to: str | None, label: str | None) -> None:
        """Text that is cancelled is kept, for when the form with this `key` is opened for the same agent."""

        async def submit(to: str, text: str) -> None:
            await self._runner.carry_out(lambda client: act(client, to, text))

        await self._runner.app.push_screen(FormDialog(heading, submit, self._names(), to, label, self._drafts[key]))


def _send(client: Client, to: str, text: str) -> str:
    return wording.mail_sent(actions.send(client, client.agent(to), _not_empty(text)))


def _not_empty(text: str) -> str:
    if not text.strip():
        raise UserError("There is no text yet.")
    return text
