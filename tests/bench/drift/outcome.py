"""What came of one replay: what the engine did, and what inview told the owner."""

from dataclasses import dataclass, field


@dataclass(frozen=True)
class Outage:
    at: float  # in the recording's time
    reason: str
    by_timer: bool
    causes: tuple[str, ...] = ()


@dataclass
class Outcome:
    # What the engine did
    hooks_died_at: float | None = None
    has_cap: bool = False
    tokens_spent: int = 0
    let_through: set[str] = field(default_factory=set)  # "folder" and "cap": the refusals that it did not get
    mail_sent: set[int] = field(default_factory=set)
    mail_given: set[int] = field(default_factory=set)  # to the model
    mail_missed: bool = False  # A reply that should have carried mail did not.
    reply_dropped: bool = False  # A reply was in a shape that the engine is not known to take.
    tool_hook_changed: bool = False
    cut: str | None = None  # inview asked for something that the recording has no answer to.
    stopped: bool = False  # In the end it was paused, or was being refused.

    # What inview said
    crash: str | None = None
    outage: Outage | None = None  # the first
    out_of_sight: bool = False  # in the end
    degraded: set[str] = field(default_factory=set)
    faults: tuple[str, ...] = ()
    cards: dict[str, str] = field(default_factory=dict)  # by kind, other than `out_of_sight`
    tokens_counted: int = 0
    mail_delivered: set[int] = field(default_factory=set)
