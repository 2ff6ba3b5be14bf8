"""The oldest open request, as the heartbeat carries it and as its card says it. Pure."""

from ...config.names import title
from ...config.text import count, quote_block
from ...supervisor.bus.card_kinds import CardKind
from ...supervisor.bus.messages import CardRequest, Dialog
from .requests import LONGEST_QUOTE
from .tracker import DialogTracker


def dialog(tracker: DialogTracker, whole: bool = False) -> Dialog | None:
    if not (request := tracker.current):
        return None
    quote = request.quote[:LONGEST_QUOTE] if whole else request.short_quote
    return Dialog(
        id=request.id,
        action=request.action,
        quote=quote,
        is_whole=len(quote) == len(request.quote) and request.can_be_shown_whole,
        answerable=bool(request.held or request.sent),  # The card does not change for the moment that an answer takes.
        others=tracker.others,
        was_requoted=request.was_requoted,
    )


def card_request(name: str, shown: Dialog | None) -> CardRequest | None:
    if not shown:
        return None
    lines = [f"{title(name)} {shown.action}{':' if shown.quote else '.'}"]
    if shown.quote:
        lines.append(quote_block(shown.quote))
    if not shown.is_whole:
        lines.append("That is only its start." + (" `inview answer` shows the rest first." if shown.answerable else ""))
    if shown.others:
        lines.append(f"Behind it: {count(shown.others, 'more request')}.")
    by_hook = f"`inview answer {name} allow --request {shown.id}` (or `deny`), or " if shown.answerable else ""
    lines.append(f"To answer it: {by_hook}`inview attach {name}`")
    return CardRequest(CardKind.WAITING_AT_DIALOG, name, "\n".join(lines), reason=shown.id)
