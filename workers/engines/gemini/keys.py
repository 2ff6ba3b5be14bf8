"""Finds the key that submits Gemini CLI's input box, under the owner's `keybindings.json`."""

import re
from typing import Any, NamedTuple

from ..common.gemini_family import texts_in
from ..common.settings import dig

_SUBMIT, _NEW_LINE = "input.submit", "input.newline"
_MODIFIERS = {"shift": 1, "alt": 2, "option": 2, "opt": 2, "ctrl": 4, "cmd": 8, "meta": 8}
_KEY = re.compile(rf"((?:(?:{'|'.join(_MODIFIERS)})\+)*)(.+)", re.IGNORECASE)


class _Key(NamedTuple):
    name: str
    modifiers: int = 0

    @property
    def sequence(self) -> bytes | None:
        """Gemini reads the kitty protocol's form from any terminal. None for a key that would type a letter."""
        if self == ("enter", 0):
            return b"\r"
        if self.name == "enter":
            return b"\x1b[13;%du" % (self.modifiers + 1)
        if re.fullmatch(r"[a-z0-9]", self.name) and self.modifiers > _MODIFIERS["shift"]:
            return b"\x1b[%d;%du" % (ord(self.name), self.modifiers + 1)
        return None


def submit_key(bindings: Any) -> bytes | None:
    """None if no key that inview can press submits. A key that also makes a new line does only that."""
    new_line = [_Key("j", _MODIFIERS["ctrl"]), *(_Key("enter", modifier) for modifier in set(_MODIFIERS.values()))]
    bound = {_SUBMIT: [_Key("enter")], _NEW_LINE: new_line}
    for binding in bindings if isinstance(bindings, list) else ():
        command = str(dig(binding, "command"))
        if (keys := bound.get(command.removeprefix("-"))) is None:
            continue
        for key in map(_parse, [*texts_in(dig(binding, "key")), *texts_in(dig(binding, "keys"))]):
            keys[:] = [other for other in keys if other != key] if command.startswith("-") else [*keys, key]
    return next((key.sequence for key in bound[_SUBMIT] if key.sequence and key not in bound[_NEW_LINE]), None)


def _parse(text: str) -> _Key:
    if not (match := _KEY.fullmatch(text.strip())):
        return _Key("")
    modifiers = {_MODIFIERS[name] for name in match[1].lower().split("+") if name}
    if len(match[2]) == 1 and match[2].isupper():
        modifiers.add(_MODIFIERS["shift"])
    return _Key(match[2].lower(), sum(modifiers))
