"""One thing that an agent waits for its owner to answer, and the tool call that it is about."""

import secrets
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property
from typing import Literal, Protocol

from ...config.text import exposed
from ...supervisor.bus.messages import MAX_QUOTE
from ..engines.facts import Call
from .calls import are_alike, has_own_id
from .screen_text import Words, letters_in, words_in

LONGEST_QUOTE = 1 << 20  # A longer one would not fit on the bus, so it cannot be shown whole, or allowed.
SHOWN_WITHIN = 2.0  # Even a busy engine has drawn a dialog, or acted on a key, by then.
_LINES_ON_CARD = 20

# `taken` and `ignored` have evidence. `overtaken` means that the terminal, or the end of the turn, may have come first.
Outcome = Literal["taken", "ignored", "overtaken"]


class HeldHook(Protocol):
    """A hook whose engine is waiting for the reply."""

    @property
    def is_open(self) -> bool: ...

    @property
    def has_ended(self) -> bool:
        """Whether the engine has collected it, which one that has hung does not."""
        ...

    def hold(self) -> None: ...

    def release(self) -> None:
        """Give the empty reply, which leaves the request to the engine's own dialog."""

    def answer(self, allow: bool, reason: str) -> bool:
        """Returns whether the hook was still there. Raises UserError, and stays open, if this must not be sent."""
        ...


def _new_id() -> str:
    return secrets.token_hex(4)


@dataclass
class SentAnswer:
    hook: HeldHook
    allow: bool
    at: float
    on_outcome: Callable[[Outcome], object]
    screen: str  # the dialog's text at that moment


@dataclass(eq=False)
class Request:
    action: str
    text: str
    at: float
    id: str = field(default_factory=_new_id)
    from_hook: bool = False
    is_open: bool = False  # as in `Asked`
    call: Call | None = None
    subagent: bool = False
    held: HeldHook | None = None
    hides_dialog: bool = False  # The engine shows no dialog while the hook is held.
    thread: str | None = None
    stops_model: bool = False  # Its hook has been held, and its thread's model must wait until it is answered.
    release_at: float = 0  # The engine will not wait for the hook much longer than this.
    owners_menu: bool = False
    may_show_a_key: bool = False
    has_card: bool = False
    was_requoted: bool = False  # It has taken over a card that quoted the screen.
    sent: SentAnswer | None = None  # an answer whose outcome is not known yet
    # What the screen has shown of it
    awaited_since: float = 0  # since when its dialog has been due, and not there
    shown_since: float | None = None
    dialog_name: str | None = None
    most_shown: float = 0  # the largest share of its words that the screen has had
    pressed_at: float | None = None  # when the owner last pressed a key at it that may have answered it
    entered: bool = False  # That key was Enter.

    @property
    def is_hidden(self) -> bool:
        return self.hides_dialog and self.held is not None

    @property
    def is_unanswered(self) -> bool:
        """Its hook is over, so only a key could have answered it, and none has."""
        return self.from_hook and not (self.held or self.sent) and self.pressed_at is None

    @property
    def is_being_revealed(self) -> bool:
        """Its hook has been let go with no answer, and the engine has yet to draw the dialog."""
        return self.hides_dialog and self.has_card and self.is_unanswered and self.shown_since is None

    @cached_property
    def words(self) -> Words:
        return words_in(self.text)

    @cached_property
    def letters(self) -> str:
        return letters_in(self.text)

    @cached_property
    def quote(self) -> str:
        return exposed(self.text[: LONGEST_QUOTE + 1])

    @property
    def can_be_shown_whole(self) -> bool:
        return max(len(self.text), len(self.quote)) <= LONGEST_QUOTE

    @cached_property
    def short_quote(self) -> str:
        return "\n".join(self.quote[:MAX_QUOTE].split("\n")[:_LINES_ON_CARD])

    def is_named_by(self, screen: str) -> bool:
        """Whether a dialog's text has all of this request's first line, such as its command or its path."""
        subject = letters_in(self.text.partition("\n")[0])
        return bool(subject) and subject in letters_in(screen)

    def has_had_a_key(self, now: float) -> bool:
        """Whether a key may yet turn out to have answered it."""
        return self.pressed_at is not None and now - self.pressed_at < SHOWN_WITHIN

    def is_about(self, call: Call) -> bool:
        if self.call is None:
            return False
        return self.call.key == call.key if has_own_id(self.call) else are_alike(self.call, call)

    def rewrite(self, text: str) -> None:
        """For a dialog that is still being drawn. No quote has been made of it yet."""
        self.text, self.words, self.most_shown = text, words_in(text), 0

    def put_back(self) -> None:
        """Another dialog has gone in front of it. A card never reopens, so it needs a new id for its turn."""
        self.id, self.has_card, self.shown_since = _new_id(), False, None

    def release(self, now: float) -> None:
        if self.held:
            self.held.release()
            self.held, self.awaited_since = None, now
