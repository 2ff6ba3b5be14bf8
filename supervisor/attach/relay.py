"""What passes between an engine and the owner's real terminal, in each direction. Pure."""

import re

from ...workers.terminal.protocol import ALTERNATE_SCREENS, BRACKETED_PASTE, KEYS, MODES, REPORTS, set_mode

_MAX_HELD = 4 << 20  # a clipboard's worth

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
# Titles, links, notifications, and writes to the clipboard.
_HARMLESS_OSC = re.compile(rb"(?:[01289]|777);.*|52;\w*;[^?]*", re.DOTALL)
_PLAIN_PEN = b"\x1b[0m\x1b]8;;\x1b\\\x1b(B\x0f\x1b[4l"
_NO_KITTY = b"\x1b[<99u\x1b[=0;1u"


class Outward:
    """The engine's output, less its questions, which the worker has answered. It remembers what must be undone."""

    def __init__(self) -> None:
        self._held = b""
        self._modes: dict[int, bool] = {}
        self._undo: dict[bytes, None] = {}

    @property
    def alternate(self) -> bool:
        return any(self._modes.get(number) for number in ALTERNATE_SCREENS)

    @property
    def wants_paste_marks(self) -> bool:
        return self._modes.get(BRACKETED_PASTE, False)

    def filter(self, output: bytes) -> bytes:
        output, self._held = self._held + output, b""
        end = len(output) - output.endswith(b"\x1b")  # That may be half of a string's terminator.
        if (start := output.rfind(b"\x1b", 0, end)) >= 0 and _UNFINISHED.fullmatch(output, start, end):
            end = start
        self._held = output[end:] if len(output) - end < _MAX_HELD else b"\x1b_"  # The rest of it is dropped too.
        return _NOTABLE.sub(self._replace, output[:end])

    def undo(self) -> bytes:
        """Puts back what the output so far has set, and leaves the cursor where it is."""
        keyboard = _NO_KITTY * (_NO_KITTY in self._undo)  # Each screen has a stack of its own.
        changed = {number for number, on in self._modes.items() if on != MODES[number]} - {BRACKETED_PASTE}
        modes = b"".join(set_mode(number, usual) for number, usual in MODES.items() if number in changed)
        undo = keyboard + modes + b"".join(self._undo) + b"\x1b7\x1b[r\x1b8" + _PLAIN_PEN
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
                # Paste marks stay on throughout, so that a paste is never taken for the detach key.
                return b"".join(set_mode(number, on) for number in numbers if number != BRACKETED_PASTE)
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


DETACH = b"D"
_PASTE_START, _PASTE_END = b"\x1b[200~", b"\x1b[201~"
_INPUT = re.compile(
    rb"""(?P<report>\x1b\[(?:[IO]|M...|<[\d;]+[Mm]|\d+;\d+;\d+M|[\d:]*;\d+:3(?:;[\d:]*)?[u~A-Z]))
      | (?P<reply>\x1b\[(?:[?>][\d;]*(?:[cnuR]|\$y)|[\d;]+(?:[nt]|\$y))|\x1b(?:\]\d|P[>!01])[^\x07\x1b]*(?:\x07|\x1b\\))
      | \x1b\[(?P<codes>[\d:]+);(?P<modifiers>\d{1,3})(?::[12])?(?:;[\d:]*)?u     # the kitty protocol
      | \x1b\[27;(?P<modifiers_too>\d{1,3});(?P<code>\d+)~                        # modifyOtherKeys
      | \x1b\[20[01]~ | [^\x1a\x1b\x1d]+ | .""",
    re.VERBOSE | re.DOTALL,
)
_PART_OF_A_KEY = re.compile(
    rb"\x1b(?:\[(?:M.{0,2}|[0-?]{0,64}\$?)|(?:\]\d|P[>!01])[^\x07\x1b]{0,256}\x1b?|[]P])?\Z", re.DOTALL
)
_CTRL, _LOCKS = 4, 64 | 128
_WITH_CTRL = {b"93": b"\x1d", b"53": b"\x1d", b"122": b"\x1a"}  # ], 5 (the same byte, for layouts with no ]), z


def _control_code(match: re.Match[bytes]) -> bytes:
    """The byte that a key is on a terminal with no keyboard protocol, for the few keys that matter here."""
    modifiers = match["modifiers"] or match["modifiers_too"]
    if not modifiers or (int(modifiers) - 1) & ~_LOCKS != _CTRL:
        return match[0]
    key, *alternates = (match["codes"] or match["code"]).split(b":")
    if len(key) > 3 and len(alternates) == 2:  # A letter of another script stands for the US key in its place.
        key = alternates[1]
    return _WITH_CTRL.get(key, match[0])


class Inward:
    """The owner's input, sorted into keys, reports that type nothing, and the detach key."""

    def __init__(self) -> None:
        self._held = b""
        self._in_paste = False

    @property
    def timeout(self) -> float | None:
        """How long to wait for more before calling `give_up`. Esc alone is also the start of other keys."""
        if self._in_paste:
            return 2.0
        return {b"": None, b"\x1b": 0.01}.get(self._held, 0.1)

    def give_up(self) -> list[tuple[bytes, bytes]]:
        held, self._held, self._in_paste = self._held, b"", False
        return [(KEYS, held)] if held else []

    def sort(self, data: bytes, paste_marks: bool) -> list[tuple[bytes, bytes]]:
        """Frame kinds, or DETACH, each with its bytes. `paste_marks`: whether the engine has asked for them."""
        data, self._held = self._held + data, b""
        if part := _PART_OF_A_KEY.search(data):
            data, self._held = data[: part.start()], part[0]
        pieces: list[tuple[bytes, bytes]] = []
        position = 0
        while position < len(data):
            if self._in_paste and not data.startswith(_PASTE_END, position):
                end = data.find(_PASTE_END, position)
                kind, piece = KEYS, data[position : end if end >= 0 else None]
                position += len(piece)
            else:
                match = _INPUT.match(data, position)
                assert match
                kind, piece, position = self._kind(match, paste_marks), match[0], match.end()
            if pieces and pieces[-1][0] == kind:
                piece = pieces.pop()[1] + piece
            if kind:
                pieces.append((kind, piece))
        return pieces

    def _kind(self, match: re.Match[bytes], paste_marks: bool) -> bytes | None:
        if match[0] in (_PASTE_START, _PASTE_END):
            self._in_paste = match[0] == _PASTE_START
            return KEYS if paste_marks else None
        if match["report"]:
            return REPORTS
        code = _control_code(match)
        # No question of the engine's reaches this terminal, so a reply is meant for some earlier program.
        # At Ctrl-Z an engine waits for a shell to continue it, and it has none.
        if match["reply"] or code == b"\x1a":
            return None
        return DETACH if code == b"\x1d" else KEYS
