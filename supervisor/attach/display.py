"""Turns a worker's frames into what is written to the owner's terminal. No I/O."""

from collections.abc import Iterable

import msgspec

from ...workers.terminal.protocol import AFRESH, HOLD, OUTPUT, OVERLAY, Overlay, set_mode
from .output_filter import OutputFilter


class Display:
    """One worker's screen, from its first picture until the viewer leaves it."""

    def __init__(self) -> None:
        self.filter = OutputFilter()
        self.is_drawn = False
        self.has_overlays = False  # A worker of the first release sends none, and hangs up on a `Line`.
        self._erase = b""

    def show(self, frames: Iterable[tuple[bytes, bytes]], rows: int) -> bytes:
        shown, overlay = bytearray(), None
        for kind, body in frames:
            if not self.is_drawn:
                self.is_drawn = True
                shown += b"\r" + b"\n" * (rows - 1) + b"\x1b[H"  # What was on the screen goes to the scrollback.
            if kind == AFRESH:
                shown += self.filter.undo()
                overlay = Overlay()
            elif kind == OUTPUT:
                shown += self.filter.filter(body)
                overlay = Overlay()
            elif kind == OVERLAY:
                self.has_overlays, overlay = True, msgspec.msgpack.decode(body, type=Overlay)
        if overlay is None or not (self._erase or overlay.draw):
            return bytes(shown)
        erase, self._erase = self._erase, overlay.erase
        # The terminal paints all of it at once, so that the line does not flicker.
        whole = erase + shown.replace(set_mode(HOLD, False), b"") + overlay.draw
        return set_mode(HOLD, True) + whole + set_mode(HOLD, self.filter.is_on(HOLD))

    def leave(self) -> bytes:
        """Takes inview's lines off, undoes the engine's modes, and puts the cursor below its screen."""
        if not self.is_drawn:
            return b""
        below = b"\r\x1b[J" if self.filter.alternate else b"\x1b[9999H\n"
        # CAN ends a sequence that a signal has cut short, which may have left the painting on hold.
        return b"\x18" + set_mode(HOLD, False) + self._erase + self.filter.undo() + below
