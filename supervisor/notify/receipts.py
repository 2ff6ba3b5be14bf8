"""What a destination has been sent, which is how nothing is sent twice or lost."""

from typing import Literal

from msgspec import Struct, field

SentState = Literal["open", "cleared"]


class MailNotice(Struct, frozen=True):
    """A notice that covered one agent's mail to the owner, up to this message."""

    id: int
    accepted_at: float
    sent_at: float


class Receipt(Struct, frozen=True, omit_defaults=True):
    """It is stored under `told/`, so its fields keep their spelling there."""

    since: float  # The destination was added then. What was over by then is not reported.
    sent: dict[str, SentState] = field(default_factory=dict, name="last_word")
    unconfirmed: frozenset[tuple[str, SentState]] = frozenset()  # These were tried since, and may have arrived.
    relapses: dict[str, float] = {}  # by card: its `reopened_at` when it was last sent
    turns: dict[str, str] = {}  # by agent: the id of the last finished turn that was sent
    mail: dict[str, tuple[MailNotice, ...]] = {}  # by agent: the last few notices of its mail, the oldest first
