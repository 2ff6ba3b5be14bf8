"""Reads the two witnesses, the engine's transcript and its screen, into the run's state."""

from collections.abc import Callable

from ..engines.facts import Record
from ..mail.delivery import Stage
from ..terminal.pty import EnginePty
from .run import RunState

DISCOVER_EVERY = 0.3


class WitnessReader:
    def __init__(self, run: RunState, pty: EnginePty, on_records: Callable[[list[Record]], None]) -> None:
        """Records go to `on_records` and not straight to the run, since the bridge may have to adjust them."""
        self._run, self._pty, self._on_records = run, pty, on_records
        self._discover_at = 0.0

    def observe(self, pid: int, quiet: bool) -> None:
        """`quiet` means that nothing has been drawn or reported for some time."""
        run, delivery = self._run, self._run.mail.delivery
        if quiet and run.activity.screen.state == "idle" and not (delivery.has_mail or run.is_counting):
            self.read_transcript()
            run.on_screen(run.activity.screen)  # It cannot have changed, and reading it is most of an idle step.
            return
        if run.engine.traits.has_transcript and run.now >= self._discover_at:
            self._discover_at = run.now + DISCOVER_EVERY
            self._discover(pid)
        self.read_transcript()
        if delivery.stage is not Stage.RESTING or delivery.has_mail:
            self._pty.drain()  # A key is pressed only on the very latest screen.
        if run.mail.receipts and delivery.awaits_response:
            run.mail.receipts.note_screen(self._pty.terminal.rows())
        run.on_screen(run.engine.read_screen(self._pty.terminal), self._pty.terminal.rows)

    def read_transcript(self) -> None:
        records = self._run.transcript.poll()
        self._run.evidence.on_transcript(readable=self._run.transcript.problem is None)
        if records:
            self._on_records(records)

    def _discover(self, pid: int) -> None:
        transcript = self._run.transcript
        before = transcript.files
        if records := transcript.discover(pid):
            self._on_records(records)
        if (files := transcript.files) and (not before or before.conversation != files.conversation):
            self._run.conversation.switch_to(files.conversation)
        if files and files.folder and (not before or before.folder != files.folder):
            self._run.conversation.move_to(files.folder)
