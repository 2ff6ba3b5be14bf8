"""The stored records as the read-only queries return them. Their keys are the ones that `--json` prints.

This file imports no SQLite, so that `status` can use the types and stay fast.
"""

from typing import TypedDict

from ..bus.card_kinds import CardKind


class CardRecord(TypedDict):
    """`bus.messages.Card` explains the fields."""

    id: int
    agent: str | None
    kind: CardKind  # It is read as a plain string, which compares and hashes like the member.
    text: str
    opened_at: float
    closed_at: float | None
    subject: str
    source: str
    reason: str | None
    dismissed: bool
    restarted: bool
    reopened_at: float | None
    cause: str | None


MailRecord = TypedDict(
    "MailRecord",
    {
        "id": int,
        "from": str,
        "to": str,
        "text": str,
        "state": str,
        "why": str,
        "kind": str,
        "forwarded_to": str | None,
        "accepted_at": float,
        "delivered_at": float | None,
    },
)


class InboxRecord(MailRecord):
    """Its `kind` is `mail` or `report`."""

    read: bool
    task: int | None  # the task that a report is on


class UnreadRecord(TypedDict):
    id: int
    accepted_at: float
    sender: str
    is_report: bool


class TaskRecord(TypedDict):
    id: int
    text: str
    creator: str
    assignee: str | None
    state: str
    result: str | None
    created_at: float
    done_at: float | None


class SpendRecord(TypedDict):
    """The day and the model are None for what the first release counted without recording them."""

    day: str | None  # the local date, as 2027-01-31
    agent: str
    model: str | None
    tokens: int
    cost: float  # in US dollars
    unpriced_tokens: int  # those of `tokens` that are missing from `cost`


class EventRecord(TypedDict):
    at: float
    agent: str | None
    kind: str
    text: str


EventCursor = dict[str, int]
"""How far the history has been read: the id of the last event in each database file."""
