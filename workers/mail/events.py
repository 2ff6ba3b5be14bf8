"""The events that go into the delivery state machine, and the actions that come out."""

from collections.abc import Callable, Sequence
from typing import Protocol

from msgspec import Struct

from ...supervisor.bus.messages import Letter

# Puts mail into a reply that the engine is waiting for, and returns whether the engine took it. It may be given none.
Receiver = Callable[[Sequence[Letter]], bool]


class InputBox(Protocol):
    """What is known of the engine's input box. The machine only asks."""

    def box_holds(self, line: str) -> bool: ...

    def printed_since(self, moment: float) -> bool: ...

    def obstacle(self, now: float, own_line: str | None = None) -> str | None: ...


class DeliveryEvent(Struct, frozen=True):
    pass


class Tick(DeliveryEvent, frozen=True):
    """Time has passed, and the screen has just been read."""

    may_take_mail: bool
    box: InputBox
    started: bool = True  # The engine is known to be past its start-up.


class Offered(DeliveryEvent, frozen=True):
    """The router says which mail may be claimed now. This replaces its last offer."""

    ids: tuple[int, ...]
    urgent: tuple[int, ...] = ()


class ReplyAwaited(DeliveryEvent, frozen=True):
    """The engine is waiting for a reply that could carry mail."""

    receiver: Receiver
    by_tool: bool = False  # It is the result of `read_inbox`, and not a hook's reply.
    mid_turn: bool = False  # It is the reply to a hook after a tool, which takes only urgent mail.


class Claimed(DeliveryEvent, frozen=True):
    """The router has answered a `ClaimMail`. There are no letters if it refused, or did not answer in time."""

    letters: tuple[Letter, ...]


class Taken(DeliveryEvent, frozen=True):
    """The reply of a `HandOver` was sent, at this time on the monotonic clock."""

    letters: tuple[Letter, ...]
    at: float
    mid_turn: bool = False


class Received(DeliveryEvent, frozen=True):
    """There is evidence that the engine gave these letters to its model."""

    ids: tuple[int, ...]


class Unconfirmed(DeliveryEvent, frozen=True):
    """A `JudgeReceipts` has found no such evidence."""

    ids: tuple[int, ...]


class Filed(DeliveryEvent, frozen=True):
    """A `WriteFile` has worked, and `line` names the file."""

    letters: tuple[Letter, ...]
    line: str


class PromptSeen(DeliveryEvent, frozen=True):
    """A hook says that a prompt has been submitted, whoever typed it."""


class ModelResponded(DeliveryEvent, frozen=True):
    """`at` is when a transcript record was written, which says nothing of mail that was handed over after it."""

    at: float | None = None
    ends_turn: bool = False


class AnswerRecorded(DeliveryEvent, frozen=True):
    """The transcript has a turn's last message, written at this time. So it has all that came before."""

    at: float


class TurnDropped(DeliveryEvent, frozen=True):
    """The turn was cut short by Esc, an API error or a new prompt. `at` is as in `ModelResponded`."""

    at: float | None = None


class RequestSeen(DeliveryEvent, frozen=True):
    """The proxy has seen the engine ask the model something."""


class RequestAnswered(DeliveryEvent, frozen=True):
    """The proxy has seen the model answer a request that held these typed lines."""

    lines: tuple[str, ...]


class RequestsEnded(DeliveryEvent, frozen=True):
    """The proxy has seen a turn end."""


class Reported(DeliveryEvent, frozen=True):
    """The router has answered a `ReportDelivered`, and says whether it has stored it."""

    ids: tuple[int, ...]
    stored: bool


class SightRegained(DeliveryEvent, frozen=True):
    """The hooks are back. Their absence explains the wake lines that failed, so the next need not wait."""


class OwnerInsists(DeliveryEvent, frozen=True):
    """The owner has looked at the screen, and has run `inview wake`."""


class Action(Struct, frozen=True):
    pass


class ClaimMail(Action, frozen=True):
    """Ask the router for the waiting mail, except what the agent already has. `Claimed` follows."""

    skip: tuple[int, ...]
    only_urgent: bool = False


class HandOver(Action, frozen=True):
    """Call the receiver. `Taken` follows if the engine took any mail."""

    receiver: Receiver
    letters: tuple[Letter, ...]


class JudgeReceipts(Action, frozen=True):
    """The model responded a while ago, and no evidence has come for these. `Received` or `Unconfirmed` follows."""

    ids: tuple[int, ...]


class WriteFile(Action, frozen=True):
    """Put the mail in a file. `Filed` follows if that works."""

    letters: tuple[Letter, ...]


class ReportDelivered(Action, frozen=True):
    """Tell the router that the model has had this mail. `Reported` follows."""

    ids: tuple[int, ...]


class TypeLine(Action, frozen=True):
    line: str


class PressEnter(Action, frozen=True):
    pass
