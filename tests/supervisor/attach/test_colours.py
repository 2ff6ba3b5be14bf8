"""An engine that asks for the terminal's colours is told the owner's."""

import sys

import pexpect
import pytest

from inview.workers.terminal import colours
from support.crew import until
from support.owner import OwnerTerminal

BLACK, WHITE, NAVY = (0, 0, 0), (255, 255, 255), (0, 0, 0x33)
# It asks as it starts, and again whenever it is told of a change. It keeps all that it hears.
ASKER = r"""
import os, tty
tty.setraw(0)
os.write(1, b"\x1b[?2031h\x1b]11;?\a")
while heard := os.read(0, 99):
    with open("heard", "ab") as file:
        file.write(heard)
    if b"[?997" in heard:
        os.write(1, b"\x1b]11;?\a")
"""


def test_answers_of_any_precision_are_read_and_half_of_them_is_none():
    text, background = b"\x1b]10;rgb:f/80/000\a", b"\x1b]11;rgba:FFFF/ffff/0000/ffff\x1b\\"
    assert colours.from_answers(text + background) == colours.Colours((255, 128, 0), (255, 255, 0))
    assert colours.from_answers(background) is None


def test_the_colours_come_from_up_and_follow_attach(crew):
    def has_heard(expected):
        return (path := crew.folder / "heard").exists() and path.read_bytes() == expected

    crew.env["TERM"] = "xterm-256color"
    crew.write({"kelly": {"command": [sys.executable, "-c", ASKER]}})
    light, dark = b"\x1b]11;rgb:ffff/ffff/ffff\a", b"\x1b[?997;1n\x1b]11;rgb:0000/0000/3333\a"
    with OwnerTerminal(crew, "up", "--detach", fg=BLACK, bg=WHITE) as owner:
        assert owner.ends() == 0
        assert "rgb:" not in owner.emulator.text()
    until(lambda: has_heard(light))
    with OwnerTerminal(crew, "attach", "kelly", fg=WHITE, bg=NAVY) as owner:
        owner.until(lambda: has_heard(light + dark))


@pytest.mark.parametrize(
    ("env", "is_asked"),
    [
        ({"TERM": "screen.xterm-256color"}, False),
        ({"TERM": "xterm", "STY": "1.pts-0"}, False),
        ({"TERM": "screen", "TMUX": "socket,1,0"}, True),
    ],
)
def test_gnu_screen_is_not_asked_since_its_answer_would_reach_the_shell(env, is_asked):
    code = "from inview.supervisor.attach.owner_terminal import ask_for_colours; ask_for_colours()"
    shown, status = pexpect.run(
        f"{sys.executable} -c '{code}'", env=env, events={r"\x1b\[c": "\x1b[?1;2c"}, withexitstatus=True
    )
    assert (status, colours.QUESTION in shown) == (0, is_asked)


def test_keys_that_come_among_the_answers_are_reported_and_never_typed_for_the_owner():
    code = "from inview.supervisor.attach.owner_terminal import *; print(ask_for_colours()); print(repr(input()))"
    with pexpect.spawn(sys.executable, ["-c", code], env={"TERM": "xterm"}) as owner:
        owner.expect_exact("\x1b[c")
        owner.send("git \x1b]10;rgb:0/0/0\ast\x1b]11;rgb:f/f/f\aa\x1b[?1;2ctus")
        owner.expect_exact("background=(255, 255, 255)")
        assert b"asked for the colours: git sta\r\n" in owner.before
        owner.sendline()
        owner.expect_exact("'tus'")
