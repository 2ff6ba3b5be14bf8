"""A line over an engine's screen leaves no trace, whatever the engine writes and wherever that is cut."""

import msgspec
import pyghostty
from hypothesis import example, given
from hypothesis import strategies as st

from inview.supervisor.attach.display import Display
from inview.workers.terminal.emulator import Terminal
from inview.workers.terminal.overlay import overlay
from inview.workers.terminal.protocol import OUTPUT, OVERLAY, Line
from inview.workers.terminal.snapshot import ScreenSnapshot

SIZE = COLUMNS, ROWS = 12, 4
TEXT = [
    "word ",
    "twelve wide.",
    "a line that wraps twice over",
    "日本語",
    "e\u0301",
    "🙂",
    "\r\n",
    "\n\n\n",
    "\r",
    "\t",
]
SEQUENCES = ["H", "4;11H", "3;1H", "2C", "A", "K", "1K", "J", "S", "L", "2P", "2;3r", "r", "s", "u", "4h", "4l"]
SEQUENCES += ["m", "7m", "1;4:3;31m", "44m", "48;2;1;2;3m", "?25l", "?25h", "?7l", "?7h", "?2026h", "?2026l"]
OTHERS = ["\x1b7", "\x1b8", "\x1bM", "\x1b(0qq\x1b(B", "\x1b]8;;http://x\x1b\\", "\x1b]8;;\x1b\\", "\x1b]0;title\a"]
PIECES = [*TEXT, *TEXT, *(f"\x1b[{tail}" for tail in (*SEQUENCES, "?1049h", "?1049l")), *OTHERS]
LINES = [("", Line(" Ann asks")), ("", Line(" Ann ", 5)), (" Paused", Line(" Ann 日 ", 8, quiet=True))]
NO_LINES = "", Line()


class Pair:
    """A worker's terminal, and the owner's that follows it."""

    def __init__(self, lines):
        self.lines, self.display, self.worker = lines, Display(), Terminal(lambda _: None, *SIZE)
        self.owner = pyghostty.Terminal(*SIZE)
        self.display.is_drawn = True

    def feed(self, output):
        self.worker.feed(output)
        frames = [(OUTPUT, output), (OVERLAY, msgspec.msgpack.encode(overlay(self.worker, SIZE, *self.lines)))]
        self.owner.feed(self.display.show(frames, ROWS))

    def state(self):
        snapshot = ScreenSnapshot(self.owner)
        self.owner.feed(b"next")  # It shows the pen, and where the cursor would go on.
        cells = [snapshot.cells.cell(column, row) for row in range(ROWS) for column in range(COLUMNS)]
        looks = [cell and cell._replace(text=cell.text or " ") for cell in cells]
        lines = self.owner.get("total_rows", "size_t")
        return self.owner.contents().split(), lines, looks, self.owner.cursor, snapshot.settings()


@given(st.lists(st.sampled_from(PIECES), max_size=20), st.integers(1, 30), st.sampled_from(LINES))
@example(["\x1b[2;4r\x1b[?6h", "word ", "\n\n\n", "word "], 3, LINES[0])
@example(["\x1b[?25l\n\n\n", "\x1b]8;;http://x\x1b\\", "a line that wraps twice over"], 1, LINES[0])
def test_the_screen_and_the_scrollback_end_as_they_would_have_without_it(pieces, size, lines):
    output, covered, bare = "".join(pieces).encode(), Pair(lines), Pair(NO_LINES)
    for start in range(0, len(output), size):
        for pair in (covered, bare):
            pair.feed(output[start : start + size])
        assert "Ann" in covered.owner.text()
        assert covered.owner.cursor == bare.owner.cursor
    covered.lines = NO_LINES
    covered.feed(b"")
    assert covered.state() == bare.state()


def test_it_takes_a_blank_place_and_never_the_row_being_typed_in():
    def rows_after(output, line):
        (pair := Pair(("", line))).feed(output)
        return pair.owner.text().split("\n")

    assert rows_after(b"> ", Line("Ann"))[:2] == [">", "Ann"]
    assert rows_after(b"a\r\nb\r\nc\r\n> ", Line("Ann")) == ["a", "b", "Ann", ">"]
    assert rows_after(b"a\r\n\r\n1. Yes\r\n2. No\x1b[H", Line("Ann")) == ["a", "Ann", "1. Yes", "2. No"]
    assert rows_after(b"a\r\nb\r\n1. Yes\r\n2. No, never\x1b[H", Line("Ann", 3))[2:] == ["1. Yes   Ann", "2. No, never"]


def test_its_text_is_not_obeyed_and_cannot_scroll_the_screen():
    (pair := Pair(("", Line("\x1b[2J\n" + "long" * 1000)))).feed(b"kept\r\n\n")
    assert pair.owner.contents().startswith("kept\n\n\n\\x1b[2J lon")
    assert pair.owner.get("scrollback_rows", "size_t") == 0
