"""Takes the owner's answers from the bus, and replies to each once it is known what the engine did with it."""

from collections.abc import Callable

from ...config.errors import UserError
from ...config.names import OWNER, title
from ...config.text import one_line
from ...supervisor.bus import messages as m
from ...supervisor.bus.link import Incoming, Link
from .requests import Outcome
from .tracker import DialogTracker

DENIED = "The owner refused this request."


class AnswerTaker:
    def __init__(self, name: str, link: Link, tracker: DialogTracker, note: Callable[[str, str], None]) -> None:
        """`note` adds to the history."""
        self._name, self._link, self._tracker, self._note = name, link, tracker, note
        self._unreplied: set[tuple[str, int]] = set()

    def take(self, incoming: Incoming, answer: m.Answer, now: float) -> None:
        """Raises UserError if nothing was sent to the engine."""
        if (incoming.sender, incoming.ref) in self._unreplied:  # The sender repeats itself until it has a reply.
            return
        try:
            self._send(incoming, answer, now)
        except UserError as refusal:
            verb = "allow" if answer.allow else "deny"
            self._note("answer_refused", f"An answer, {verb}, was not passed on. {refusal}")
            raise
        self._unreplied.add((incoming.sender, incoming.ref))

    def _send(self, incoming: Incoming, answer: m.Answer, now: float) -> None:
        who, request = title(self._name), self._tracker.current
        if not incoming.sender.startswith(f"{OWNER}:"):
            raise UserError("Only the owner can answer a request.")
        if not request or request.id != answer.dialog:
            raise UserError(m.too_late(who, answer.dialog))
        if self._tracker.is_being_settled(request, now):
            raise UserError(f"{who}'s request {request.id} is being answered elsewhere, so nothing was done.")
        what = f"request {request.id}: {one_line(request.short_quote, 300)}"
        why = f" Reason: {one_line(answer.reason, 300)}" if answer.reason and not answer.allow else ""

        def reply(outcome: Outcome) -> None:
            self._unreplied.discard((incoming.sender, incoming.ref))
            text = self._outcome_text(outcome, answer.allow, what) + why
            self._note("answered" if outcome == "taken" else "answer_not_taken", text)
            self._link.reply(incoming, m.Done(text) if outcome == "taken" else m.Refused(text))

        reason = f"{DENIED} The owner says: {answer.reason}" if answer.reason else DENIED
        if not self._tracker.send(request, answer.allow, reason, now, reply):
            raise UserError(m.only_at_terminal(self._name))

    def _outcome_text(self, outcome: Outcome, allow: bool, what: str) -> str:
        who, verb = title(self._name), "allow" if allow else "deny"
        if outcome == "taken":
            return f"{'Allowed' if allow else 'Denied'} {who}'s {what}"
        if outcome == "ignored":
            trouble = "did not act on it"
        else:
            trouble = "was answered at its terminal, paused or stopped just then, so it may not have counted"
        return f"`{verb}` was sent, but {who} {trouble}. Look with `inview attach {self._name}`. It was for {what}"
