"""Brings every destination up to date with the cards. No call here waits on the network."""

import contextlib
import os
import time
from collections.abc import Callable
from pathlib import Path

import msgspec

from ...config.paths import replace_file
from ...config.team import Team
from ..bus.messages import Card, DestinationStatus
from ..process import locks
from . import notices
from .desktop import NOT_LOGGED_IN
from .destinations import Destination, destinations
from .notices import Receipt
from .sender import SendAttempt, Sender, make_receipts_folder
from .sending import SendJob

CLOSE_TIMEOUT = 2.0  # A notice that is on its way when the team goes down gets this long.
LOOK_FOR_LOGIN = 10.0

RecordEvent = Callable[[str, str], None]  # It takes an event's kind and text.


class Channel:
    """Keeps one destination up to date. It has no queue: each try reports how the cards differ from the receipt."""

    def __init__(self, to: Destination, folder: str, sender: Sender, record: RecordEvent) -> None:
        self._to, self._sender, self._record = to, sender, record
        self._path, self._lock = f"{folder}/{to.key}.json", f"{folder}/{to.key}.lock"
        self._receipt: Receipt | None = None
        self._under_way: tuple[SendAttempt, Receipt, str] | None = None
        self._due_at: float | None = None
        self._failure: tuple[str, float] | None = None  # This is the last error, and when the first one came.
        self._waiting = 0
        self._tried: set[tuple[str, notices.SentState]] = set()  # what the last try was to say

    def renumber(self, to: Destination) -> None:
        """The same URL may have moved in the config's list, which changes its name."""
        self._to = to

    @property
    def status(self) -> DestinationStatus:
        return DestinationStatus(
            self._to.name, self._failure[0] if self._failure else self._to.variable_error, self._waiting
        )

    def step(self, cards: list[Card], team: str, now: float) -> None:
        if not self._settle(now) or not (receipt := self._load_receipt()):
            return
        changes = notices.unsent_changes(cards, receipt, time.time())
        self._waiting = len(changes)
        if not changes:
            self._due_at = self._failure = None
        elif self._due_at is None:
            self._due_at = now + notices.GATHER
        elif now >= self._due_at:
            self._send(changes, cards, team, receipt)
        elif any(change.card.closed_at is None and change.word not in self._tried for change in changes):
            self._due_at = min(self._due_at, now + notices.GATHER)  # New trouble does not wait for the next retry.

    def close(self, timeout: float) -> None:
        if self._under_way and not self._under_way[0].wait(timeout):
            self._under_way[0].abandon()

    def _load_receipt(self) -> Receipt | None:
        """None while a sender that outlived its parent may still write a receipt."""
        if self._receipt is None and not locks.is_held(self._lock):
            try:
                self._receipt = msgspec.json.decode(Path(self._path).read_bytes(), type=Receipt)
            except (OSError, msgspec.DecodeError):
                self._receipt = Receipt(since=time.time())
                make_receipts_folder(os.path.dirname(self._path))
                with contextlib.suppress(OSError):
                    replace_file(self._path, msgspec.json.encode(self._receipt))
        return self._receipt

    def _send(self, changes: list[notices.CardChange], cards: list[Card], team: str, receipt: Receipt) -> None:
        notice, after = notices.compose(changes, cards, team), notices.receipt_after(changes, cards, receipt)
        self._receipt = notices.receipt_during(changes, cards, receipt)
        self._tried = {change.word for change in changes}
        job = SendJob(self._to.url, notice, (self._path, after), self._receipt)
        self._under_way = self._sender.send(self._to, job, self._lock), after, notice.title

    def _settle(self, now: float) -> bool:
        """Take the outcome of a try that has ended. Returns whether none is under way any more."""
        if not self._under_way:
            return True
        attempt, receipt, title = self._under_way
        if not attempt.wait(0):
            return False
        self._under_way = None
        if attempt.error is None:
            self._receipt, self._due_at, self._failure = receipt, None, None
            self._record("notified", f"Sent to {self._to.name}: {title}")
            return True
        if attempt.error == NOT_LOGGED_IN:  # That is no failure, and the news keeps.
            self._failure, self._due_at = None, now + LOOK_FOR_LOGIN
            return True
        before, since = self._failure or (None, now)
        self._failure, self._due_at = (attempt.error, since), now + notices.retry_after(now - since)
        if attempt.error != before:
            self._record("notify_failed", f"Not sent to {self._to.name}: {attempt.error}. inview keeps trying.")
        return True


class Notifier:
    def __init__(self, folder: str, record: RecordEvent) -> None:
        self._folder, self._record = folder, record
        self._settings: tuple[tuple[str, ...], bool] | None = None
        self._channels: dict[str, Channel] = {}
        self._sender = Sender(folder)

    def step(self, team: Team, cards: list[Card], now: float) -> None:
        if (settings := (team.notify, team.notify_desktop)) != self._settings:
            self._settings = settings
            self._follow(destinations(*settings))
        if self._channels:
            self._sender.prepare(bool(team.notify), now)
        for channel in self._channels.values():
            channel.step(cards, team_name(team.config), now)

    def statuses(self) -> list[DestinationStatus]:
        return [channel.status for channel in self._channels.values()]

    def close(self) -> None:
        deadline = time.monotonic() + CLOSE_TIMEOUT
        for channel in self._channels.values():
            channel.close(max(deadline - time.monotonic(), 0))
        self._sender.close()

    def _follow(self, wanted: list[Destination]) -> None:
        old, self._channels = self._channels, {}
        for to in wanted:
            channel = old.pop(to.key, None) or Channel(to, self._folder, self._sender, self._record)
            self._channels[to.key] = channel
            channel.renumber(to)
        for channel in old.values():
            channel.close(0)
        with contextlib.suppress(OSError):  # One that is added back later must not hear of all that it missed.
            for path in Path(self._folder).iterdir():
                if path.name.partition(".")[0] not in self._channels:
                    path.unlink()


def team_name(config: str) -> str:
    return Path(config).parent.name or "inview"
