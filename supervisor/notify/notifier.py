"""Brings every destination up to date with the cards, finished work and the inbox. No call waits on the network."""

import contextlib
import os
import time
from collections.abc import Callable, Hashable
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import msgspec

from ...config.paths import replace_file
from ...config.team import Team
from ..bus.messages import Card, DestinationStatus
from ..process import locks
from . import notices, work_notices
from .desktop import NOT_LOGGED_IN
from .destinations import Destination, destinations
from .receipts import Receipt
from .sender import SendAttempt, Sender, make_receipts_folder
from .sending import SendJob
from .work_notices import Work

CLOSE_TIMEOUT = 2.0  # A notice that is on its way when the team goes down gets this long.
LOOK_FOR_LOGIN = 10.0

RecordEvent = Callable[[str, str], None]  # It takes an event's kind and text.


class News(NamedTuple):
    """How things stand now, whatever has been sent."""

    cards: list[Card]
    left_waiting: frozenset[int] = frozenset()  # the cards of the dialogs that the owner is not at
    work: Work = Work()


@dataclass
class _Schedule:
    """When one sort of news is next sent."""

    due_at: float | None = None
    tried: frozenset[Hashable] = frozenset()  # what the last try was to say, if it failed

    def follow(self, waits: dict[Hashable, float], now: float) -> None:
        """`waits` says how long each piece of news may wait. What is new does not wait for the next retry."""
        if not waits:
            self.reset()
            return
        times = [now + wait for word, wait in waits.items() if self.due_at is None or word not in self.tried]
        self.due_at = min(times if self.due_at is None else [*times, self.due_at])

    def is_due(self, now: float) -> bool:
        return self.due_at is not None and now >= self.due_at

    def reset(self) -> None:
        self.due_at, self.tried = None, frozenset()


class _Try(NamedTuple):
    attempt: SendAttempt
    schedule: _Schedule
    receipt: Receipt  # what is true once it has arrived
    title: str


class Channel:
    """Keeps one destination up to date. It has no queue: each try reports how the news differs from the receipt.

    Cards and work go in separate messages, since only cards are urgent.
    """

    def __init__(self, to: Destination, folder: str, sender: Sender, record: RecordEvent) -> None:
        self._to, self._sender, self._record = to, sender, record
        self._path, self._lock = f"{folder}/{to.key}.json", f"{folder}/{to.key}.lock"
        self._receipt: Receipt | None = None
        self._under_way: _Try | None = None
        self._for_cards, self._for_work = _Schedule(), _Schedule()
        self._failure: tuple[str, float] | None = None  # This is the last error, and when the first one came.
        self._waiting = 0

    def renumber(self, to: Destination) -> None:
        """The same URL may have moved in the config's list, which changes its name."""
        self._to = to

    @property
    def status(self) -> DestinationStatus:
        return DestinationStatus(
            self._to.name, self._failure[0] if self._failure else self._to.variable_error, self._waiting
        )

    def step(self, news: News, team: str, now: float) -> None:
        if not self._settle(now) or not (receipt := self._load_receipt()):
            return
        wall, cards = time.time(), news.cards
        changes = notices.unsent_changes(cards, receipt, wall, news.left_waiting)
        work = work_notices.unsent_news(news.work, receipt, wall)
        self._waiting = len(changes) + sum(item.size for item in work)
        if not self._waiting:
            self._failure = None
        card_waits, work_waits = notices.waits(changes), work_notices.waits(work, news.work)
        self._for_cards.follow(card_waits, now)
        self._for_work.follow(work_waits, now)
        if self._for_cards.is_due(now):
            self._for_cards.tried = frozenset(card_waits)
            self._receipt = notices.receipt_during(changes, cards, receipt)
            after = notices.receipt_after(changes, cards, receipt)
            self._send(self._for_cards, notices.compose(changes, cards, team), after)
        elif self._for_work.is_due(now):
            self._for_work.tried = frozenset(work_waits)
            after = work_notices.receipt_after(work, receipt, wall)
            self._send(self._for_work, work_notices.compose(work, team), after)

    def close(self, timeout: float) -> None:
        if self._under_way and not self._under_way.attempt.wait(timeout):
            self._under_way.attempt.abandon()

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

    def _send(self, schedule: _Schedule, notice: notices.Notice, after: Receipt) -> None:
        job = SendJob(self._to.url, notice, (self._path, after), self._receipt)
        self._under_way = _Try(self._sender.send(self._to, job, self._lock), schedule, after, notice.title)

    def _settle(self, now: float) -> bool:
        """Take the outcome of a try that has ended. Returns whether none is under way any more."""
        if not self._under_way:
            return True
        attempt, schedule, receipt, title = self._under_way
        if not attempt.wait(0):
            return False
        self._under_way = None
        if attempt.error is None:
            self._receipt, self._failure = receipt, None
            schedule.reset()
            self._for_cards.tried = self._for_work.tried = frozenset()  # The other news need not wait for its retry.
            self._record("notified", f"Sent to {self._to.name}: {title}")
            return True
        if attempt.error == NOT_LOGGED_IN:  # That is no failure, and the news keeps.
            self._failure, schedule.due_at = None, now + LOOK_FOR_LOGIN
            return True
        before, since = self._failure or (None, now)
        self._failure, schedule.due_at = (attempt.error, since), now + notices.retry_after(now - since)
        if attempt.error != before:
            self._record("notify_failed", f"Not sent to {self._to.name}: {attempt.error}. inview keeps trying.")
        return True


class Notifier:
    def __init__(self, folder: str, record: RecordEvent) -> None:
        self._folder, self._record = folder, record
        self._settings: tuple[tuple[str, ...], bool] | None = None
        self._channels: dict[str, Channel] = {}
        self._sender = Sender(folder)

    def step(self, team: Team, news: News, now: float) -> None:
        if (settings := (team.notify, team.notify_desktop)) != self._settings:
            self._settings = settings
            self._follow(destinations(*settings))
        if self._channels:
            self._sender.prepare(bool(team.notify), now)
        for channel in self._channels.values():
            channel.step(news, team_name(team.config), now)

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
