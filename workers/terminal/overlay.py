"""Draws inview's own lines over the foot of an engine's screen, and works out what takes them off again.

The engine is never told, and the headless terminal never sees them. The viewer takes them off before it shows any more
output, so they cannot scroll. They keep to the foot because a window that shrinks puts its top rows in the scrollback.
"""

from ...config.text import inert
from .emulator import Terminal
from .protocol import Line, Overlay

_ROWS_TO_TRY = 3
_MAX_TEXT = 2000


def overlay(terminal: Terminal, size: tuple[int, int], notice: str, line: Line) -> Overlay:
    """For a viewer of this size that shows what `terminal` has now. `notice` is the worker's own line."""
    (columns, rows), snapshot = size, terminal.snapshot
    top = snapshot.top_row(rows)
    shown, placed = range(top, top + rows), {}
    if notice:
        placed[shown[0] if terminal.cursor[1] == shown[-1] else shown[-1]] = Line(notice)
    if line.text and (free := [row for row in _foot(terminal, shown) if row not in placed]):
        wanted = range(columns)[-line.width :]
        placed[next((row for row in free if snapshot.is_blank(row, wanted)), free[0])] = line
    if not placed:
        return Overlay()
    draw = erase = b""
    for row, one in placed.items():
        covered = snapshot.cells.whole_characters(row, range(columns)[-one.width :])
        go_there = f"\x1b[{row - top + 1};{covered.start + 1}H"
        text = inert(one.text[:_MAX_TEXT]).replace("\n", " ").replace("\t", " ").rstrip()
        style = "\x1b[0;2m" if one.quiet else "\x1b[0;7m"
        draw += f"{go_there}{style}{' ' * len(covered)}{go_there}{text}".encode()
        erase += go_there.encode() + snapshot.cells.paint(row, covered)
    before, after = snapshot.aside(columns, rows)
    return Overlay(before + draw + after, before + erase + after)


def _foot(terminal: Terminal, shown: range) -> list[int]:
    """The rows to try, from the one below the engine's text upwards, but not the one that the owner types in.

    The blank rows further down stay blank, since a window that shrinks drops those before it scrolls.
    """
    cursor = terminal.cursor[1]
    used = max(terminal.snapshot.rows_used(), cursor + 1)
    foot = reversed(shown[: used + 1 - shown.start][-_ROWS_TO_TRY:])
    # Some engines hide the cursor and draw their own. Others leave the hidden one on an empty row.
    is_in_use = terminal.cursor_visible or not terminal.snapshot.is_blank(cursor, range(terminal.size[0]))
    return [row for row in foot if row != cursor or not is_in_use]
