"""Keeps the terminal's text in a file, so that `inview logs` can show it once the worker is gone."""

import logging

from ...config.paths import replace_file
from .emulator import Terminal

SAVE_EVERY = 5.0

log = logging.getLogger(__name__)


class SavedScreen:
    def __init__(self, terminal: Terminal, path: str) -> None:
        self._terminal, self._path = terminal, path
        self._changed = False
        self._saved_at = 0.0

    def on_output(self) -> None:
        self._changed = True

    def save_if_due(self, now: float) -> None:
        if self._changed and now - self._saved_at >= SAVE_EVERY:
            self._saved_at = now
            self.save()

    def save(self) -> None:
        if not self._changed:
            return
        self._changed = False
        try:
            replace_file(self._path, self._terminal.contents().encode())
        except OSError as error:
            log.warning("The screen could not be saved: %s", error)
