"""The cards that the supervisor asks for, about processes that keep ending.

Giving up has kinds of its own, so that it is still news to an owner who has dismissed the card about the restarts.
"""

from ...config.names import SERVICES, title
from ..bus.card_kinds import CardKind
from ..bus.messages import CardRequest
from .children import Child
from .restart_policy import ENDS_ALLOWED


def crash_card(child: Child) -> CardRequest | None:
    if not (child.wanted and child.restarts.needs_owner):
        return None
    name, is_service = child.name, child.name in SERVICES
    who = f"inview's {name}" if is_service else title(name)
    if not child.restarts.hopeless:
        text = (
            f"{who} has ended {ENDS_ALLOWED} times or more without being asked to, and is restarted each time. "
            f"{child.last_failure} See `inview logs {name}`. Once that is mended, `inview restart {name}` clears this."
        )
        return CardRequest(CardKind.KEEPS_RESTARTING, None if is_service else name, text)
    if is_service:
        text = (
            f"{who} will not stay up, so mail waits and agents may go out of sight unnoticed. "
            f"{child.last_failure} See `inview logs {name}`."
        )
        return CardRequest(CardKind.SERVICE_DOWN, None, text)
    text = (
        f"{who} keeps failing, so inview has stopped starting it. {child.last_failure} See `inview logs {name}`, "
        f"then `inview restart {name}` (add --fresh if its conversation cannot be continued)."
    )
    return CardRequest(CardKind.CRASH_LOOP, name, text)
