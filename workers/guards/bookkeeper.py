"""Keeps one agent's ledger: it counts each of the agent's responses once, and stores the result.

A killed worker loses nothing and repeats nothing, because of the order of saving: the ledger, then the ids that have
left it, and only then the transcript's offsets. What the ledger lacks is read again, and what it has is known by id.
"""

import logging
import math
import time

from ...config.errors import UserError
from ...config.paths import Paths
from ...config.team import Price
from ..engines.facts import Spent
from . import counting
from .ledger import Ledger, Stay
from .ledger_file import LedgerFile
from .settled_ids import SettledIds

NOTICED_WITHIN = 300.0  # An engine's move to another conversation may be noticed this long after it.
HISTORY_READ_WITHIN = 60.0  # A conversation that is taken over at launch has had its past read by then.

log = logging.getLogger(__name__)


class Bookkeeper:
    def __init__(self, paths: Paths, name: str, conversation: str | None) -> None:
        """`conversation` is the one to be resumed. If it is the last run's, what that left unread still counts."""
        self._file, self._settled = LedgerFile(paths, name), SettledIds(f"{paths.spend}/{name}.ids")
        self.problem: str | None = None  # why the stored ledger cannot be read; it is then never written
        try:
            self.ledger = self._file.load()
        except UserError as error:
            log.warning("%s", error)
            self.ledger, self.problem = Ledger(), f"{error} Then: `inview restart {name}`"
        self._changed = False
        self._stay_began_by = time.monotonic()
        self._history_until = -math.inf
        stay = self.ledger.stay
        if not stay or conversation is None or conversation != stay.conversation:
            self._join(conversation, 0)
            self._history_until = math.inf if conversation else -math.inf

    def on_launched(self) -> None:
        self._history_until = min(self._history_until, time.monotonic() + HISTORY_READ_WITHIN)

    def follow(self, conversation: str | None) -> None:
        """Keep up with the engine's conversation, and with the clock."""
        if not (stay := self.ledger.stay):
            return
        elapsed = time.monotonic() - self._stay_began_by
        if (moved := counting.after_clock_change(stay, time.time() - elapsed)) is not stay:
            self.ledger.stay, self._changed, self._history_until = moved, True, -math.inf
        if conversation != stay.conversation:
            self._join(conversation, min(NOTICED_WITHIN, elapsed))

    def _join(self, conversation: str | None, ago: float) -> None:
        wall, self._stay_began_by = time.time() - ago, time.monotonic() - ago
        self.ledger.stay, self._changed = Stay(conversation, wall, wall), True

    def add(self, spent: Spent, prices: dict[str, Price]) -> bool:
        """Returns whether this is a response of the agent's that had not been counted."""
        ledger, wall = self.ledger, time.time()
        is_known = spent.id in ledger.recent
        if not is_known and spent.id in self._settled:
            return False
        if not is_known and not self._is_own(spent.at, wall):
            self._settled.add(spent.id)  # So that no copy of it is counted, whatever the clock does.
            self._changed = True
            return False
        changed = counting.count(ledger, spent, prices, wall)
        self._changed |= changed
        return changed and not is_known

    def _is_own(self, at: float, wall: float) -> bool:
        if time.monotonic() < self._history_until and at > wall + counting.CLOCK_SLACK:
            return False  # It was written before the clock was set back, and that was before this run.
        return bool(self.ledger.stay and counting.is_during(self.ledger.stay, at, wall))

    def reprice(self, prices: dict[str, Price]) -> None:
        self._changed |= counting.reprice(self.ledger, prices, time.time())

    def mark_unsaved(self) -> None:
        """The stored ledger has been deleted."""
        self._changed = True

    def save(self) -> bool:
        """Returns whether all that has been counted is stored."""
        if self.problem:
            return False
        if not self._changed:
            return True
        try:
            self._file.save(self.ledger)
            # The stored ledger still has these ids, so they are in one file or the other at every moment.
            for response in counting.settle(self.ledger):
                self._settled.add(response)
            self._settled.save()
        except OSError as error:
            log.warning("The ledger of spend cannot be written: %s", error)
            return False
        self._changed = False
        return True
