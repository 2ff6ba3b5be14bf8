"""The ways in which the recordings are replayed."""

from typing import NamedTuple


class Scenario(NamedTuple):
    run: str  # the recording
    hooks_die_at: str | None = None  # the name of a mark in it
    repeats_from: str | None = None  # The work from this mark on is done again until it is flagged.


# A drill drops hooks inside the worker, so the recording has them all, and they can be made to die at any mark.
SCENARIOS = {
    "healthy": Scenario("healthy"),
    "dying": Scenario("dying", "drill", "turn with tools"),
    "dying-idle": Scenario("dying", "turn without tools", "turn without tools"),
    "cap": Scenario("cap"),
}
