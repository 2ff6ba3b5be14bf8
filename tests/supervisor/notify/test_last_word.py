"""Whatever the cards, the network and the watchdog do, the owner's last word on a card ends up true."""

import tempfile
from pathlib import Path
from unittest import mock

import msgspec
from hypothesis import example, given, settings
from hypothesis import strategies as st

from inview.supervisor.notify import notices, notifier
from inview.supervisor.notify.destinations import Destination
from inview.supervisor.storage.card_store import CardContent, CardStore

NAMES = ("kelly", "oscar")
TICK = 0.5
PROMPTLY = notices.GATHER + 3 * TICK


class Try:
    """A slow try. The test says when it ends, whether it arrived, and whether the sender learnt that."""

    def __init__(self, job):
        self.job, self.error, self.is_over = job, None, False

    def wait(self, _):
        return self.is_over


class World:
    """The watchdog's real cards and channel, with the test's own clock and sender."""

    def __init__(self, folder):
        self.folder, self.now, self.cards = folder, 1000.0, CardStore(":memory:")
        self.unseen, self.under_way, self.heard = set(), None, []
        self.restart()

    def restart(self):
        self.channel = notifier.Channel(Destination("URL 1", "json://x"), self.folder, self, lambda *_: None)

    def time(self):
        return self.now

    def is_held(self, _):
        return bool(self.under_way)

    def send(self, _, job, lock):
        assert not self.under_way, "a second try could overtake the first"
        Path(job.receipt[0]).write_bytes(msgspec.json.encode(job.receipt_meanwhile))
        self.under_way = Try(job)
        return self.under_way

    def end_try(self, outcome):
        if not (attempt := self.under_way):
            return
        if outcome != "lost":
            self.heard.append(attempt.job.notice)
        if outcome == "confirmed":
            Path(attempt.job.receipt[0]).write_bytes(msgspec.json.encode(attempt.job.receipt[1]))
        else:
            attempt.error = "there was no answer"
        attempt.is_over, self.under_way = True, None

    def flip(self, name):
        self.unseen ^= {name}

    def wait(self, seconds, outcome=None):
        """With no outcome, a try stays under way. A long wait takes longer steps."""
        step = max(TICK, seconds / 20)
        for _ in range(round(seconds / step)):
            self.now += step
            wanted = {("out_of_sight", name): CardContent(name, f"{name} is unseen.", "") for name in self.unseen}
            self.cards.reconcile(wanted, lambda _: True, self.now)
            self.channel.step(notifier.News(self.cards.latest()), "shop", self.now)
            if outcome:
                self.end_try(outcome)

    def words(self, name):
        paragraphs = [paragraph for notice in self.heard for paragraph in notice.body.split("\n\n")]
        about = [text for text in paragraphs if name in text.lower() and not text.startswith("Still open")]
        return ["cleared" if "cleared at" in text else "open" for text in about]


def played(steps, then):
    with tempfile.TemporaryDirectory() as folder:
        world = World(folder)
        with mock.patch.object(notifier, "time", world), mock.patch.object(notifier, "locks", world):
            for method, *arguments in steps:
                getattr(world, method)(*arguments)
            then(world)


flips = st.tuples(st.just("flip"), st.sampled_from(NAMES))
lengths = st.sampled_from([0.5, 3, 30, 400])
outcomes = st.sampled_from([None, "confirmed", "lost", "unconfirmed"])
any_steps = st.lists(flips | st.tuples(st.just("wait"), lengths, outcomes) | st.just(("restart",)), max_size=30)
TOLD, FLIP = ("wait", 3, "confirmed"), ("flip", "kelly")


@settings(max_examples=200)
@given(any_steps)
@example([FLIP, TOLD, FLIP, TOLD, FLIP])
@example([FLIP, TOLD, FLIP, ("wait", 3, None), FLIP])
@example([FLIP, TOLD, FLIP, ("wait", 400, "unconfirmed"), FLIP])
@example([FLIP, TOLD, FLIP, ("wait", 3, "unconfirmed"), ("restart",), FLIP])
def test_once_the_destination_works_no_all_clear_stands_against_an_open_card(steps):
    def check(world):
        world.end_try("confirmed")
        world.wait(notices.retry_after(10**6) + 20, "confirmed")
        world.wait(PROMPTLY, "confirmed")
        assert all(world.words(name)[-1] == "open" for name in world.unseen)
        world.wait(2 * notices.CALM, "confirmed")
        assert all(world.words(name)[-1:] != ["open"] for name in set(NAMES) - world.unseen)

    played(steps, check)


@settings(max_examples=200)
@given(any_steps)
@example([FLIP, TOLD, FLIP, ("wait", 3, None)])
@example([FLIP, TOLD, FLIP, ("wait", 200, "unconfirmed")])
def test_a_relapse_is_told_at_once_however_long_the_destination_has_failed(steps):
    def check(world):
        world.unseen.discard("kelly")
        world.wait(3, "unconfirmed")
        world.wait(3)
        world.end_try("unconfirmed")
        if world.words("kelly")[-1:] == ["cleared"]:
            world.flip("kelly")
            world.wait(PROMPTLY, "confirmed")
            assert world.words("kelly")[-1] == "open"

    played(steps, check)


@given(st.lists(st.sampled_from([0.5, 3, 30, 200]), min_size=5, max_size=40))
def test_flapping_makes_at_most_four_messages(gaps):
    def check(world):
        world.unseen.clear()
        world.wait(2 * notices.CALM, "confirmed")
        assert len(world.heard) <= 4
        assert world.words("kelly")[-1] == "cleared"

    played([step for gap in gaps for step in (FLIP, ("wait", gap, "confirmed"))], check)
