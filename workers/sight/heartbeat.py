"""What a worker tells others: heartbeats, notes for the history, and its screen."""

import logging
import os
from typing import Literal

from msgspec.structs import replace

from ...config.paths import Paths, replace_file
from ...supervisor.bus import messages as m
from ...supervisor.bus.link import Link
from ..bridges.hooks.server import HookServer
from ..state.run import Run
from ..terminal.pty import EnginePty
from .causes import CauseFinder
from .transcript_follower import TranscriptFollower

SAVE_SCREEN = 5.0
_MAX_SCREEN = 1 << 20

log = logging.getLogger(__name__)


class Reporter:
    def __init__(
        self, run_id: str, run: Run, console: EnginePty, witness: TranscriptFollower, link: Link, lock: int
    ) -> None:
        self._id, self._run, self._console, self._witness = run_id, run, console, witness
        self._link, self._lock = link, lock
        self._name, self._paths = run.agent.name, Paths(run.team.state_dir)
        self.detective = CauseFinder(run.engine, run.memory, self._paths.socket("hooks", self._name))
        self.hooks: HookServer | None = None
        self.sandboxed = self.screen_changed = False
        self._told: object = None
        self._beat_at = self._screen_saved_at = 0.0

    def step(self, now: float, held: bool, insist: bool) -> float:
        """Send a heartbeat if there is news or one is due, and return when the next is.

        `held`: the engine is not running. `insist`: if the bus is down, try again at the next step.
        """
        run, beat = self._run, self._heartbeat(held)
        # Ages change all the time. They are news only when they cross a threshold.
        crossed = (
            run.ledger.threshold_fraction(run.now) >= 1,
            (beat.evidence.missed_again or 0) >= run.agent.watch.confirm,
        )
        news = replace(beat, evidence=m.Evidence(hooks=beat.evidence.hooks)), crossed
        if is_due := now >= self._beat_at:
            self._beat_at = now + m.beat_interval(len(run.team.agents))
            os.utime(self._lock)
        if is_due or news != self._told:
            self._told = news if self._link.send("watchdog", beat) or not insist else None
        if now - self._screen_saved_at >= SAVE_SCREEN and self.screen_changed:
            self._screen_saved_at = now
            self.save_screen()
        return self._beat_at

    def repeat(self) -> None:
        self._told = None

    def last_beat(self, ended: Literal["stopped", "down"]) -> None:
        self._link.send("watchdog", replace(self._heartbeat(held=False), ended=ended))

    def note(self, kind: str, text: str) -> None:
        log.info("%s", text)
        self._link.send("watchdog", m.Note(self._name, kind, text))

    def inspection(self, asked: m.Inspect) -> m.Inspection:
        run, terminal = self._run, self._console.terminal
        return m.Inspection(
            evidence=run.ledger.evidence(run.now),
            witness=self._witness.describe(run.ledger.witness_proven),
            screen=terminal.contents()[-_MAX_SCREEN:] if asked.scrollback else "\n".join(terminal.rows()),
            conversation=run.memory.conversation,
            causes=self._causes(),
            output_at=tuple(run.output_at),
            hooks_at=tuple(run.hooks_at),
            box=run.activity_tracker.look.box,
            coloured=terminal.coloured() if asked.coloured else "",
            witness_proven=run.ledger.witness_proven,
        )

    def save_screen(self) -> None:
        """For `logs`, once this worker is gone."""
        if not self.screen_changed:
            return
        self.screen_changed = False
        try:
            text = self._console.terminal.contents()[-_MAX_SCREEN:]
            replace_file(self._paths.agent(self._name, "screen.txt"), text.encode())
        except OSError as error:
            log.warning("The screen could not be saved: %s", error)

    def _heartbeat(self, held: bool) -> m.Heartbeat:
        run = self._run
        paused = run.memory.paused if held else None
        return m.Heartbeat(
            run=self._id,
            pid=self._console.pid,
            evidence=run.ledger.evidence(run.now),
            activity="paused" if paused else run.activity,
            detail=paused or run.detail,
            mail_wait=None if paused else run.waker.why_waiting,
            causes=self._causes(),
            card_requests=run.card_requests(),
            usage=run.memory.tally.usage,
            others=run.others,
            sandboxed=self.sandboxed,
            resumed_at=run.memory.resumed_at,
            lapsed_at=run.memory.lapsed_at,
        )

    def _causes(self) -> tuple[m.Cause, ...]:
        """The search starts before the verdict, so that the card can name the cause when it opens."""
        run = self._run
        if run.agent.bridge == "none":
            return ()
        if run.ledger.threshold_fraction(run.now) >= (0.2 if run.ledger.has_misses else 0.8):
            return self.detective.causes(run.now, self.hooks.bad_secrets if self.hooks else 0, run.unreadable)
        if run.hooks_at:
            self.detective.hooks_work(proven=run.ledger.witness_proven or not run.engine.has_transcript)
        return ()
