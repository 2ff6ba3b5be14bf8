"""Stands in for the bus and the router, and hands each heartbeat to the watchdog's own rules."""

import itertools
import time
from collections import deque

import msgspec

from inview.supervisor.bus import messages as m
from inview.supervisor.bus.link import Incoming
from inview.supervisor.watchdog import verdicts

from .outcome import Outage


class Services:
    """To the worker, this is its `Link`."""

    socket = "bus"

    def __init__(self, agent, player, outcome):
        self._agent, self._player, self._outcome = agent, player, outcome
        self._refs = itertools.count(1)
        self._letters = {}
        self._offered_at = 0.0
        self.inbox = deque()

    def new_ref(self):
        return next(self._refs)

    def serve(self, handle):
        while self.inbox:
            handle(self.inbox.popleft())

    def send(self, to, message, ref=0, expires=None):
        msgspec.msgpack.encode(message)  # What cannot go on the wire would end a real worker.
        match message:
            case m.Heartbeat():
                self._on_heartbeat(message)
            case m.Claim(skip=skip):
                self.tell_worker(m.Letters(tuple(x for x in self._deliverable() if x.id not in skip)), -ref)
            case m.Delivered(ids):
                self._outcome.mail_delivered.update(ids)
                self.tell_worker(m.Done(), -ref)
            case _ if ref:
                self.tell_worker(m.Done(), -ref)
        return True

    def tell_worker(self, message, ref=0):
        self.inbox.append(Incoming("router", message, ref, time.monotonic()))

    def accept(self, letter):
        self._letters[letter.id] = letter
        self._offered_at = 0

    def offer_if_due(self):
        if self._letters and time.monotonic() >= self._offered_at + 1 and (letters := self._deliverable()):
            self._offered_at = time.monotonic()
            self.tell_worker(m.Waiting(tuple(letter.id for letter in letters)))

    def _deliverable(self):
        outcome = self._outcome
        return [] if outcome.out_of_sight else [x for x in self._letters.values() if x.id not in outcome.mail_delivered]

    def _on_heartbeat(self, beat):
        outcome, watch = self._outcome, self._agent.watch
        outcome.faults = beat.faults
        outcome.degraded.update(weakness.what for weakness in beat.degraded)
        outcome.cards.update((str(request.kind), request.text) for request in beat.card_requests if request.ripe)
        if outcome.cut:  # From here on the engine is not the real one, so its silence means nothing.
            return
        verdict = verdicts.weigh(beat.evidence, watch)
        outcome.out_of_sight = verdict.sight == "out_of_sight"
        if outcome.out_of_sight and not outcome.outage:
            by_timer = (beat.evidence.missed or 0) < watch.confirm
            causes = tuple(cause.finding for cause in beat.causes)
            outcome.outage = Outage(self._player.position, verdict.reason, by_timer, causes)
