"""The cards that a worker asks for when its agent cannot go on. Out-of-sight cards come from the watchdog."""

from ...config.names import title
from ...config.text import one_line, span
from ...supervisor.bus.card_kinds import CardKind
from ...supervisor.bus.messages import CardRequest
from ..dialogs import wording
from .run import RunState

MAIL_WAITING_AFTER = 120.0
STALLED_AFTER = 15 * 60.0  # Some engines draw nothing while a tool runs, so this is long.


def stall_cards(run: RunState) -> tuple[CardRequest, ...]:
    found = (_limited(run), _waiting_at_dialog(run), stalled(run) or _mail_waiting(run), _breaker(run), run.cap)
    return tuple(request for request in found if request)


def _limited(run: RunState) -> CardRequest | None:
    text = run.api_errors.describe(run.engine.traits.product)
    return CardRequest(CardKind.LIMITED, run.agent.name, text) if text else None


def _waiting_at_dialog(run: RunState) -> CardRequest | None:
    return wording.card_request(run.agent.name, wording.dialog(run.dialogs))


def stalled(run: RunState) -> CardRequest | None:
    """A turn in which nothing is printed, reported or recorded, which no other rule would ever end."""
    should_draw = run.engine.traits.reads_screen and not run.evidence.tool_is_open
    limit = MAIL_WAITING_AFTER if run.wants_mail and should_draw else STALLED_AFTER
    if run.now - run.stirred_at < limit or run.shown_activity != "working" or run.may_be_out_of_sight:
        return None
    name, mail = run.agent.name, " Its mail is waiting." if run.wants_mail else ""
    text = (
        f"{title(name)} is in the middle of a turn, but has shown no sign of life for {span(limit)}, and may have "
        f"hung.{mail} Look with `inview attach {name}`, or Restart & Continue: `inview restart {name}`"
    )
    return CardRequest(CardKind.STALLED, name, text)


def _mail_waiting(run: RunState) -> CardRequest | None:
    delivery = run.mail.delivery
    if run.dialogs.current:  # The dialog's own card has the remedy, which the wake line is not.
        return None
    if run.mail_stuck_since is None or (run.now - run.mail_stuck_since < MAIL_WAITING_AFTER and not delivery.gave_up):
        return None
    name, why = run.agent.name, delivery.gave_up or delivery.why_waiting or "it has not answered the wake line"
    text = (
        f"Mail for {title(name)} is waiting, because {why}. "
        f"Look with `inview attach {name}`, or type the wake line anyway with `inview wake {name}`."
    )
    return CardRequest(CardKind.MAIL_WAITING, name, text)


def _breaker(run: RunState) -> CardRequest | None:
    if not run.repeats.tripped(run.now):
        return None
    name, who = run.agent.name, title(run.agent.name)
    text = (
        f"{who} kept making the same {one_line(run.repeats.tool or '', 60)} call with the same result, even "
        f"after being told, so inview refused it. {who} may be stuck: `inview attach {name}`"
    )
    return CardRequest(CardKind.BREAKER, name, text)
