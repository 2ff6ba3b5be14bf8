"""A real engine that asks for permission, and the owner who answers it."""

import pytest

from inview.config.errors import UserError
from inview.supervisor.client import answers

from .crew import until

DIALOG = "waiting_at_dialog"


class Asker:
    def __init__(self, stage):
        self.stage, self.crew, self.driver = stage, stage.crew, stage.driver
        self.actor = stage.cast(auto_approve=False)

    def start(self, **config):
        self.stage.up(**config)
        return self

    def command(self, word, then=""):
        """It leaves a file named after the word."""
        return f"touch {word}.made{then}"

    def ran(self, word):
        return (self.actor.folder / f"{word}.made").exists()

    def give(self, *steps):
        self.actor.reaches(activity="idle")
        self.crew.send("kelly", self.actor.cue(*steps))

    def asks(self, word, then=""):
        self.give(self.actor.shell(self.command(word, then)))
        return self.card(word)

    def card(self, word):
        __tracebackhide__ = True
        return self.crew.card(DIALOG, saying=f"{word}.made")

    def next_card(self, *earlier):
        __tracebackhide__ = True
        ids = [card["id"] for card in earlier]
        return until(lambda: next((c for c in self.open_cards() if c["id"] not in ids), None))

    def open_cards(self):
        return [card for card in self.crew.client.cards() if card["kind"] == DIALOG]

    def is_closed(self, card):
        return card["id"] not in [one["id"] for one in self.open_cards()]

    def answer(self, card, allow=True, reason=""):
        return answers.answer(self.crew.client, "kelly", card["reason"], allow, reason)

    def whole(self, card):
        return answers.whole_request(self.crew.client, "kelly", card["reason"])

    def refuses(self, card):
        with pytest.raises(
            UserError, match=r"no longer waiting|answered elsewhere|only at Kelly's terminal|not running"
        ):
            self.answer(card)

    def at_terminal(self, keys, condition):
        self.driver.choose_to_approve(self.actor)
        self.actor.press_until(keys, condition)

    def finish(self, cards):
        """There has been one card for each dialog, and no other."""
        self.actor.reaches(activity="idle", sight="in_sight")
        until(lambda: not self.crew.client.cards())
        assert [card["kind"] for card in self.crew.cards()] == [DIALOG] * cards
