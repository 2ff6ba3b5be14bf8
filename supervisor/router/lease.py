"""The router's copy of the visibility table, which it believes only for as long as the watchdog renews it."""

import contextlib
import os
import time

import msgspec

from ...config.paths import Paths
from ..bus import LEASE
from ..bus.link import Link
from ..bus.messages import Row, Table


class TableLease:
    def __init__(self, paths: Paths) -> None:
        self._path = paths.table
        self.subscription = Link.subscribe(paths.socket("news"))
        self._rows: dict[str, Row] = {}
        self._changed_at = self._ends = 0.0
        self._file_stamp = (0, 0)

    def rows(self) -> dict[str, Row]:
        """Empty once the lease has lapsed."""
        for incoming in self.subscription.receive():
            if isinstance(incoming.message, Table) and incoming.sender == "watchdog":
                self._take(incoming.message, incoming.sent)
        # What `status` has shown may still be on its way over the bus, and the owner acts on it at once.
        with contextlib.suppress(OSError, msgspec.DecodeError):
            status = os.stat(self._path)
            if (stamp := (status.st_ino, status.st_ctime_ns)) != self._file_stamp:
                self._file_stamp = stamp
                with open(self._path, "rb") as file:
                    table = msgspec.json.decode(file.read(), type=Table)
                if table.changed_at <= time.monotonic():  # Otherwise it is from before a reboot.
                    self._take(table, table.changed_at)
        return self._rows if time.monotonic() <= self._ends else {}

    def _take(self, table: Table, renewed_at: float) -> None:
        self._ends = max(self._ends, renewed_at + LEASE)
        if table.changed_at > self._changed_at:
            self._rows, self._changed_at = {row.name: row for row in table.agents}, table.changed_at
