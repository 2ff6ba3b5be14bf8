"""The cards that the router asks for: about mail that is not moving, and a team that is idle with work left. Pure."""

from collections.abc import Sequence

from msgspec.structs import replace

from ...config.names import title
from ...config.text import count
from ..bus.card_kinds import CardKind
from ..bus.messages import CardRequest
from .hold_rules import Route, agent_of
from .mail_store import ParkedMail

CARD_AFTER = 120.0  # A state that is normal for a while gets a card after this long.
_TAKE_BACK = "`inview mail` shows it, and `inview mail --cancel ID` takes it back."


def stuck(mailbox: str, route: Route, depth: int, why: str, at_once: bool) -> CardRequest:
    name = agent_of(mailbox)
    text = f"Mail for {title(name)} is stuck ({count(depth, 'message')}): {title(name)} {route.forward_reason}, "
    text += f"and {why}. It is kept; {_TAKE_BACK}"
    return CardRequest(CardKind.MAIL_HELD, name, text, ripe=at_once, subject=mailbox)


def awaits_owner(name: str, route: Route) -> CardRequest:
    text = f"Mail for {title(name)} waits until `inview {route.until} {name}`, because {route.why}. {_TAKE_BACK}"
    return CardRequest(CardKind.MAIL_HELD, name, text, ripe=False)


def not_checked_in(name: str) -> CardRequest:
    text = f"Mail for {title(name)} waits, because {title(name)} has not checked in. `inview why {name}`"
    return CardRequest(CardKind.MAIL_WAITING, name, text, ripe=False)


def loop(mail: ParkedMail, hops: int) -> CardRequest:
    text = (
        f"{title(mail.sender)} and {title(mail.recipient)} have replied to each other {hops} times, and may be in a "
        f"loop, so mail {mail.id} is held. To let them go on: `inview mail --release {mail.id}`. "
        f"To end it: `inview mail --cancel {mail.id}`"
    )
    return CardRequest(CardKind.MAIL_LOOP, mail.recipient, text)


def team_idle() -> CardRequest:
    text = "The whole team is idle, but tasks are still open. `inview task list` shows them."
    return CardRequest(CardKind.TEAM_IDLE, None, text, ripe=False)


class CardTimer:
    """Makes a request ripe once it has been repeated for `CARD_AFTER`."""

    def __init__(self) -> None:
        self._since: dict[tuple[CardKind, str | None], float] = {}

    def ripen(self, requests: Sequence[CardRequest], now: float) -> tuple[CardRequest, ...]:
        topics = [(request.kind, request.subject or request.agent) for request in requests]
        self._since = {topic: self._since.get(topic, now) for topic in topics}
        return tuple(
            replace(request, ripe=request.ripe or now - self._since[topic] >= CARD_AFTER)
            for topic, request in zip(topics, requests, strict=True)
        )
