"""The supervisor's own word to the owner about a service that will not stay up, since it may be the watchdog."""

import logging
import time

from ...config.paths import Paths
from ...config.team import Team
from ..bus.messages import CardRequest
from ..watchdog.cards import Cards, Wanted
from .notifier import Notifier

KIND = "service_down"

log = logging.getLogger(__name__)


class Alarm:
    def __init__(self, paths: Paths) -> None:
        self._cards = Cards(":memory:")  # A bad disk is a likely reason for the alarm.
        self._notifier = Notifier(paths.told("supervisor"), lambda _, text: log.info("%s", text))

    def step(self, team: Team, failing: dict[str, CardRequest], now: float) -> None:
        wanted = {(KIND, name): Wanted(None, request.text, "supervisor") for name, request in failing.items()}
        self._notifier.step(team, self._cards.latest(), now)
        self._cards.reconcile(wanted, lambda _: True, time.time())

    def close(self) -> None:
        self._notifier.close()
