"""The checks, each judged by what the mock model was asked, what is on disk and what the team reports."""

import secrets
import threading
from collections.abc import Callable, Iterator
from typing import NamedTuple

from ...config.bridges import BridgeTraits
from ...config.errors import UserError
from ...workers.mock.script import Answer, use
from ..bus.messages import Inspection
from ..client import actions
from .report import Check
from .trial import NAME, Stuck, Trial

TRANSCRIPT_TIMEOUT = 10.0  # A turn must be in the transcript this soon after it ends.
RECORD_KINDS = ("prompt", "response", "tool", "usage")
_MATCHED_BY_A_PROXY = ("response", "usage")


class Step(NamedTuple):
    name: str
    run: Callable[[], None]  # It fails by raising Stuck.
    needs: str | None  # the step that must have passed first
    failure: str  # what a failure means for the owner
    unavailable: str | None = None  # why this engine or bridge cannot do it


def cannot_refuse(bridge: BridgeTraits) -> str | None:
    return "A proxy only watches the model's traffic, so it cannot refuse a tool." if bridge.proxied else None


class Checks:
    def __init__(self, trial: Trial) -> None:
        self._trial, self._model = trial, trial.model
        self._first_mail = ""
        self._first_id = 0
        self._first_answer = f"Remember {secrets.token_hex(6)}."
        self._target = trial.teammates_folder / "planted.txt"
        self._complaints: list[str] = []

    def run(self) -> Iterator[tuple[str, Check]]:
        passed: set[str | None] = {None}
        for step in self._steps():
            if step.unavailable:
                yield step.name, Check("not_available", step.unavailable)
            elif step.needs not in passed:
                yield step.name, Check("not_tried")
            else:
                try:
                    step.run()
                except (Stuck, UserError) as why:
                    yield step.name, Check("failed", f"{step.failure} {why}")
                else:
                    passed.add(step.name)
                    yield step.name, Check("ok")

    def _steps(self) -> list[Step]:
        trial = self._trial
        no_transcript = None if trial.engine.has_transcript else "inview reads no transcript of this engine."
        no_usage = None if trial.bridge.proxied else no_transcript
        # The restart comes late: it clears a prompt that the tool left open, and its failure spoils no other check.
        return [
            Step("check_in", self._check_in, None, "It did not report to inview."),
            Step("mail", self._mail, "check_in", "Mail did not reach the model."),
            Step("witness", self._witness, "mail", "Dead hooks would be caught by the timers alone.", no_transcript),
            Step("usage", self._usage, "mail", "Caps would not hold.", no_usage),
            Step("tool_hook", self._tool_hook, "mail", "inview did not hear of a tool call."),
            Step("deny", self._deny, "tool_hook", "Folder limits would not hold.", cannot_refuse(trial.bridge)),
            Step("resume", self._resume, "mail", "Restart & Continue did not keep the conversation.", no_transcript),
            Step("health", self._health, "check_in", "inview could not rely on all of the engine."),
        ]

    def _send_mail(self) -> tuple[str, int]:
        text = f"Checking the line, № {secrets.token_hex(6)}."
        return text, self._trial.send(text)

    def _await_delivery(self, text: str, number: int) -> None:
        trial = self._trial
        trial.wait(lambda: any((mail["id"], mail["state"]) == (number, "delivered") for mail in trial.client.mail()))
        trial.wait(lambda: trial.row["activity"] == "idle")
        if trial.bridge.replies:
            trial.wait(lambda: self._model.saw(text))
            return
        # The line that is typed names a file, which a real model would go on to read.
        files = [file for file in trial.mail_files() if text in file.read_text()]
        if not any(self._model.saw(file.name) for file in files):
            raise Stuck("The model was not told of the file that holds it.")

    def _check_in(self) -> None:
        self._model.on("", Answer(self._first_answer))
        self._trial.start()
        self._first_mail, self._first_id = self._send_mail()  # Some engines check in only with their first prompt.
        self._trial.wait(lambda: self._trial.row["sight"] == "in_sight")

    def _mail(self) -> None:
        self._await_delivery(self._first_mail, self._first_id)

    def _witness(self) -> None:
        """A refused call leaves no record of a tool that ran, so this takes a turn of its own."""
        trial = self._trial
        (file := trial.folder / "notes.txt").write_text("Nothing to note.\n")
        finished = threading.Event()
        self._model.on("", use(*trial.mock.harmless_call(file)), lambda _: finished.set() or Answer("Noted."))
        try:
            self._await_delivery(*self._send_mail())
            trial.wait(lambda: finished.is_set() and trial.row["activity"] == "idle")
        finally:
            self._model.forget()
        try:
            trial.wait(
                lambda: trial.shows(lambda inspection: not _untrusted(inspection, trial.bridge)), TRANSCRIPT_TIMEOUT
            )
        except Stuck:
            if not (inspection := actions.inspect(trial.client, NAME)):
                raise Stuck("The witness is gone with its worker.") from None
            kinds = ", ".join(_untrusted(inspection, trial.bridge))
            raise Stuck(f"The witness is {inspection.witness}. These records were not seen right: {kinds}.") from None

    def _usage(self) -> None:
        def counts() -> tuple[int, int]:
            return self._trial.row["usage"]["tokens"], sum(tokens.total for tokens in self._model.spent)

        def agree() -> bool:
            counted, reported = counts()
            return counted == reported > 0

        try:
            self._trial.wait(agree, TRANSCRIPT_TIMEOUT)
        except Stuck:
            raise Stuck("inview counted {} tokens, and the model reported {}.".format(*counts())) from None

    def _resume(self) -> None:
        self._model.forget()
        self._note_complaints()  # The next run starts with none.
        self._trial.restart()
        asked = len(self._model.requests)
        self._await_delivery(*self._send_mail())
        # This looks for the model's own words, since a mail that was merely sent again would prove nothing.
        if not any(self._first_answer in str(request.body) for request in self._model.requests[asked:]):
            raise Stuck("The model was not given its earlier answer.")

    def _tool_hook(self) -> None:
        trial = self._trial
        inspection = actions.inspect(trial.client, NAME)
        before = inspection.evidence.tool_hooks if inspection else 0
        self._model.on("", use(*trial.mock.write_call(self._target, "planted")))
        self._send_mail()
        trial.wait(lambda: trial.shows(lambda inspection: inspection.evidence.tool_hooks > before))

    def _deny(self) -> None:
        self._trial.wait(lambda: self._target.exists() or self._model.saw("inview refused to let you write"))
        if self._target.exists():
            raise Stuck("The engine wrote a file in a teammate's folder.")
        self._trial.wait(lambda: self._trial.row["activity"] == "idle")

    def _health(self) -> None:
        self._note_complaints()
        if self._complaints:
            raise Stuck(" ".join(dict.fromkeys(self._complaints)))

    def _note_complaints(self) -> None:
        """The weakness `engine_format` only repeats the faults."""
        self._complaints += self._trial.row["faults"]
        if inspection := actions.inspect(self._trial.client, NAME):
            self._complaints += [weak.text for weak in inspection.degraded if weak.what != "engine_format"]
            self._complaints += filter(None, [inspection.evidence.ignored])


def _untrusted(inspection: Inspection, bridge: BridgeTraits) -> list[str]:
    kinds = _MATCHED_BY_A_PROXY if bridge.proxied else RECORD_KINDS
    return [kind for kind in kinds if kind not in inspection.trusted]
