"""The checks, each judged by what the mock model was asked, what is on disk and what the team reports."""

import secrets
from collections.abc import Callable, Iterator
from typing import NamedTuple

from ...config.errors import UserError
from ...workers.mock.script import Answer, use
from ..client import actions
from .report import Check
from .trial import NAME, Stuck, Trial

RECORDED_WITHIN = 10.0  # of a turn's end


class Step(NamedTuple):
    name: str
    run: Callable[[], None]  # raises Stuck
    needs: str | None
    failure: str
    unavailable: str | None = None


def cannot_refuse(bridge: str) -> str | None:
    return "A proxy only watches the model's traffic, so it cannot refuse a tool." if bridge == "proxy" else None


class Checks:
    def __init__(self, trial: Trial) -> None:
        self._trial, self._model = trial, trial.model
        self._first_mail = ""
        self._first_id = 0
        self._first_answer = f"Remember {secrets.token_hex(6)}."
        self._target = trial.teammates_folder / "planted.txt"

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
        unread = None if trial.engine.has_transcript else "inview reads no transcript of this engine."
        uncounted = None if trial.bridge == "proxy" else unread
        # The restart comes last: it clears a prompt that the tool left open, and its failure spoils no other check.
        return [
            Step("check_in", self._check_in, None, "It did not report to inview."),
            Step("mail", self._mail, "check_in", "Mail did not reach the model."),
            Step("witness", self._witness, "mail", "Dead hooks would be caught by the timers alone.", unread),
            Step("usage", self._usage, "mail", "Caps would not hold.", uncounted),
            Step("tool_hook", self._tool_hook, "mail", "inview did not hear of a tool call."),
            Step("deny", self._deny, "tool_hook", "Folder limits would not hold.", cannot_refuse(trial.bridge)),
            Step("resume", self._resume, "mail", "Restart & Continue did not keep the conversation.", unread),
        ]

    def _post(self) -> tuple[str, int]:
        text = f"Checking the line, № {secrets.token_hex(6)}."
        return text, self._trial.send(text)

    def _await_delivery(self, text: str, number: int) -> None:
        trial = self._trial
        trial.wait(lambda: any((mail["id"], mail["state"]) == (number, "delivered") for mail in trial.client.mail()))
        trial.wait(lambda: trial.row["activity"] == "idle")
        if trial.bridge != "proxy":
            trial.wait(lambda: self._model.saw(text))
            return
        # The line that is typed names a file, which a real model would go on to read.
        files = [file for file in trial.mail_files() if text in file.read_text()]
        if not any(self._model.saw(file.name) for file in files):
            raise Stuck("The model was not told of the file that holds it.")

    def _check_in(self) -> None:
        self._model.on("", Answer(self._first_answer))
        self._trial.start()
        self._first_mail, self._first_id = self._post()  # Some engines check in only with their first prompt.
        self._trial.wait(lambda: self._trial.row["sight"] == "in_sight")

    def _mail(self) -> None:
        self._await_delivery(self._first_mail, self._first_id)

    def _witness(self) -> None:
        trial = self._trial
        try:
            trial.wait(lambda: trial.shows(lambda inspection: inspection.witness_proven), RECORDED_WITHIN)
        except Stuck:
            inspection = actions.inspect(trial.client, NAME)
            raise Stuck(f"The witness is {inspection.witness if inspection else 'gone with its worker'}.") from None

    def _usage(self) -> None:
        def counts() -> tuple[int, int]:
            return self._trial.row["usage"]["tokens"], sum(tokens.total for tokens in self._model.spent)

        try:
            self._trial.wait(lambda: (both := counts())[0] == both[1] > 0, RECORDED_WITHIN)
        except Stuck:
            raise Stuck("inview counted {} tokens, and the model reported {}.".format(*counts())) from None

    def _resume(self) -> None:
        self._model.forget()
        self._trial.restart()
        asked = len(self._model.requests)
        self._await_delivery(*self._post())
        # The model's own words, since a mail that was merely sent again would prove nothing.
        if not any(self._first_answer in str(request.body) for request in self._model.requests[asked:]):
            raise Stuck("The model was not given its earlier answer.")

    def _tool_hook(self) -> None:
        trial = self._trial
        self._model.on("", use(*trial.engine.write_call(self._target, "planted")))
        self._post()
        trial.wait(lambda: trial.shows(lambda inspection: inspection.evidence.tool_hooks))

    def _deny(self) -> None:
        self._trial.wait(lambda: self._target.exists() or self._model.saw("inview refused to let you write"))
        if self._target.exists():
            raise Stuck("The engine wrote a file in a teammate's folder.")
        self._trial.wait(lambda: self._trial.row["activity"] == "idle")
