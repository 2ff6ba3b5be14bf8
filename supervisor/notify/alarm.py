"""Lets the supervisor notify the owner of a service that will not stay up, since that service may be the watchdog."""

import logging
import time

from ...config.paths import Paths
from ...config.team import Team
from ..bus.card_kinds import CardKind
from ..bus.messages import Card, CardRequest
from ..storage.card_store import CardContent, CardStore
from .notifier import News, Notifier

log = logging.getLogger(__name__)


def is_about_a_service(card: Card) -> bool:
    """The watchdog shows such a card, but leaves it to the supervisor to notify."""
    return card.kind in (CardKind.SERVICE_DOWN, CardKind.KEEPS_RESTARTING) and card.agent is None


class Alarm:
    def __init__(self, paths: Paths) -> None:
        self._cards = CardStore(":memory:")  # A bad disk is a likely reason for the alarm.
        self._notifier = Notifier(paths.receipts("supervisor"), lambda _, text: log.info("%s", text))

    def step(self, team: Team, failing: dict[str, CardRequest], now: float) -> None:
        wanted = {
            (request.kind, name): CardContent(None, request.text, "supervisor") for name, request in failing.items()
        }
        self._notifier.step(team, News(self._cards.latest()), now)
        self._cards.reconcile(wanted, lambda _: True, time.time())

    def close(self) -> None:
        self._notifier.close()
