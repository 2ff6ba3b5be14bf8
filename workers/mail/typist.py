"""Presses the keys that the waker calls for.

A proxy, or no bridge, carries no reply. The mail then goes in a file, and the line that is typed names it.
"""

import logging
from collections.abc import Sequence

from ...supervisor.bus.messages import Letter
from ..state.run import RETRY_AFTER_DROP, Run
from ..terminal.pty import EnginePty
from . import wording

log = logging.getLogger(__name__)


class Typist:
    def __init__(self, run: Run, console: EnginePty) -> None:
        self._run, self._console = run, console
        self._by_file = run.agent.bridge in ("none", "proxy")
        self._filed: Sequence[Letter] = ()  # in the file that the line names, and not yet delivered
        self._entered = False
        self._drops = 0

    def step(self) -> bool:
        """Returns whether anything was typed."""
        run, waker = self._run, self._run.waker
        if self._by_file and waker.stage == "rest" and not self._file_is_ready():
            return False
        action = waker.step(run.wants_mail, run.now)
        if action == "line":
            self._console.type_line(waker.line)
        elif action == "enter":
            self._console.write(b"\r")
            if run.engine.reads_screen:
                run.ledger.entered(prompt=False)
            else:
                run.ledger.woken_blind(run.now)
            self._entered = True
            if run.agent.bridge == "none":  # Nothing will ever say more than that it was typed.
                waker.answered()
                run.activity_tracker.output(run.now)
                self._deliver()
        return action is not None

    # What the proxy sees

    def asked(self) -> None:
        if self._run.waker.stage == "entered":
            self._run.waker.answered()

    def answered(self, lines: Sequence[str]) -> None:
        """The model has responded to a request that held these lines."""
        if self._filed and any(line.startswith(self._run.waker.line) for line in lines):
            self._deliver()

    def turn_ended(self) -> None:
        if self._entered and self._filed:
            log.info("The model did not respond to the line for mail %s, so it will be typed again", self._filed[0].id)
            self._run.waker.hold_off(self._run.now + RETRY_AFTER_DROP * 2**self._drops)
            self._entered, self._drops = False, min(self._drops + 1, 7)

    # The file

    def _file_is_ready(self) -> bool:
        """Claims the mail only once it can be typed, because claimed mail is no longer forwarded."""
        run, waker = self._run, self._run.waker
        if run.courier.claiming:
            return False
        if self._filed or not run.wants_mail:
            return True
        waker.why_waiting = None if waker.forced else run.activity_tracker.obstacle(run.now) or self._unready()
        if not waker.why_waiting:
            run.courier.claim(self._put_in_file)
        return False

    def _unready(self) -> str | None:
        """A proxy hears nothing until the first prompt, so only the terminal shows that the engine has started."""
        run = self._run
        if run.agent.bridge != "proxy" or run.engine.reads_screen or run.hooks_at:
            return None
        return None if run.output_at and run.activity == "idle" else "it is still starting"

    def _put_in_file(self, mail: Sequence[Letter]) -> bool:
        """Never says that the engine took it: that is known only later."""
        engine = self._run.engine
        try:
            if mail:
                path = wording.to_file(mail, engine.mail_folder(), engine.line_limit)
                self._run.waker.line, self._filed = wording.typed_line(path), mail
        except OSError as error:
            log.warning("The mail could not be put in a file, so it waits: %s", error)
        return False

    def _deliver(self) -> None:
        self._run.courier.carry(self._filed)
        self._run.courier.responded()
        self._filed, self._entered, self._drops = (), False, 0
