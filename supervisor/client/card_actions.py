"""What the owner can do about each kind of card, by the digit that does it."""

from enum import Enum

from ..bus.card_kinds import CardKind
from ..storage.records import CardRecord
from .status import AgentRow, DialogRow


class CardAction(Enum):
    """Each value is the label of its button."""

    RESTART = "Restart & Continue"
    ATTACH = "Attach"
    WAKE = "Wake"
    PAUSE = "Pause"
    RESUME = "Resume"
    SHOW_MAIL = "Show mail"
    SHOW_TASKS = "Show tasks"
    DISMISS = "Dismiss"


# 1 is the likely remedy. Pause is always 3 and Dismiss always 4, so a press from habit does nothing unexpected.
ACTIONS_BY_KIND: dict[CardKind, dict[int, CardAction]] = {
    CardKind.OUT_OF_SIGHT: {1: CardAction.RESTART, 2: CardAction.ATTACH, 3: CardAction.PAUSE},
    CardKind.DEGRADED: {},
    CardKind.STALLED: {1: CardAction.ATTACH},
    CardKind.DOWN: {1: CardAction.RESTART},
    CardKind.CRASH_LOOP: {1: CardAction.RESTART},
    CardKind.KEEPS_RESTARTING: {1: CardAction.ATTACH},
    CardKind.INCOMPLETE_RESTART: {1: CardAction.ATTACH},
    CardKind.NO_TEAM_TOOLS: {},
    CardKind.NO_ATTACH: {},
    CardKind.ENGINE_FILES: {},
    # The engine's own "1. Yes" shows just below this card, so 1 leads there. No digit gives an answer.
    CardKind.WAITING_AT_DIALOG: {1: CardAction.ATTACH, 3: CardAction.PAUSE},
    CardKind.LIMITED: {1: CardAction.ATTACH, 3: CardAction.PAUSE},
    CardKind.CAP: {1: CardAction.ATTACH, 3: CardAction.PAUSE},
    CardKind.BREAKER: {1: CardAction.ATTACH, 3: CardAction.PAUSE},
    CardKind.MAIL_WAITING: {1: CardAction.ATTACH, 2: CardAction.WAKE, 3: CardAction.PAUSE},
    CardKind.MAIL_HELD: {1: CardAction.SHOW_MAIL},
    CardKind.MAIL_LOOP: {1: CardAction.SHOW_MAIL, 2: CardAction.ATTACH, 3: CardAction.PAUSE},
    CardKind.TEAM_IDLE: {1: CardAction.SHOW_TASKS},
    CardKind.NO_SUPERVISOR: {},
    CardKind.SERVICE_DOWN: {},
    CardKind.STORAGE: {},
}
_DISMISS_DIGIT = 4


def actions_for(card: CardRecord, row: AgentRow | None) -> dict[int, CardAction]:
    """The actions that can be taken now. `row` is that of the card's agent, if it has one in the team."""
    of_its_kind = ACTIONS_BY_KIND.get(card["kind"], {})  # A newer watchdog may send a kind that is unknown here.
    offered = {digit: possible for digit, action in of_its_kind.items() if (possible := _possible(action, row))}
    return offered | {_DISMISS_DIGIT: CardAction.DISMISS}


def dialog_of(card: CardRecord, row: AgentRow | None) -> DialogRow | None:
    """The request that a card is about. The agent may be at a later one by now, which is not this card's."""
    dialog = row["dialog"] if row and card["kind"] == CardKind.WAITING_AT_DIALOG else None
    return dialog if dialog and dialog["id"] == card["reason"] else None


def _possible(action: CardAction, row: AgentRow | None) -> CardAction | None:
    if action in (CardAction.SHOW_MAIL, CardAction.SHOW_TASKS):
        return action
    if row is None:
        return None
    if action is not CardAction.PAUSE:
        return action
    if row["activity"] == "paused":
        return CardAction.RESUME
    return action if row["pid"] else None
