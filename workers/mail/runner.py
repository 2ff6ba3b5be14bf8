"""Carries out the delivery state machine's actions, and feeds their results back to it."""

import logging
import time
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path

from msgspec.structs import replace

from ...supervisor.bus import LEASE
from ...supervisor.bus import messages as m
from ...supervisor.bus.requests import PendingRequests
from ...supervisor.process.clock import RunClock
from ..engines.fault_guard import GuardedEngine
from . import events as e
from . import wording
from .delivery import Delivery
from .receipts import ReceiptFinder

CLAIM_TIMEOUT = 2.0  # The shim gives up after 4 s, so this leaves time to answer it.
ASK_AGAIN = 5.0
MOST_BYTES_AFTER_TOOL = 4000  # Engines cut a long result, and some count the mail as a part of it.

log = logging.getLogger(__name__)


class DeliveryRunner:
    def __init__(
        self, run_id: str, engine: GuardedEngine, requests: PendingRequests, clock: RunClock, unreported: Iterable[int]
    ) -> None:
        self._run_id, self._engine, self._requests, self._clock = run_id, engine, requests, clock
        traits = engine.traits
        bridge, self._needs_receipts = engine.setup.agent.bridge_traits, traits.has_transcript
        self.delivery = Delivery(bridge, traits.reads_screen, traits.enter_delay, unreported, self._needs_receipts)
        self.receipts = ReceiptFinder()
        self.ignored: str | None = None  # a sentence about mail that the model was not given, until some is
        self.cannot_confirm = False
        self._in_context: set[int] = set()  # The conversation holds these letters' text, from a turn that was dropped.
        self._in_files: set[int] = set()  # Of these, it holds only the name of a file.
        self._by_tool = self._mid_turn = False
        self._mid_turn_mail: set[int] = set()
        self.works_mid_turn = traits.takes_mail_after_tools  # It stops being tried once it has left no receipt.
        self._offer_ends = 0.0
        self._sent_to_self = 0
        self._opening = False
        self._refused: list[tuple[m.Message, Callable[[], None]]] = []
        self._ask_again_at = 0.0
        self._on_handed: Callable[[Sequence[m.Letter], bool], None] = lambda letters, by_line: None

    def watch(self, on_handed: Callable[[Sequence[m.Letter], bool], None]) -> None:
        """`on_handed` is given the mail that the engine gets, and whether it gets only a typed line that names it."""
        self._on_handed = on_handed

    def on_offer(self, waiting: m.Waiting, sent: float) -> None:
        self._offer_ends = sent + LEASE
        self.handle(e.Offered(()) if self._opening else e.Offered(waiting.ids, waiting.urgent))

    def step(self) -> None:
        """Forget an offer that the router has not renewed, and repeat what it has not stored."""
        while self._refused and self._clock.now >= self._ask_again_at:
            self._have_stored(*self._refused.pop(0))
        if not self.delivery.is_at_rest and time.monotonic() >= self._offer_ends:
            self.handle(e.Offered(()))

    def handle(self, event: e.DeliveryEvent) -> list[e.Action]:
        """Returns the keys to press, since the terminal is the caller's. Only a `Tick` leads to any."""
        awaited, filed = self.delivery.handed_over, self.delivery.filed
        if isinstance(event, e.ReplyAwaited) and not self.delivery.is_claiming:
            self._by_tool, self._mid_turn = event.by_tool, event.mid_turn
        actions = self.delivery.handle(event, self._clock.now)
        if isinstance(event, e.TurnDropped) and awaited and not self.delivery.handed_over:
            log.info("The model did not respond to mail %s, so it will be offered again", awaited)
        keys: list[e.Action] = []
        for action in actions:
            match action:
                case e.ClaimMail(skip, only_urgent):
                    claim = m.Claim(self._run_id, skip, only_urgent)
                    self._requests.ask("router", claim, self._on_claimed, CLAIM_TIMEOUT)
                case e.HandOver(receiver, letters):
                    at = time.monotonic()
                    if receiver(letters) and letters:
                        self._on_taken(letters, at)
                case e.JudgeReceipts(ids):
                    self._judge_receipts(ids)
                case e.WriteFile(letters):
                    if path := self._write_file(letters):
                        log.info("Put mail %s in a file", [letter.id for letter in letters])
                        self.handle(e.Filed(letters, wording.typed_line(path)))
                case e.ReportDelivered(ids):
                    self._report(ids)
                case e.PressEnter() if filed:
                    self._on_handed(filed, True)
                    keys.append(action)
                case _:
                    keys.append(action)
        return keys

    def _on_taken(self, letters: tuple[m.Letter, ...], at: float) -> None:
        ids = tuple(letter.id for letter in letters)
        log.info("Handed over mail %s%s", list(ids), " after a tool" if self._mid_turn else "")
        if self._needs_receipts:
            self.receipts.expect(ids, self._by_tool)
        self._mid_turn_mail.difference_update(ids)
        if self._mid_turn:
            self._mid_turn_mail.update(ids)
        self.handle(e.Taken(letters, at, self._mid_turn))
        self._on_handed(letters, False)

    def on_echoed_late(self, letters: Sequence[m.Letter]) -> None:
        """Mail from a turn's end has begun a turn after all. The engine had queued it behind the owner's prompt."""
        if waiting := tuple(letter for letter in letters if self.delivery.is_waiting(letter.id)):
            self._by_tool = self._mid_turn = False
            self._on_taken(waiting, time.monotonic())
            self.receipts.forget(ids := tuple(letter.id for letter in waiting))
            self.on_received(ids)

    def on_received(self, ids: tuple[int, ...]) -> None:
        if ids:
            self.ignored, self.cannot_confirm = None, False
            if self._engine.traits.keeps_context:
                self._in_context.update(ids)
            self.handle(e.Received(ids))

    def on_context_lost(self) -> None:
        """The conversation has been left or compacted."""
        self._in_context.clear()

    def _judge_receipts(self, ids: tuple[int, ...]) -> None:
        findings = {number: self.receipts.finding(number) for number in ids}
        taken = tuple(number for number in ids if findings[number] == "taken")
        self.receipts.forget(taken)
        self.on_received(taken)
        if missing := tuple(number for number in ids if number not in taken):
            log.warning("Nothing shows that the model was given mail %s, so it is not delivered", missing)
            is_ignored = "ignored" in findings.values()
            if is_ignored and self._mid_turn_mail.issuperset(missing):  # The other ways may still work.
                self.works_mid_turn = False
                self._engine.setup.report(wording.NOT_AFTER_TOOLS)
            elif is_ignored:
                self.ignored = f"The engine was handed mail {missing[0]}, and did not give it to its model."
            else:
                self.cannot_confirm = True
            self.handle(e.Unconfirmed(missing))

    def text_for_reply(self, letters: Sequence[m.Letter], remark: str | None = None) -> str | None:
        """The mail itself if a reply can carry it, and otherwise the name of a file. None means that it must wait."""
        earlier = self._in_context - self._in_files
        text = wording.for_model(
            [replace(one, text=wording.GIVEN_EARLIER) if one.id in earlier else one for one in letters]
        )
        ending = f"\n\n{remark}" if remark else ""
        is_too_long = self._mid_turn and len(text.encode()) > MOST_BYTES_AFTER_TOOL
        if not is_too_long and self._engine.carries(text + ending):
            return text + ending
        self._in_files.update(letter.id for letter in letters)
        path = self._write_file(letters)
        return wording.pointer(letters, path) + ending if path else None

    def open_conversation(self, resumed: bool, on_stored: Callable[[], None]) -> None:
        """The router then sends the config's prompt. Until it has heard, what it offers may be for the last one."""

        def on_opened() -> None:
            self._opening = False
            on_stored()

        self._opening = True
        self.handle(e.Offered(()))
        self._have_stored(m.Opening(self._run_id, resumed), on_opened)

    def send_carry_on(self, text: str, on_stored: Callable[[], None]) -> None:
        """It goes through the router too, so that it waits for sight like any other work."""
        self._sent_to_self += 1
        key = f"{self._run_id}:{self._sent_to_self}"
        self._have_stored(m.Send(key, self._engine.setup.agent.name, text, kind="carry_on"), on_stored)

    def _have_stored(self, request: m.Message, on_stored: Callable[[], None]) -> None:
        """The router refuses while it cannot write, as on a full disk, so `step` asks again."""

        def on_reply(reply: m.Message | None) -> None:
            if isinstance(reply, m.Done | m.Accepted):
                on_stored()
            else:
                log.warning("The router did not store the %s: %s", type(request).__name__, reply)
                self._refused.append((request, on_stored))
                self._ask_again_at = self._clock.now + ASK_AGAIN

        self._requests.ask("router", request, on_reply)

    def _on_claimed(self, reply: m.Message | None) -> None:
        self.handle(e.Claimed(reply.letters if isinstance(reply, m.Letters) else ()))

    def _report(self, ids: tuple[int, ...]) -> None:
        self._in_context.difference_update(ids)
        self._in_files.difference_update(ids)
        self._mid_turn_mail.difference_update(ids)

        def on_reply(reply: m.Message | None) -> None:
            self.handle(e.Reported(ids, stored=isinstance(reply, m.Done)))

        self._requests.ask("router", m.Delivered(ids), on_reply)

    def _write_file(self, letters: Sequence[m.Letter]) -> Path | None:
        try:
            return wording.to_file(letters, self._engine.mail_folder(), self._engine.traits.line_limit)
        except OSError as error:
            log.warning("The mail could not be put in a file, so it waits: %s", error)
            return None
