"""Asks tmux whether this pane is in front. It sends focus reports only with `focus-events`, which is off by default."""

import os
import subprocess

from .owner_terminal import KEYBOARD

_FORMAT = "#{pane_tty} #{pane_active} #{window_active} #{session_attached} #{window_active_clients}"


def is_in_tmux() -> bool:
    return bool(os.environ.get("TMUX") and os.environ.get("TMUX_PANE"))


class Pane:
    """The one that the environment names. It is another's if this terminal was only started from it."""

    def __init__(self) -> None:
        self._is_anothers = False

    def is_in_front(self) -> bool | None:
        """None if tmux does not say, or if the pane is another's, which is asked about only once."""
        if self._is_anothers:
            return None
        command = ["tmux", "display-message", "-p", "-t", os.environ["TMUX_PANE"], _FORMAT]
        try:
            answer = subprocess.run(command, stdin=subprocess.DEVNULL, capture_output=True, text=True, timeout=2).stdout
            terminal, pane_active, window_active, attached, clients = answer.removesuffix("\n").split(" ")
            self._is_anothers = terminal != os.ttyname(KEYBOARD)
        except (OSError, ValueError, subprocess.TimeoutExpired):
            return None
        # A window can be in several sessions, but tmux counts all its clients only from version 3.1.
        counts = (pane_active, clients) if clients else (pane_active, window_active, attached)
        return None if self._is_anothers else "0" not in counts
