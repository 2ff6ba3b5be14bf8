"""The cards that the supervisor asks for, about processes that keep ending."""

from ...config.names import title
from ..bus.card_kinds import CardKind
from ..bus.messages import CardRequest
from .children import Child
from .restart_policy import ENDS_ALLOWED


def for_agent(child: Child) -> CardRequest:
    name = child.name
    if child.restarts.hopeless:
        wrong = "keeps failing, so inview has stopped starting it."
    else:
        wrong = f"has ended {ENDS_ALLOWED} times or more without being asked to, and inview keeps restarting it."
    text = (
        f"{title(name)} {wrong} {child.last_failure} See `inview logs {name}`, then `inview restart {name}` "
        "(add --fresh if its conversation cannot be continued)."
    )
    return CardRequest(CardKind.CRASH_LOOP, name, text)


def for_service(child: Child) -> CardRequest:
    if child.restarts.hopeless:
        wrong = "will not stay up, so mail waits and agents may go out of sight unnoticed."
    else:
        wrong = f"has ended {ENDS_ALLOWED} times or more without being asked to, and is restarted each time."
    text = f"inview's {child.name} {wrong} {child.last_failure} See `inview logs {child.name}`."
    return CardRequest(CardKind.SERVICE_DOWN, None, text)
