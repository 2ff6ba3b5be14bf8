"""Brings every destination up to date with the cards. No call here waits on the network."""

import contextlib
import os
import time
from collections.abc import Callable
from pathlib import Path

import msgspec

from ...config.paths import replace_file
from ...config.team import Team
from ..bus.messages import Card, Reach
from ..process import locks
from . import news
from .destinations import Destination, destinations
from .news import Told
from .sending import Sending

LAST_CALL = 2.0  # for what is on its way when the team goes down

Record = Callable[[str, str], None]  # takes an event's kind and text


class Channel:
    """There is no queue: each try says what differs between the cards and what was last told."""

    def __init__(self, to: Destination, folder: str, record: Record) -> None:
        self.to, self._record = to, record
        self._path, self._lock = f"{folder}/{to.key}.json", f"{folder}/{to.key}.lock"
        self._told: Told | None = None
        self._under_way: tuple[Sending, Told, str] | None = None
        self._due_at: float | None = None
        self._failure: tuple[str, float] | None = None  # the last error, and when the first one came
        self._waiting = 0

    @property
    def reach(self) -> Reach:
        return Reach(self.to.name, self._failure[0] if self._failure else self.to.unset, self._waiting)

    def step(self, cards: list[Card], team: str, now: float) -> None:
        if not self._settle(now) or not (told := self._load()):
            return
        items = news.untold(cards, told, time.time())
        self._waiting = len(items)
        if not items:
            self._due_at = self._failure = None
        elif self._due_at is None:
            self._due_at = now + news.GATHER
        elif now >= self._due_at:
            self._send(news.compose(items, team), news.after_telling(items, cards, told))

    def close(self, timeout: float) -> None:
        if self._under_way and not self._under_way[0].wait(timeout):
            self._under_way[0].abandon()

    def _load(self) -> Told | None:
        """None while a sender that outlived its parent may still write a receipt."""
        if self._told is None and not locks.is_held(self._lock):
            try:
                self._told = msgspec.json.decode(Path(self._path).read_bytes(), type=Told)
            except (OSError, msgspec.DecodeError):
                self._told = Told(since=time.time())
                with contextlib.suppress(OSError):
                    os.makedirs(os.path.dirname(self._path), exist_ok=True)
                    replace_file(self._path, msgspec.json.encode(self._told))
        return self._told

    def _send(self, notice: news.Notice, told: Told) -> None:
        lock = None
        with contextlib.suppress(OSError):  # A full disk must not keep a card from the owner.
            lock = locks.take(self._lock, wait=False)
        self._under_way = Sending(self.to, notice, (self._path, told), lock), told, notice.title
        if lock is not None:
            os.close(lock)

    def _settle(self, now: float) -> bool:
        """Whether nothing is under way any more."""
        if not self._under_way:
            return True
        sending, told, title = self._under_way
        if not sending.wait(0):
            return False
        self._under_way = None
        if sending.error is None:
            self._told, self._due_at, self._failure = told, None, None
            self._record("notified", f"Sent to {self.to.name}: {title}")
            return True
        before, since = self._failure or (None, now)
        self._failure, self._due_at = (sending.error, since), now + news.retry_after(now - since)
        if sending.error != before:
            self._record("notify_failed", f"Not sent to {self.to.name}: {sending.error}. inview keeps trying.")
        return True


class Notifier:
    def __init__(self, folder: str, record: Record) -> None:
        self._folder, self._record = folder, record
        self._settings: tuple[tuple[str, ...], bool] | None = None
        self._channels: dict[str, Channel] = {}

    def step(self, team: Team, cards: list[Card], now: float) -> None:
        if (settings := (team.notify, team.notify_desktop)) != self._settings:
            self._settings = settings
            self._follow(destinations(*settings))
        for channel in self._channels.values():
            channel.step(cards, team_name(team.config), now)

    def reaches(self) -> list[Reach]:
        return [channel.reach for channel in self._channels.values()]

    def close(self) -> None:
        deadline = time.monotonic() + LAST_CALL
        for channel in self._channels.values():
            channel.close(max(deadline - time.monotonic(), 0))

    def _follow(self, wanted: list[Destination]) -> None:
        old, self._channels = self._channels, {}
        for to in wanted:
            self._channels[to.key] = channel = old.pop(to.key, None) or Channel(to, self._folder, self._record)
            channel.to = to
        for channel in old.values():
            channel.close(0)
        with contextlib.suppress(OSError):  # One that is added back later must not hear of all that it missed.
            for path in Path(self._folder).iterdir():
                if path.name.partition(".")[0] not in self._channels:
                    path.unlink()


def team_name(config: str) -> str:
    return Path(config).parent.name or "inview"
