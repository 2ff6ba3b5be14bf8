"""The thread that reads the team, so that a slow disk or worker never holds up a key press."""

import os
import threading
import time
from collections.abc import Callable
from dataclasses import dataclass, field, replace

from ...config.errors import UserError
from ..client.client import Client, Json
from .probe import Glimpse, Probe

EVERY = 1.0
SOONER = 0.4  # while the previewed screen keeps changing, and to collect late answers after the owner has moved
LISTED = 200

_LISTINGS: dict[str, Callable[[Client], list[Json]]] = {
    "mail": lambda client: client.mail(last=LISTED)[::-1],
    "tasks": lambda client: sorted(client.tasks(), key=lambda task: (task["state"] == "done", -task["id"])),
    "history": lambda client: client.events({}, LISTED)[::-1],
}


@dataclass(frozen=True)
class Interest:
    """What is on the screen. Nothing else is fetched."""

    agents: tuple[str, ...] = ()
    previewed: str | None = None
    page: str = "terminal"


@dataclass(frozen=True)
class Snapshot:
    at: float  # when `status` was read, in seconds since the epoch
    status: Json | None = None
    failure: str | None = None  # why `status` is an old one
    glimpses: dict[str, Glimpse] = field(default_factory=dict)
    page: str = "terminal"
    listing: list[Json] = field(default_factory=list)
    listing_failure: str | None = None


def explain(error: Exception) -> str:
    return str(error) if isinstance(error, UserError) else f"{type(error).__name__}: {error}"


class Feed:
    def __init__(self, config: str, changed: Callable[[], object]) -> None:
        """`changed` is called on the feed's thread."""
        self.latest = Snapshot(time.time())
        self._config, self._changed = config, changed
        self._client, self._probe = Client(config), Probe()
        self.interest = Interest()
        self._down: tuple[int, Json] | None = None
        self._wake, self._stopping = threading.Event(), False
        self._thread = threading.Thread(target=self._run, name="feed", daemon=True)

    def start(self) -> None:
        self._thread.start()

    def stop(self) -> None:
        self._stopping = True
        self.hurry()
        if self._thread.is_alive():
            self._thread.join(1)

    def hurry(self) -> None:
        self._wake.set()

    def want(self, interest: Interest) -> None:
        if interest != self.interest:
            self.interest = interest
            self.hurry()

    def _run(self) -> None:
        interest = self.interest
        while not self._stopping:
            self._wake.clear()
            earlier, interest, before = interest, self.interest, self.latest
            try:
                self.latest = self._read(interest)
            except Exception as error:  # It is shown, and the next round may well work.
                self.latest = replace(before, failure=explain(error))
            self._changed()
            old, new = (each.glimpses.get(interest.previewed or "", Glimpse()) for each in (before, self.latest))
            self._wake.wait(EVERY if (earlier, old.screen) == (interest, new.screen) else SOONER)
        self._probe.close()

    def _read(self, interest: Interest) -> Snapshot:
        at, status = time.time(), self._status()
        if any(service["name"] == "broker" and service["pid"] for service in status["services"]):
            self._probe.ask(self._client.paths.socket("bus"), interest.agents, interest.previewed)
        else:
            self._probe.close()
        snapshot = Snapshot(at, status, glimpses=dict(self._probe.glimpses), page=interest.page)
        if interest.page not in _LISTINGS:
            return snapshot
        try:
            return replace(snapshot, listing=_LISTINGS[interest.page](self._client))
        except UserError as refusal:  # Damaged mail must not hide the agents.
            return replace(snapshot, listing_failure=str(refusal))

    def _status(self) -> Json:
        if self._client.running:
            return self._client.status()
        # A stopped team's names and state folder come from its config, which is slow to parse and may be edited.
        edited = os.stat(self._config).st_mtime_ns
        if not self._down or self._down[0] != edited:
            self._client = Client(self._config)
            status = self._client.status()
            self._down = None if status["running"] else (edited, status)
            return status
        return self._down[1]
