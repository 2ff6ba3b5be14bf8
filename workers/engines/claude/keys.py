"""Finds the key that submits the input box under the owner's `keybindings.json`."""

from collections.abc import Iterator

from ..common.settings import dig
from ..facts import Json

_ENTER = b"\r"
_SUBMITTING = ("chat:submit", "chat:queueSubmit", "chat:sendNow")  # At an idle prompt these all do the same.
_DEFAULTS = {"enter": "chat:submit", "ctrl+x enter": "chat:queueSubmit", "ctrl+enter": "chat:sendNow"}
# The engine reads the kitty keyboard protocol, which has a number for each key and a bit for each modifier.
_CODES = {"enter": 13, "return": 13, "tab": 9, "space": 32, "escape": 27, "esc": 27, "backspace": 127}
_BITS = {
    **{"shift": 1, "alt": 2, "opt": 2, "option": 2, "meta": 2, "ctrl": 4, "control": 4},
    **{"cmd": 8, "command": 8, "super": 8, "win": 8},
}


def submit_key(keybindings: Json) -> bytes:
    """Empty if that is Enter, or if no key that inview can press submits."""
    actions = {_pressed(keys): action for keys, action in (*_DEFAULTS.items(), *_chat_bindings(keybindings))}
    usable = (keys for wanted in _SUBMITTING for keys, action in actions.items() if keys and action == wanted)
    key = next(usable, _ENTER)
    return b"" if key == _ENTER else key


def _chat_bindings(keybindings: Json) -> Iterator[tuple[str, object]]:
    blocks = keybindings.get("bindings")
    for block in blocks if isinstance(blocks, list) else ():
        if dig(block, "context") == "Chat" and isinstance(bindings := dig(block, "bindings"), dict):
            yield from bindings.items()


def _pressed(chord: str) -> bytes | None:
    strokes = [_stroke(stroke) for stroke in chord.lower().split()]
    return b"".join(strokes) if all(strokes) else None


def _stroke(stroke: str) -> bytes:
    """Empty for a key that is not known."""
    *modifiers, key = stroke.split("+")
    code = ord(key) if len(key) == 1 else _CODES.get(key)
    if code is None or not _BITS.keys() >= set(modifiers):
        return b""
    if code == _CODES["enter"] and not modifiers:
        return _ENTER
    return b"\x1b[%d;%du" % (code, 1 + sum({_BITS[name] for name in modifiers}))
