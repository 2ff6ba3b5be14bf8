"""Sorts what the owner's terminal sends into keys, reports and inview's own two keys. No I/O."""

import re

from ...workers.terminal.protocol import FOCUS, KEYS, REPORTS

DETACH, NEXT, ANSWER = b"D", b"N", b"?"
_PASTE_START, _PASTE_END = b"\x1b[200~", b"\x1b[201~"
_INPUT = re.compile(
    rb"""(?P<focus>\x1b\[[IO])
      | (?P<report>\x1b\[(?:M...|<[\d;]+[Mm]|\d+;\d+;\d+M|[\d:]*;\d+:3(?:;[\d:]*)?[u~A-Z]))
      | (?P<reply>\x1b\[(?:[?>][\d;]*(?:[cnuR]|\$y)|[\d;]+(?:[nt]|\$y))|\x1b(?:\]\d|P[>!01])[^\x07\x1b]*(?:\x07|\x1b\\))
      | \x1b\[(?P<codes>[\d:]+);(?P<modifiers>\d{1,3})(?::[12])?(?:;[\d:]*)?u     # the kitty protocol
      | \x1b\[27;(?P<modifiers_too>\d{1,3});(?P<code>\d+)~                        # modifyOtherKeys
      | \x1b\[20[01]~ | [^\x1a-\x1d]+ | .""",
    re.VERBOSE | re.DOTALL,
)
_PART_OF_A_KEY = re.compile(
    rb"\x1b(?:\[(?:M.{0,2}|[0-?]{0,64}\$?)|(?:\]\d|P[>!01])[^\x07\x1b]{0,256}\x1b?|[]P])?\Z", re.DOTALL
)
_CTRL, _LOCKS = 4, 64 | 128
# ], \ and z. Ctrl-5 and Ctrl-4 send the same bytes as the first two, and serve on layouts that lack those keys.
_WITH_CTRL = {b"93": b"\x1d", b"53": b"\x1d", b"92": b"\x1c", b"52": b"\x1c", b"122": b"\x1a"}
_OWN_KEYS = {b"\x1d": DETACH, b"\x1c": NEXT}


def _control_code(match: re.Match[bytes]) -> bytes:
    """The byte that a key is on a terminal with no keyboard protocol, for the few keys that matter here."""
    modifiers = match["modifiers"] or match["modifiers_too"]
    if not modifiers or (int(modifiers) - 1) & ~_LOCKS != _CTRL:
        return match[0]
    key, *alternates = (match["codes"] or match["code"]).split(b":")
    if len(key) > 3 and len(alternates) == 2:  # A letter of another script stands for the US key in its place.
        key = alternates[1]
    return _WITH_CTRL.get(key, match[0])


class InputSorter:
    """The owner's input, sorted into keys, reports that type nothing, and inview's own keys."""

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
        """Frame kinds, DETACH, NEXT or ANSWER, each with its bytes. `paste_marks`: whether the engine wants them."""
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
        if match["focus"]:
            return FOCUS
        if match["report"]:
            return REPORTS
        if match["reply"] and match[0].startswith((b"\x1b]10;", b"\x1b]11;")):  # `attach` has asked for the colours.
            return ANSWER
        code = _control_code(match)
        # No question of the engine's reaches this terminal, so a reply is meant for some earlier program.
        # At Ctrl-Z an engine waits for a shell to continue it, and it has none.
        if match["reply"] or code == b"\x1a":
            return None
        return _OWN_KEYS.get(code, KEYS)
