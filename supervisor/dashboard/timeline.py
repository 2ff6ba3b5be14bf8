"""An agent's output drawn against its hooks, so that work with no report shows as a gap."""

from collections.abc import Iterable

HOOK, OUTPUT, UNSEEN, QUIET, UNKNOWN = "▆", "▂", "!", "·", " "
SCALES = (5, 10, 1, 2)  # These are the seconds in a cell, in the order that the zoom key takes them.
MOST_CELLS = 60
KEPT = MOST_CELLS * max(SCALES)  # Workers remember no more than this for a busy terminal.


def merge(known: Iterable[int], new: Iterable[int], now: float) -> frozenset[int]:
    """A worker knows only its own run, and a gap should still show after the restart that ended it."""
    oldest = now - KEPT
    return frozenset(second for seconds in (known, new) for second in seconds if second > oldest)


def draw(
    output_at: Iterable[int],
    hooks_at: Iterable[int],
    flagged: bool,
    known_to: float,
    now: float,
    cells: int,
    scale: int,
) -> str:
    """The newest cell is last. Healthy engines also draw with no hook, so only a `flagged` agent's gap is an alarm."""
    output, hooks = {second // scale for second in output_at}, {second // scale for second in hooks_at}
    last_hook, newest = max(hooks, default=-1), int(now) // scale

    def mark(cell: int) -> str:
        if cell in hooks:
            return HOOK
        if cell in output:
            return UNSEEN if flagged and cell > last_hook else OUTPUT
        return QUIET if cell * scale <= known_to else UNKNOWN

    return "".join(map(mark, range(newest - cells + 1, newest + 1)))
