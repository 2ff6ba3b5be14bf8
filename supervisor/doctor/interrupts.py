"""Turns a request to stop into an exception, so that a trial is cleared up."""

import signal
from types import FrameType

_INTERRUPTS = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)


def interrupt_once() -> None:
    """Only the first raises KeyboardInterrupt, so that a second Ctrl-C cannot cut the clearing up short."""
    for number in _INTERRUPTS:
        signal.signal(number, _interrupt)


def _interrupt(number: int, frame: FrameType | None) -> None:
    for each in _INTERRUPTS:
        signal.signal(each, signal.SIG_IGN)
    raise KeyboardInterrupt
