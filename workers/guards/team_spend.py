"""What the rest of the team has spent, removed agents too. It is read from their ledgers, so it needs no service."""

import time

from msgspec import Struct

from ...config.errors import UserError
from ...config.paths import Paths
from ...config.team import Price
from .caps import Spending, added
from .counting import reprice
from .ledger_file import LedgerFile, spenders


class _Reading(Struct, frozen=True):
    stamp: tuple[int, ...] | None
    spending: Spending


class OthersSpend:
    def __init__(self, paths: Paths, own_name: str) -> None:
        self._paths, self._own_name = paths, own_name
        self._readings: dict[str, _Reading] = {}
        self._prices: dict[str, Price] = {}
        self.day = ""  # the local date that `spending.today` is for
        self.spending = Spending()
        self.problem: str | None = None  # why a ledger is missing from `spending`

    def read(self, prices: dict[str, Price], day: str) -> None:
        """Only the ledgers that have changed are opened."""
        known = self._readings if (prices, day) == (self._prices, self.day) else {}
        self._readings, self._prices, self.day, self.problem = {}, prices, day, None
        for name in spenders(self._paths):
            if name == self._own_name:
                continue
            try:
                self._readings[name] = self._reading(LedgerFile(self._paths, name), known.get(name))
            except UserError as error:
                self.problem = str(error)
        found = [reading.spending for reading in self._readings.values()]
        self.spending = Spending(added(*(each.ever for each in found)), added(*(each.today for each in found)))

    def _reading(self, file: LedgerFile, last: _Reading | None) -> _Reading:
        stamp = file.stamp()
        if last and last.stamp == stamp:
            return last
        ledger = file.load()
        reprice(ledger, self._prices, time.time())  # An agent that is not running cannot apply a new price itself.
        return _Reading(stamp, Spending(ledger.usage, ledger.on(self.day)))
