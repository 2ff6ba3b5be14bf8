"""Waits for the effect of an action to show."""

import contextlib
import time
from collections.abc import Callable
from typing import TypeVar

from ...config.errors import UserError

T = TypeVar("T")


def wait_for(condition: Callable[[], T | None], timeout: float, failure: str) -> T:
    """Return the condition's first true value, or raise `failure` for the owner to read."""
    deadline = time.monotonic() + timeout
    while not (result := condition()):
        if time.monotonic() > deadline:
            raise UserError(failure)
        time.sleep(0.01)
    return result


def wait_at_most(timeout: float, condition: Callable[[], object]) -> None:
    """For a wait whose failure is no error."""
    with contextlib.suppress(UserError):
        wait_for(condition, timeout, "")
