"""Asks tmux whether this pane is in front. It sends focus reports only with `focus-events`, which is off by default."""

import os
import subprocess

from .owner_terminal import KEYBOARD

_FORMAT = "#{pane_tty} #{pane_active} #{window_active} #{session_attached} #{window_active_clients}"


def is_in_tmux() -> bool:
    return bool(os.environ.get("TMUX") and os.environ.get("TMUX_PANE"))


def is_in_front() -> bool | None:
    """None if tmux does not say, or the variables are those of a pane from which this terminal was started."""
    command = ["tmux", "display-message", "-p", "-t", os.environ["TMUX_PANE"], _FORMAT]
    try:
        answer = subprocess.run(command, stdin=subprocess.DEVNULL, capture_output=True, text=True, timeout=2).stdout
        terminal, pane_active, window_active, attached, clients = answer.removesuffix("\n").split(" ")
        if terminal != os.ttyname(KEYBOARD):
            return None
    except (OSError, ValueError, subprocess.TimeoutExpired):
        return None
    # A window can be in several sessions, but tmux counts all its clients only from version 3.1.
    return "0" not in ((pane_active, clients) if clients else (pane_active, window_active, attached))
