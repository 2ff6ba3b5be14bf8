"""The thread that reads the team, so that a slow disk or worker never holds up a key press."""

import contextlib
import os
import threading
import time
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Any

from ...config.errors import UserError
from ..client.client import Client
from ..client.status import TeamStatus
from .background import explain
from .listings import LISTINGS
from .probe import WorkerProbe, WorkerView

INTERVAL = 1.0
SHORT_INTERVAL = 0.4  # This applies while the previewed screen changes, and once after the owner has moved.
GLANCE_INTERVAL = 0.1  # Between rounds, the table's file is checked this often for what cannot wait.


@dataclass(frozen=True)
class OnScreen:
    """What is on the screen. Nothing else is fetched."""

    agents: tuple[str, ...] = ()
    previewed: str | None = None
    page: str = "terminal"


@dataclass(frozen=True)
class TeamSnapshot:
    at: float  # `status` was read at this time, in seconds since the epoch.
    status: TeamStatus | None = None
    failure: str | None = None  # The last read failed with this, so `status` is an old one.
    worker_views: dict[str, WorkerView] = field(default_factory=dict)
    page: str = "terminal"
    listing: list[Any] = field(default_factory=list)
    listing_failure: str | None = None
    unread: int = 0


def _urgent_part(status: TeamStatus | None) -> object:
    """A busy team's table changes all the time, and most of that can wait for the next round."""
    if not status:
        return None
    return status["cards"], status["inbox"], [(row["dialog"], row["done"]) for row in status["agents"]]


class TeamPoller:
    def __init__(self, config: str, changed: Callable[[], object]) -> None:
        """`changed` is called on the poller's thread."""
        self.latest = TeamSnapshot(time.time())
        self._config, self._changed = config, changed
        self._client, self._probe = Client(config), WorkerProbe()
        self.on_screen = OnScreen()
        self._stopped_status: tuple[int, TeamStatus] | None = None
        self._table, self._table_touched = b"", 0
        self._wake, self._stopping = threading.Event(), False
        self._thread = threading.Thread(target=self._poll, name="poller", daemon=True)

    def start(self) -> None:
        self._thread.start()

    def stop(self) -> None:
        self._stopping = True
        self.hurry()
        if self._thread.is_alive():
            self._thread.join(1)

    def hurry(self) -> None:
        self._wake.set()

    def set_on_screen(self, on_screen: OnScreen) -> None:
        if on_screen != self.on_screen:
            self.on_screen = on_screen
            self.hurry()

    def _poll(self) -> None:
        on_screen = self.on_screen
        while not self._stopping:
            self._wake.clear()
            earlier, on_screen, before = on_screen, self.on_screen, self.latest
            try:
                self.latest = self._read(on_screen)
            except Exception as error:  # It is shown, and the next round may well work.
                self.latest = replace(before, failure=explain(error))
            self._changed()
            old, new = (
                each.worker_views.get(on_screen.previewed or "", WorkerView()) for each in (before, self.latest)
            )
            self._rest(INTERVAL if (earlier, old.screen) == (on_screen, new.screen) else SHORT_INTERVAL)
        self._probe.close()

    def _rest(self, seconds: float) -> None:
        deadline = time.monotonic() + seconds
        while not self._wake.wait(GLANCE_INTERVAL) and time.monotonic() < deadline:
            with contextlib.suppress(Exception):  # The next round meets the same failure, and shows it.
                if not self.latest.failure and self._table_has_changed():
                    self._show_if_urgent(time.time(), self._status())

    def _table_has_changed(self) -> bool:
        """The watchdog touches the file to renew it, so a new time alone is no change."""
        path = self._client.paths.table
        if (touched := os.stat(path).st_mtime_ns) == self._table_touched:
            return False
        with open(path, "rb") as file:
            before, self._table, self._table_touched = self._table, file.read(), touched
        return self._table != before

    def _show_if_urgent(self, at: float, status: TeamStatus) -> None:
        if _urgent_part(status) != _urgent_part(self.latest.status):
            self.latest = replace(self.latest, at=at, status=status, unread=self._unread(status))
            self._changed()

    def _read(self, on_screen: OnScreen) -> TeamSnapshot:
        at, status = time.time(), self._status()
        self._show_if_urgent(at, status)  # A frozen worker must not hold it up.
        if any(service["name"] == "broker" and service["pid"] for service in status["services"]):
            self._probe.ask(self._client.paths.socket("bus"), on_screen.agents, on_screen.previewed)
        else:
            self._probe.close()
        views = dict(self._probe.worker_views)
        snapshot = TeamSnapshot(at, status, worker_views=views, page=on_screen.page, unread=self._unread(status))
        if on_screen.page not in LISTINGS:
            return snapshot
        try:
            return replace(snapshot, listing=LISTINGS[on_screen.page].fetch(self._client))
        except UserError as error:  # Damaged mail must not hide the agents.
            return replace(snapshot, listing_failure=str(error))

    def _unread(self, status: TeamStatus) -> int:
        """Mail can be read while the team is down, when there is no table to count it."""
        if status["stale"] or not status["running"]:
            with contextlib.suppress(UserError):  # The Inbox page says what is wrong.
                return len(self._client.inbox(unread_only=True))
        return status["inbox"]

    def _status(self) -> TeamStatus:
        if self._client.running:
            return self._client.status()
        # A stopped team's names and state folder come from its config, which is slow to parse and may be edited.
        edited = os.stat(self._config).st_mtime_ns
        if not self._stopped_status or self._stopped_status[0] != edited:
            self._client = Client(self._config)
            status = self._client.status()
            self._stopped_status = None if status["running"] else (edited, status)
            return status
        return self._stopped_status[1]
