"""Tells whether an agent's tool is running this command, of any team. docs/security.md gives the limits."""

import contextlib
import os

import psutil

from ...config.errors import UserError
from ..process.shared_use import PROCESS_ERRORS, is_in_multiplexer
from ..process.tree import MARKER

_VARIABLES = (MARKER, "INVIEW_AGENT", "INVIEW_HOOK")
_WORKERS = "inview.workers"


def refuse_agents() -> None:
    if not runs_under_an_agent():
        return
    text = "Only the owner can answer a request, and this was run by an agent's tool, so nothing was answered."
    if is_in_multiplexer(os.environ):
        text += (
            " If this is your own shell, an agent started its tmux, screen or zellij server, and inview cannot tell"
            " the two of you apart there. Use a terminal outside that server."
        )
    raise UserError(text)


def runs_under_an_agent() -> bool:
    """A tool can drop its own variables, but it still descends from an engine that has them, and from a worker."""
    if any(name in os.environ for name in _VARIABLES):
        return True
    for process in psutil.Process().parents():
        with contextlib.suppress(*PROCESS_ERRORS):
            if _WORKERS in process.cmdline() or not process.environ().keys().isdisjoint(_VARIABLES):
                return True
    return False


def is_run_by(worker_pid: int, run: str) -> bool:
    """Whether it is a tool of this one agent. In a sandbox, the variable may be all that shows it."""
    return bool(run and os.environ.get(MARKER) == run) or any(
        one.pid == worker_pid for one in psutil.Process().parents()
    )
