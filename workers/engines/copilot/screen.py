"""Reads Copilot's input box, the status line under it, and its dialogs."""

import re
import textwrap
from collections import Counter
from collections.abc import Callable

from ...terminal.view import TerminalView
from ..facts import ScreenState
from ..interface import ScreenReader

# Each has the top edge, the first two cells of the first line, and the bottom edge. The second is without colour.
_BOX_STYLES = (("╻▄", "┃ ", "╹▀"), ("──", "❯ ", "──"))
_STATUS = re.compile(r"(?:^ |· )(?:[●◉◎○] | (?=\w.* esc\b))(.*)")  # A screen reader's has no spinner.
_COMPACTING = re.compile(r"^[●◉◎○]? Compacting", re.MULTILINE)
_NORMAL_MODE = " -- NORMAL --"
_PLAN = "a plan to approve"
_DIALOGS = {
    "Plan Ready for Review": _PLAN,
    "1. Accept plan and": _PLAN,  # A long plan pushes its title off the screen.
    "Do you trust the files": "a trust dialog",
    "Resume anyway": "a warning that the conversation is in use",
    "tell Copilot what to do differently": "a permission prompt",
    "Do you want to allow this?": "a permission prompt",
    " needs information.": "a question",
}
_FORM = re.compile(r"^─+\n( \S.* needs information\.\n(?:(?!─).*\n)*)─+\Z", re.MULTILINE)
_BORDERS = re.compile(r"^│( │)?|(│ )?│$")


class CopilotScreenReader(ScreenReader):
    def __init__(self, plan: Callable[[], str]) -> None:
        self._plan = plan

    def read(self, terminal: TerminalView) -> ScreenState:
        rows, left = _beside_sidebar(terminal.rows())
        edges = _box_edges(rows, terminal.cursor[1])
        if edges is None:
            return _read_dialog(rows, self._plan)
        top, bottom = edges
        above, footer = "\n".join(rows[max(0, top - 3) : top]), " ".join(rows[bottom + 1 :])
        if re.search(r"^Please use /login", above, re.MULTILINE):
            return ScreenState("blocked", dialog="a sign-in dialog")
        status = found[1] if (found := _STATUS.search(footer)) else ""
        # It takes a prompt while it waits for a background shell, and a dev server would hold mail up for good.
        busy = _COMPACTING.search(above) or (status and not status.startswith("Waiting for background shells"))
        state = "working" if busy or "esc again to" in footer else "idle"
        if "Shell ·" in footer or rows[top + 1].startswith("!"):  # A line typed here would run as a command.
            return ScreenState(state)
        if left and not terminal.cursor_visible:  # The sidebar has the keys.
            return ScreenState(state)
        text = " ".join(row[2:] for row in rows[top + 1 : bottom])
        if not text and terminal.cursor != (left + 2, top + 1):  # Only the cursor shows a draft that is all spaces.
            text = " "
        insert_key = b"i" if footer.startswith(_NORMAL_MODE) else b""  # Vim's normal mode drops a paste.
        return ScreenState(state, box=text, owner_command=status.startswith("Executing esc"), insert_key=insert_key)


def _beside_sidebar(rows: list[str]) -> tuple[list[str], int]:
    """The conversation's part of the screen, and its first column. A sidebar ends in a line from top to bottom."""
    divider, _ = Counter(row.find("│") for row in rows).most_common(1)[0]  # Wide letters move it in a few rows.
    if divider <= 0 or not all("│" in row for row in rows):
        return rows, 0
    return [row.partition("│")[2] for row in rows], divider + 1


def _box_edges(rows: list[str], cursor_row: int) -> tuple[int, int] | None:
    """The rows of the input box's top and bottom, if the cursor is in it."""
    for top_edge, prompt, bottom_edge in _BOX_STYLES:
        top = next((row for row in range(cursor_row - 1, -1, -1) if rows[row].startswith(top_edge)), None)
        bottom = next((row for row in range(cursor_row + 1, len(rows)) if rows[row].startswith(bottom_edge)), None)
        if top is not None and bottom is not None and f"{rows[top + 1]} ".startswith((prompt, "! ")):
            return top, bottom
    return None


def _read_dialog(rows: list[str], plan: Callable[[], str]) -> ScreenState:
    """A dialog ends the screen, in a rounded frame or between two lines. A screen reader's has only a marked choice."""
    screen = "\n".join(rows).rstrip()
    if screen.rpartition("\n")[2].startswith("╰"):
        screen = screen.rpartition("\n╭")[2]
        quote = _without_frames(screen)
    elif form := _FORM.search(screen):
        screen = quote = _without_frames(form[1])
    elif "\nCurrent selection: " in screen:
        quote = ""
    else:
        return ScreenState()
    words = " ".join(screen.replace("│", " ").split())
    dialog = next((name for sign, name in _DIALOGS.items() if sign in words), "a dialog")
    return ScreenState("blocked", dialog=dialog, quote=(plan() if dialog == _PLAN else "") or quote)


def _without_frames(dialog: str) -> str:
    lines = (_BORDERS.sub("", line).rstrip() for line in dialog.split("\n") if re.search(r"\w", line))
    return textwrap.dedent("\n".join(lines))
