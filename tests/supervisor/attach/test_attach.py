import os
import signal
import sys

import pyghostty
import pytest
from hypothesis import given
from hypothesis import strategies as st

from inview.supervisor.attach.input_sorter import ANSWER, DETACH, NEXT, InputSorter
from inview.supervisor.attach.output_filter import OutputFilter
from inview.supervisor.client import actions
from inview.workers.terminal.emulator import Terminal
from inview.workers.terminal.protocol import FOCUS, KEYS, REPORTS
from inview.workers.terminal.snapshot import ScreenSnapshot
from support.crew import fake, plain, until
from support.owner import OwnerTerminal

QUESTIONS = [
    *(b"\x1b[" + tail for tail in (b"c", b">0c", b"=c", b">q", b"5n", b"6n", b"?6n", b"?996n", b"?u", b"?4m", b"14t")),
    *(b"\x1b[" + tail for tail in (b"?2026$p", b"4$p", b"?2;1;0S", b"?2048h", b"?2031h")),
    *(b"\x1b]" + tail for tail in (b"10;?\a", b"11;?\x1b\\", b"4;1;?\a", b"52;c;?\a", b"7501;?\x1b\\")),
    *(b"\x1bP+q544e\x1b\\", b"\x1bP$qm\x1b\\", b"\x1b_Gi=1,a=q;AAAA\x1b\\", b"\x1bZ", b"\x05"),
]
DRAWING = [
    "é✓ text\r\n".encode(),
    *(b"\x1b[" + tail for tail in (b"1;38;2;1;2;3m", b"4:3m", b"2;3H", b"2J", b"2S", b"1;5r", b"s", b"u", b"?25l")),
    *(b"\x1b]0;title\a", b"\x1b]8;;http://example.com/?a\x1b\\", b"\x1b]52;c;aGk=\a", b"\x1b7", b"\x1b(B", b"\a"),
]
SETTINGS = b"\x1b[>1u\x1b[?1049h\x1b[>5u\x1b[>4;2m\x1b[?1;1002;1004;1006;2004h\x1b[?7;25l\x1b="


def cut(data, size):
    return [data[start : start + size] for start in range(0, len(data), size)]


@given(st.lists(st.sampled_from(QUESTIONS + DRAWING)), st.integers(1, 40))
def test_questions_are_held_back_and_drawing_passes_however_it_is_cut(pieces, size):
    outward = OutputFilter()
    shown = b"".join(map(outward.filter, cut(b"".join(pieces), size)))
    assert shown == b"".join(piece for piece in pieces if piece in DRAWING)


def test_what_an_engine_sets_is_undone():
    outward, screen = OutputFilter(), pyghostty.Terminal()
    snapshot = ScreenSnapshot(screen)
    screen.feed(outward.filter(b"kept\r\n" * 50 + b"\x1b[3J" + SETTINGS + b"\x1b[31m\x1b[2;3r\x1b(0\x1b]0;cut sh"))
    assert snapshot.alternate
    screen.feed(outward.undo() + b"q")
    assert snapshot.settings() == b""
    assert screen.contents() == "kept\n" * 50 + "q"
    assert screen.style(0, 23)["fg"] is None


def sort(chunks, paste_marks=True):
    inward = InputSorter()
    pieces = [piece for chunk in chunks for piece in inward.sort(chunk, paste_marks)] + inward.give_up()
    return {kind: b"".join(body for other, body in pieces if other == kind) for kind, _ in pieces}


@pytest.mark.parametrize(
    ("kind", "inputs"),
    [
        (DETACH, [b"\x1d", b"\x1b[93;5u", b"\x1b[93;133:1u", b"\x1b[1098::93;5u", b"\x1b[53;5u", b"\x1b[27;5;93~"]),
        (NEXT, [b"\x1c", b"\x1b[92;5u", b"\x1b[92;69:1u", b"\x1b[52;5u", b"\x1b[27;5;92~", b"\x1b[27;5;52~"]),
        (KEYS, [b"\\", b"\x1b[92u", b"\x1b[92;3u", b"\x1b[200~\x1c\x1b[92;5u\x1b[201~"]),
        (FOCUS, [b"\x1b[I", b"\x1b[O"]),
        (KEYS, [b"\x03", b"\x1b", b"\x1b]", b"\x1b[93u", b"\x1b[93;7u", b"\x1b[99;5u", b"\x1b[1;2R", "é".encode()]),
        (KEYS, [b"\x1b[200~a\x1d\x1b[93;5u\x1b[I\x1a\x1b[201~"]),
        (REPORTS, [b"\x1b[<0;10;5M", b"\x1b[M !!", b"\x1b[93;5:3u", b"\x1b[1;1:3A"]),
        (None, [b"\x1b[?62;22c", b"\x1b[?1u", b"\x1b[?2026;2$y", b"\x1b]12;rgb:0/0/0\x1b\\", b"\x1a", b"\x1b[122;5u"]),
        (ANSWER, [b"\x1b]10;rgb:0/0/0\x1b\\", b"\x1b]11;rgb:ffff/ffff/ffff\a"]),
    ],
)
def test_input_is_sorted_however_it_is_cut(kind, inputs):
    for data in inputs:
        for size in range(1, len(data) + 1):
            assert sort(cut(data, size)) == ({kind: data} if kind else {}), (data, size)


def test_an_engine_that_wants_no_paste_marks_gets_none():
    assert sort([b"\x1b[200~a\x1d\x1b[201~\x1d"], paste_marks=False) == {KEYS: b"a\x1d", DETACH: b"\x1d"}


def test_the_coloured_screen_has_styles_and_nothing_else():
    terminal = Terminal(lambda _: None, 10, 3)
    terminal.feed(b"gone\r\n\x1b]0;title\a\x1b[?1000h\x1b]8;;http://x\a\x1b[31mred\x1b]8;;\a\x1b[m\xc2\x9b\r\n\r\nend")
    assert terminal.coloured() == "\x1b[0m\x1b[38;5;1mred\x1b[0m\n\nend"


def test_a_picture_taken_in_the_middle_of_a_sequence_can_be_continued():
    output = "\x1b[2;4r\x1b[44m\x1b[K\x1b[3;2H\x1b[1;32mé✓\r\n\n\x1b[0;4mend".encode()
    for moment in range(len(output)):
        terminal, copy = Terminal(lambda _: None, 10, 5), Terminal(lambda _: None, 10, 5)
        terminal.feed(output[:moment])
        copy.feed(terminal.snapshot.screen(10, 5) + terminal.snapshot.unfinished())
        for screen in (terminal, copy):
            screen.feed(output[moment:])
        assert (copy.coloured(), copy.cursor) == (terminal.coloured(), terminal.cursor), moment


# Writes what it is sent through a pipe, and keeps what it reads from its terminal.
PUPPET = """
import os, select, signal, tty
tty.setraw(0)
signal.signal(signal.SIGWINCH, lambda *_: os.write(1, b"size %dx%d " % tuple(os.get_terminal_size())))
pipe, heard = os.open("pipe", os.O_RDWR), open("heard", "ab", 0)
while True:
    for source in select.select([0, pipe], [], [])[0]:
        (heard if source == 0 else open(1, "wb", closefd=False)).write(os.read(source, 65536))
"""


def test_the_engine_and_the_owner_get_what_is_theirs(crew):
    os.mkfifo(pipe := crew.folder / "pipe")
    heard = crew.folder / "heard"
    crew.up({"kelly": {"command": [sys.executable, "-c", PUPPET]}})
    assert "needs a terminal" in crew.refused("attach", "kelly")
    until(heard.exists)
    lines = [f"line {number}" for number in range(1500)]
    pipe.write_text("".join(f"\x1b[32m{line}\x1b[m\r\n" for line in lines))
    until(lambda: "line 1499" in crew.inspection("kelly").screen)

    with OwnerTerminal(crew, "attach", "Kelly") as owner:
        owner.shows("Ctrl-] detaches")
        owner.until(lambda: owner.emulator.contents().split("\n") == ["$ before", *lines, "size 80x24"])
        assert owner.emulator.style(0, 1, "screen")["fg"] == ("palette", 2)
        owner.resize(90, 20)
        owner.shows("size 90x20")

        pipe.write_bytes(SETTINGS + b"\x1b[H\x1b[6n\x1b[casked")
        owner.shows("asked")
        assert owner.emulator.mode(1002)
        keys = b"a\x03\x1b[<0;3;4M\x1b[200~" + b"pasted \x1d\n" * 20_000 + b"\x1b[201~z"
        owner.press(keys)
        until(lambda: heard.read_bytes().endswith(b"z"))
        assert heard.read_bytes() == b"\x1b[1;1R\x1b[?62;22c" + keys
        owner.press(b"\x1b[93;5u")
        assert owner.ends() == 0
        assert owner.restored
        owner.shows("Detached from Kelly.")

    with OwnerTerminal(crew, "attach", "kelly") as owner:
        owner.shows("asked")
        assert owner.snapshot.alternate
        assert owner.emulator.get("kitty_keyboard_flags", "uint8_t") == 5
        owner.process.kill(signal.SIGTERM)
        assert owner.ends() == -signal.SIGTERM
        assert owner.restored


def test_a_viewer_follows_the_agent_until_it_stops(crew):
    crew.up({"kelly": plain()})
    with OwnerTerminal(crew, "attach", "kelly") as owner:
        owner.shows("fake>")
        for relaunch in (actions.restart, actions.kill):
            starts = len(crew.desk("kelly").journal("start"))
            relaunch(crew.client, "kelly")
            until(lambda starts=starts: len(crew.desk("kelly").journal("start")) > starts)
            crew.order("kelly", f"say run-{starts}")
            owner.shows(f"run-{starts}")

        actions.pause(crew.client, "kelly")
        owner.shows("keys are dropped")
        actions.resume(crew.client, "kelly")
        owner.mirrors(crew, "kelly")

        owner.press(b"hello\r\x1b[I\x1b[<35;1;1M")  # A report after Enter is not a draft that holds up mail.
        until(lambda: crew.desk("kelly").journal("end"))
        crew.delivered(crew.send("kelly", "for you"))

        actions.stop(crew.client, "kelly")
        assert owner.ends() == 0
        assert owner.restored
        owner.shows("Kelly is stopped")


def test_a_slow_viewer_and_a_small_one_hold_nothing_up_and_catch_up(crew):
    crew.up({"kelly": fake()})
    with OwnerTerminal(crew, "attach", "kelly", columns=60, rows=10) as small:
        small.mirrors(crew, "kelly")
        with OwnerTerminal(crew, "attach", "kelly", columns=100, rows=30) as slow:
            slow.mirrors(crew, "kelly")
            crew.order("kelly", "flood 16", "say finished")  # Neither terminal is being read.
            slow.shows("finished")
            slow.mirrors(crew, "kelly")
            assert slow.received < 4 << 20
            small.shows("finished")
            small.shows("Sized for another viewer")

            small.press(b"mine")
            small.mirrors(crew, "kelly")
            slow.shows("fake> mine")
            crew.cli("down")
            assert (small.ends(), slow.ends()) == (0, 0)
            assert small.restored
            assert slow.restored
