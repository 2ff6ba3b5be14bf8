"""The fake engine's terminal: an input box, a spinner, a dialog and OSC 7501 status reports."""

import codecs
import os
import re
import sys
import tty

_PASTE_MARKS = re.compile("\x1b\\[20[01]~")


class Screen:
    def __init__(self, plain: bool) -> None:
        """A `plain` one reports no status."""
        self._plain = plain
        self._decoder = codecs.getincrementaldecoder("utf-8")("replace")
        self.draft = ""
        self.question = "this"
        self.state = "idle"
        self._spins = 0
        if os.isatty(0):
            tty.setraw(0)
            self.write("\x1b[?2004h")

    def write(self, text: str) -> None:
        sys.stdout.buffer.write(text.encode(errors="replace"))
        sys.stdout.buffer.flush()

    def keys(self) -> str:
        if not (data := os.read(0, 65536)):
            raise SystemExit(1)
        return _PASTE_MARKS.sub("", self._decoder.decode(data))

    def show(self, state: str) -> None:
        self.state = state
        if not self._plain:
            self.write(f"\x1b]7501;state={state}\x1b\\")
        self.draw()

    def say(self, text: str) -> None:
        self.write("\r\x1b[K" + text.replace("\n", "\r\n") + "\r\n")
        self.draw()

    def draw(self) -> None:
        self._spins += 1
        if self.state == "blocked":
            line = f"Allow {self.question}? [Enter approves]"
        elif self.state == "working":
            line = f"working {'|/-+'[self._spins % 4]}"
        else:
            line = f"fake> {self.draft}" if self.draft else "fake> \x1b[2mAsk me anything\x1b[0m\x1b[7G"
        self.write(f"\r\x1b[K{line}")
