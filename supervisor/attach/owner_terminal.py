"""Takes over the owner's real terminal, and gives it back as it was, whatever ends the attachment."""

import contextlib
import os
import re
import select
import signal
import socket
import sys
import termios
import time
import tty
from collections.abc import Iterator

from ...config.text import one_line
from ...workers.terminal import colours
from ...workers.terminal.protocol import KEYS, set_mode
from .input_sorter import InputSorter
from .output_filter import OWN_MODES

KEYBOARD, SCREEN = 0, 1
_ENDING_SIGNALS = (signal.SIGTERM, signal.SIGHUP, signal.SIGINT, signal.SIGQUIT)
_PUSH_TITLE, _POP_TITLE = b"\x1b[22;0t", b"\x1b[23;0t"
_WHO_ARE_YOU, _I_AM = b"\x1b[c", re.compile(rb"\x1b\[\?[\d;]*c")  # Every terminal answers this, after the rest.
_ANSWER_TIMEOUT = 3.0  # An answer that comes later, over a slow link, is typed at the shell.


class Signalled(BaseException):
    pass


@contextlib.contextmanager
def catch_signals() -> Iterator[socket.socket]:
    """Yields a socket that is readable after a resize. A signal to end takes effect once the body has unwound."""

    def end(number: int, _: object) -> None:
        raise Signalled(number)

    reader, writer = socket.socketpair()
    writer.setblocking(False)

    def on_resize(*_: object) -> None:
        with contextlib.suppress(BlockingIOError):
            writer.send(b".")

    handlers = dict.fromkeys(_ENDING_SIGNALS, end) | {signal.SIGWINCH: on_resize, signal.SIGTSTP: signal.SIG_IGN}
    if signal.getsignal(signal.SIGQUIT) == signal.SIG_IGN:
        del handlers[signal.SIGQUIT]
    with reader, writer:
        before = {number: signal.signal(number, handler) for number, handler in handlers.items()}
        try:
            try:
                yield reader
            finally:
                for number, handler in before.items():
                    signal.signal(number, handler)
        except Signalled as signalled:
            signal.raise_signal(signalled.args[0])
            raise SystemExit(128 + signalled.args[0]) from None


@contextlib.contextmanager
def ignoring_quit() -> Iterator[None]:
    """The key for the next agent is beside the one that detaches, and sends SIGQUIT while the terminal is not raw."""
    before = signal.signal(signal.SIGQUIT, signal.SIG_IGN)
    try:
        yield
    finally:
        signal.signal(signal.SIGQUIT, before)


@contextlib.contextmanager
def raw_terminal() -> Iterator[None]:
    before = termios.tcgetattr(KEYBOARD)
    try:
        tty.setraw(KEYBOARD, termios.TCSADRAIN)
        write_screen(_PUSH_TITLE + b"".join(set_mode(number, True) for number in OWN_MODES))
        yield
    finally:
        try:
            write_screen(b"".join(set_mode(number, False) for number in OWN_MODES) + _POP_TITLE)
        finally:
            with contextlib.suppress(termios.error):
                termios.tcsetattr(KEYBOARD, termios.TCSAFLUSH, before)  # Mouse reports must not reach the shell.


def may_ask_for_colours() -> bool:
    """GNU Screen passes the question on and answers the next one itself, so the colours would reach the shell."""
    kind = os.environ.get("TERM", "dumb")
    is_screen = "STY" in os.environ or (kind.startswith("screen") and "TMUX" not in os.environ)
    return os.isatty(SCREEN) and kind != "dumb" and not is_screen


def ask_for_colours() -> colours.Colours | None:
    """This process must be in the terminal's foreground. Nothing is asked if the owner has typed ahead."""
    if not may_ask_for_colours():
        return None
    before, answers, deadline = termios.tcgetattr(KEYBOARD), b"", time.monotonic() + _ANSWER_TIMEOUT
    if select.select([KEYBOARD], [], [], 0)[0]:
        return None
    try:
        tty.setcbreak(KEYBOARD, termios.TCSANOW)
        if select.select([KEYBOARD], [], [], 0)[0]:  # Part of a line shows only now.
            return None
        write_screen(colours.QUESTION + _WHO_ARE_YOU)
        while not _I_AM.search(answers) and select.select([KEYBOARD], [], [], max(deadline - time.monotonic(), 0))[0]:
            if not (byte := os.read(KEYBOARD, 1)):
                break
            answers += byte
    finally:
        termios.tcsetattr(KEYBOARD, termios.TCSANOW, before)
    if keys := b"".join(body for kind, body in InputSorter().sort(answers, paste_marks=False) if kind == KEYS):
        typed = one_line(keys.decode(errors="replace"))
        print(f"Your shell will not get what you typed while inview asked for the colours: {typed}", file=sys.stderr)
    return colours.from_answers(answers)


def write_screen(data: bytes) -> None:
    rest = memoryview(data)
    while rest:
        try:
            rest = rest[os.write(SCREEN, rest) :]
        except BlockingIOError:
            select.select([], [SCREEN], [])
        except OSError:  # The terminal has gone, which reading from it shows.
            return


def screen_size() -> tuple[int, int]:
    columns, rows = os.get_terminal_size(SCREEN)
    return columns or 80, rows or 24
