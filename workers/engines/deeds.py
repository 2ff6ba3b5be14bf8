"""What an agent was told and did, in the terms that `inview recap` gets from each engine's `recap.py`.

A large transcript makes very many of these. They hold no cycles, so the garbage collector leaves them alone.
"""

from typing import Literal

from msgspec import Raw, Struct

# `unfinished` has no result: it is still running, or the engine ended first. `background` was left to run.
Outcome = Literal["ok", "failed", "denied", "unfinished", "background"]


class Deed(Struct, gc=False):
    key: str  # Two deeds with the same key are one, as when a fork repeats history.
    at: float  # in seconds since the epoch


class Typed(Deed, gc=False):
    """A prompt in the main conversation. It may be inview's wake line, or mail that came back as a prompt."""

    text: str


class Attached(Deed, gc=False):
    """Text that a hook gave the main conversation. It is no prompt, but shows when mail arrived.

    The text is empty if the engine leaves it out of its transcript.
    """

    text: str


class Replied(Deed, gc=False):
    """A response in the main conversation that calls no tool."""

    text: str


class Ran(Deed, gc=False):
    """A shell command of the model's. `at` is when it began."""

    command: str
    cwd: str = ""  # Empty means the conversation's folder.
    by_subagent: bool = False
    outcome: Outcome = "unfinished"
    ended_at: float | None = None
    exit_code: int | None = None
    output: Raw | bytes = b""  # It is left as JSON, since most is never looked at. A `Raw` keeps its whole block alive.


class Wrote(Deed, gc=False):
    """A file tool's call that succeeded."""

    paths: tuple[str, ...]
    cwd: str = ""


class Used(Deed, gc=False):
    """A call of any other tool, or of a file tool that changed nothing."""

    tool: str
