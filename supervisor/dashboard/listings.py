"""The Mail, Tasks, History and Inbox pages: how each fetches its records, lists them and shows one in full."""

import time
from collections.abc import Callable, Hashable
from dataclasses import dataclass
from typing import Any, Generic, TypeVar

from ...config.text import one_line
from ..client.client import Client
from ..client.wording import clock, in_words, mail_state
from ..storage.records import EventRecord, InboxRecord, MailRecord, TaskRecord
from .cells import Line, cell

MOST_LISTED = 200

Record = TypeVar("Record", MailRecord, InboxRecord, TaskRecord, EventRecord)


@dataclass(frozen=True, kw_only=True)
class Listing(Generic[Record]):
    """`columns` gives each heading's width. One more column holds the record's text."""

    fetch: Callable[[Client], list[Record]]
    columns: dict[str, int]
    cells: Callable[[Record], tuple[str, ...]]
    key: Callable[[Record], Hashable]
    in_full: Callable[[Record], str]
    empty: str
    style: Callable[[Record], str] = lambda record: "none"
    text: Callable[[Record], str] = lambda record: record["text"] or ""
    caption: Callable[[Record], str] = lambda record: ""

    def heading(self, width: int) -> Line:
        return [*map(cell, self.columns, self.columns.values()), cell("TEXT", 4)]

    def line(self, record: Record, width: int) -> Line:
        widths = [*self.columns.values(), width - sum(self.columns.values()) - len(self.columns)]
        texts = (*self.cells(record), self.text(record))
        return [cell(*pair, self.style(record)) for pair in zip(texts, widths, strict=True)]


def _mail_in_full(mail: MailRecord) -> str:
    state = ": ".join(filter(None, (mail_state(mail), mail["why"])))
    return f"Mail {mail['id']} from {mail['from']} to {mail['to']} is {state}\n\n{mail['text']}"


def _task_in_full(task: TaskRecord) -> str:
    heading = f"Task {task['id']}, from {task['creator']} for {task['assignee'] or 'nobody yet'}, is {task['state']}"
    return f"{heading}\n\n{task['text']}" + (f"\n\nReport: {task['result']}" if task["result"] else "")


def _task_and_report(task: TaskRecord) -> str:
    """A finished task is cut short, so that its report shows."""
    return f"{one_line(task['text'], 24)} → {task['result'][:1000]}" if task["result"] else task["text"]


def _inbox(client: Client) -> list[InboxRecord]:
    """Unread mail is listed however old it is."""
    by_id = {mail["id"]: mail for mail in (*client.inbox(unread_only=True), *client.inbox(last=MOST_LISTED))}
    return [by_id[id] for id in sorted(by_id, reverse=True)]


def _inbox_in_full(mail: InboxRecord) -> str:
    return f"Mail {mail['id']} from {mail['from']}, {clock(mail['accepted_at'], with_day=True)}\n\n{mail['text']}"


def _event_in_full(event: EventRecord) -> str:
    return f"{time.ctime(event['at'])}  {event['agent'] or ''}  {event['kind']}\n\n{event['text']}"


LISTINGS: dict[str, Listing[Any]] = {
    "mail": Listing[MailRecord](
        fetch=lambda client: client.mail(last=MOST_LISTED)[::-1],
        columns={"ID": 5, "AT": 8, "FROM": 10, "TO": 10, "STATE": 9},
        cells=lambda mail: (str(mail["id"]), clock(mail["accepted_at"]), mail["from"], mail["to"], mail["state"]),
        key=lambda mail: mail["id"],
        in_full=_mail_in_full,
        empty="There is no mail. Press s to send some.",
        style=lambda mail: "bold yellow" if mail["state"] == "held" else "none",
        caption=lambda mail: mail["why"],
    ),
    "tasks": Listing[TaskRecord](
        fetch=lambda client: sorted(client.tasks(), key=lambda task: (task["state"] == "done", -task["id"])),
        columns={"ID": 5, "STATE": 5, "ASSIGNEE": 12},
        cells=lambda task: (str(task["id"]), task["state"], task["assignee"] or "-"),
        key=lambda task: task["id"],
        in_full=_task_in_full,
        text=_task_and_report,
        empty="There are no tasks. Press t to add one.",
        style=lambda task: "dim" if task["state"] == "done" and not task["result"] else "none",
    ),
    "history": Listing[EventRecord](
        fetch=lambda client: client.events({}, MOST_LISTED)[::-1],
        columns={"AT": 8, "AGENT": 10, "KIND": 14},
        cells=lambda event: (clock(event["at"]), event["agent"] or "-", in_words(event["kind"])),
        key=lambda event: tuple(event.values()),
        in_full=_event_in_full,
        empty="Nothing has happened yet.",
    ),
    "inbox": Listing[InboxRecord](
        fetch=_inbox,
        columns={"": 3, "AT": 12, "FROM": 10},
        cells=lambda mail: ("" if mail["read"] else "new", clock(mail["accepted_at"], True)[:-3], mail["from"]),
        key=lambda mail: mail["id"],
        in_full=_inbox_in_full,
        empty="Nobody has written to you yet.",
        style=lambda mail: "none" if mail["read"] else "bold",
    ),
}
