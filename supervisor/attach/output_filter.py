"""Filters an engine's output for the owner's real terminal, and undoes its modes afterwards. No I/O."""

import re

from ...workers.terminal.protocol import ALTERNATE_SCREENS, BRACKETED_PASTE, FOCUS_REPORTS, MODES, PLAIN_PEN, set_mode

_MAX_HELD = 4 << 20  # This leaves room for a write to the clipboard.
# These stay on throughout, so that a paste is never taken for one of inview's keys, and an owner who leaves is noticed.
OWN_MODES = (BRACKETED_PASTE, FOCUS_REPORTS)

# Sequences that ask a question or outlast the screen. Text, colours and movement match nothing, and cost no call.
_NOTABLE = re.compile(
    rb"""\x1b(?:
        \[\?(?P<modes>[\d;]*)(?P<switch>[hl])
      | (?P<kitty>\[[<=>][\d;]*u)
      | (?P<other_keys>\[>4(?:;\d*)?m)
      | (?P<shape>\[\d*\ q)
      | (?P<keypad>=)
      | (?P<reset>c)
      | \](?P<osc>[^\x07\x18\x1a\x1b]*)(?:\x07|\x1b\\)?
      | [PX^_k][^\x18\x1a\x1b]*(?:\x1b\\)?                    # other strings
      | \[[0-?]*(?:[cintx]|\$[puw]|\*y|&u|"v|'\|)             # questions, printing and window control
      | \[[=>?][\d;]*[Smqrsu]                                 # more questions, and saved modes
      | \[\??3J                                               # The scrollback is the owner's too.
      | Z
    )|\x05""",
    re.VERBOSE,
)
_UNFINISHED = re.compile(rb"\x1b(?:\[[0-?]*[ -/]*|[ -/]*|\][^\x07\x18\x1a\x1b]*|[PX^_k][^\x18\x1a\x1b]*)")
_PART_OF_A_CHARACTER = re.compile(rb"(?:[\xc2-\xdf]|[\xe0-\xef][\x80-\xbf]?|[\xf0-\xf4][\x80-\xbf]{0,2})\Z")
# Titles, links, notifications, and writes to the clipboard.
_HARMLESS_OSC = re.compile(rb"(?:[01289]|777);.*|52;\w*;[^?]*", re.DOTALL)
_NO_KITTY = b"\x1b[<99u\x1b[=0;1u"


class OutputFilter:
    """Drops the engine's questions to the terminal, as the worker has answered them, and remembers what to undo."""

    def __init__(self) -> None:
        self._held = b""
        self._modes: dict[int, bool] = {}
        self._undo: dict[bytes, None] = {}

    @property
    def alternate(self) -> bool:
        return any(self._modes.get(number) for number in ALTERNATE_SCREENS)

    def is_on(self, mode: int) -> bool:
        """As the engine has asked."""
        return self._modes.get(mode, MODES[mode])

    def filter(self, output: bytes) -> bytes:
        """It returns only whole sequences and characters, so a bell or a line can be written after any call."""
        output, self._held = self._held + output, b""
        end = len(output.removesuffix(b"\x1b"))  # A last ESC may be half of a string's terminator.
        if (start := output.rfind(b"\x1b", 0, end)) >= 0 and _UNFINISHED.fullmatch(output, start, end):
            end = start
        elif part := _PART_OF_A_CHARACTER.search(output, max(len(output) - 3, 0)):
            end = part.start()
        self._held = output[end:] if len(output) - end < _MAX_HELD else b"\x1b_"  # The rest of it is dropped too.
        return _NOTABLE.sub(self._replace, output[:end])

    def undo(self) -> bytes:
        """Puts back what the output so far has set, and leaves the cursor where it is."""
        keyboard = _NO_KITTY if _NO_KITTY in self._undo else b""  # Each screen has a stack of its own.
        changed = {number for number, on in self._modes.items() if on != MODES[number]} - set(OWN_MODES)
        modes = b"".join(set_mode(number, usual) for number, usual in MODES.items() if number in changed)
        undo = keyboard + modes + b"".join(self._undo) + b"\x1b7\x1b[r\x1b8" + PLAIN_PEN
        self._held, self._modes, self._undo = b"", {}, {}
        return undo

    def _replace(self, match: re.Match[bytes]) -> bytes:
        match match.lastgroup:
            case "switch":
                on, asked = match["switch"] == b"h", match["modes"].split(b";")
                numbers = [int(number) for number in asked if 0 < len(number) < 6 and int(number) in MODES]
                self._modes |= dict.fromkeys(numbers, on)
                if not on and set(numbers) & set(ALTERNATE_SCREENS):
                    self._modes |= dict.fromkeys(ALTERNATE_SCREENS, False)
                return b"".join(set_mode(number, on) for number in numbers if number not in OWN_MODES)
            case "kitty":
                self._undo[_NO_KITTY] = None
            case "other_keys":
                self._undo[b"\x1b[>4m"] = None
            case "shape":
                self._undo[b"\x1b[0 q"] = None
            case "keypad":
                self._undo[b"\x1b>"] = None
            case "reset":
                held, undo = self._held, self.undo()
                self._held = held
                return undo + b"\x1b[H\x1b[2J"
            case "osc" if _HARMLESS_OSC.fullmatch(match["osc"]):
                if match["osc"].startswith(b"9;4;"):  # a progress bar
                    self._undo[b"\x1b]9;4;0\x1b\\"] = None
            case _:
                return b""
        return match[0]
