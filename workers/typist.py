"""Presses the keys that the waker calls for."""

import logging
from collections.abc import Sequence

from ..supervisor.bus.messages import Letter
from . import letters
from .console import Console
from .run import Run

log = logging.getLogger(__name__)


class Typist:
    def __init__(self, run: Run, console: Console) -> None:
        self._run, self._console = run, console
        self._by_file = run.agent.bridge in ("none", "proxy")  # These carry no reply, so the line names a file.
        self._file_is_ready = False

    def step(self) -> bool:
        """Returns whether anything was typed."""
        run, waker = self._run, self._run.waker
        if self._by_file and run.wants_mail and not run.courier.carrying and not run.doing.obstacle(run.now):
            run.courier.claim(self._put_in_file)
        action = waker.step(self._file_is_ready if self._by_file else run.wants_mail, run.now)
        if action == "line":
            self._console.type_line(waker.line)
        elif action == "enter":
            self._console.write(b"\r")
            self._file_is_ready = False
            run.ledger.entered(prompt=not run.engine.reads_screen)
            if run.agent.bridge == "none":  # Nothing will ever say more than that it was typed.
                waker.answered()
                run.doing.output(run.now)
                run.courier.responded()
        return action is not None

    def _put_in_file(self, mail: Sequence[Letter]) -> bool:
        if not mail:
            return False
        engine = self._run.engine
        try:
            path = letters.to_file(mail, engine.mail_folder(), engine.line_limit)
        except OSError as error:
            log.warning("The mail could not be put in a file, so it waits: %s", error)
            return False
        self._run.waker.line, self._file_is_ready = letters.typed_line(path), True
        return True
