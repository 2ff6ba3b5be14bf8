"""The default colours of the owner's terminal. Engines ask for them to choose a light or a dark theme.

An engine asks as it starts, when nobody may be attached, so `up` and `attach` keep the latest in a file.
"""

import contextlib
import re
from typing import Annotated

import msgspec

from ...config.paths import replace_file

QUESTION = b"\x1b]10;?\x1b\\\x1b]11;?\x1b\\"
_ANSWER = re.compile(rb"\x1b\](1[01]);rgba?:([\da-f]{1,4})/([\da-f]{1,4})/([\da-f]{1,4})", re.IGNORECASE)

Level = Annotated[int, msgspec.Meta(ge=0, le=255)]
Rgb = tuple[Level, Level, Level]


class Colours(msgspec.Struct, frozen=True):
    text: Rgb = (229, 229, 229)
    background: Rgb = (0, 0, 0)

    @property
    def is_light(self) -> bool:
        return sum(self.background) > sum(self.text)


def from_answers(answers: bytes) -> Colours | None:
    """None unless the terminal has given both."""
    found = {
        number: [round(255 * int(level, 16) / (16 ** len(level) - 1)) for level in levels]
        for number, *levels in _ANSWER.findall(answers)
    }
    if len(found) < 2:
        return None
    return msgspec.convert({"text": found[b"10"], "background": found[b"11"]}, Colours)


def load(path: str) -> Colours:
    try:
        with open(path, "rb") as file:
            return msgspec.json.decode(file.read(), type=Colours)
    except (OSError, msgspec.DecodeError):
        return Colours()


def store(path: str, colours: Colours) -> None:
    with contextlib.suppress(OSError):
        replace_file(path, msgspec.json.encode(colours))
