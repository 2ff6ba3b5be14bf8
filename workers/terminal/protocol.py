"""What a worker and a viewer agree on. Each sends frames of a kind byte, a four-byte size and a body."""

import struct
from collections.abc import Iterator
from typing import Annotated

import msgspec

FRAME = struct.Struct("!cI")
SIZE = struct.Struct("!HH")  # columns, rows

# From the viewer. It is shown nothing until it has sent its size.
KEYS = b"K"
REPORTS = b"M"  # input that types nothing: the mouse, focus, and keys being released
RESIZE = b"R"
# A worker of the first release hangs up on these two, so they wait for its first OVERLAY.
FOCUS = b"F"  # a focus report that is for the worker alone, or nothing if the owner's presence has lapsed
LINE = b"L"  # a `Line`
# From the worker.
OUTPUT = b"O"
AFRESH = b"A"  # Undo what earlier output has set. A picture follows.
OVERLAY = b"V"  # an `Overlay`, which lasts until the next frame

DETACH_KEY, NEXT_KEY = "Ctrl-]", "Ctrl-\\"
FOCUS_IN, FOCUS_OUT = b"\x1b[I", b"\x1b[O"

PLAIN_PEN = b"\x1b[0m\x1b]8;;\x1b\\\x1b(B\x0f\x1b[4l"
ALTERNATE_SCREENS = (47, 1047, 1049)
BRACKETED_PASTE, FOCUS_REPORTS = 2004, 1004
HOLD = 2026  # synchronised output
# The private modes that an engine may set on the owner's terminal, and how a shell expects to find each.
MODES = {
    **dict.fromkeys(ALTERNATE_SCREENS, False),
    **dict.fromkeys((1, 66), False),  # cursor keys, keypad
    **dict.fromkeys((5, 6, 45, 69), False),  # reverse video, origin, reverse wrap, side margins
    **dict.fromkeys((7, 25, 1007), True),  # wrap, cursor shown, wheel as arrow keys
    **dict.fromkeys((9, 1000, 1002, 1003, FOCUS_REPORTS, 1005, 1015, 1006), False),  # mouse and focus
    **dict.fromkeys((BRACKETED_PASTE, HOLD, 2027), False),  # and grapheme widths
}


class Line(msgspec.Struct, frozen=True):
    """What is to be shown over the engine's screen."""

    text: str = ""
    width: Annotated[int, msgspec.Meta(ge=0)] = 0  # the columns that it takes at the right, or 0 for a whole row
    quiet: bool = False
    has_teammates: bool = False  # The greeting should name `NEXT_KEY`.


class Overlay(msgspec.Struct, frozen=True):
    """Each of the two leaves the cursor, the pen and the modes as the engine has them."""

    draw: bytes = b""
    erase: bytes = b""


def set_mode(number: int, on: bool) -> bytes:
    return b"\x1b[?%d%b" % (number, b"h" if on else b"l")


def frame(kind: bytes, body: bytes = b"") -> bytes:
    return FRAME.pack(kind, len(body)) + body


def take_frames(received: bytearray) -> Iterator[tuple[bytes, bytes]]:
    """The kind and body of each whole frame. A part of one stays in `received`."""
    while len(received) >= FRAME.size:
        kind, size = FRAME.unpack_from(received)
        if len(received) < (end := FRAME.size + size):
            return
        body = bytes(received[FRAME.size : end])
        del received[:end]
        yield kind, body
