"""Finds the key that submits the input box under the owner's key bindings."""

from .settings import OwnersSettings

_MODIFIERS = {"shift": 1, "alt": 2, "option": 2, "ctrl": 4, "control": 4, "super": 8, "cmd": 8}
_NAMED = {"enter": 13, "return": 13, "tab": 9, "space": 32, "spacebar": 32, "esc": 27, "escape": 27, "minus": 45}
_FUNCTION_CODES = (11, 12, 13, 14, 15, 17, 18, 19, 20, 21, 23, 24)
_FUNCTION_KEYS = {f"f{number}": code for number, code in enumerate(_FUNCTION_CODES, 1)}
_ENTER = b"\r"


def submit_key(settings: OwnersSettings) -> bytes:
    """An idle Codex also submits at its key for queueing, which serves if no other can be pressed."""
    for action, default in (("submit", "enter"), ("queue", "tab")):
        if keys := [key for binding in _bindings(settings, action, default) if (key := _encoded(binding))]:
            return _ENTER if _ENTER in keys else keys[0]
    return _ENTER


def _bindings(settings: OwnersSettings, action: str, default: str) -> list[str]:
    given = (settings.get("tui", "keymap", context, action) for context in ("composer", "global"))
    bound = next((value for value in given if value is not None), default)
    return [str(binding) for binding in bound] if isinstance(bound, list) else [str(bound)]


def _encoded(binding: str) -> bytes:
    """A binding can be several strokes, such as `ctrl-x enter`. It gives nothing if one of them is not known."""
    strokes = [_stroke(stroke) for stroke in binding.lower().split()]
    return b"".join(strokes) if all(strokes) else b""


def _stroke(stroke: str) -> bytes:
    """In the kitty keyboard protocol, which Codex always reads."""
    *names, key = stroke.split("-")
    if not all(name in _MODIFIERS for name in names):
        return b""
    modifiers = 1 + sum({_MODIFIERS[name] for name in names})
    if key in _FUNCTION_KEYS:
        return b"\x1b[%d;%d~" % (_FUNCTION_KEYS[key], modifiers)
    code = ord(key) if len(key) == 1 else _NAMED.get(key)
    if code is None:
        return b""
    return _ENTER if (code, modifiers) == (13, 1) else b"\x1b[%d;%du" % (code, modifiers)
