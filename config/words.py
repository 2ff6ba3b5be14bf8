"""Names, and the words in which inview speaks to the owner."""

import re
import unicodedata
from collections.abc import Collection

SERVICES = ("supervisor", "broker", "watchdog", "router")
OWNER, INVIEW = "owner", "inview"  # senders of mail that are not agents
VARIABLE = re.compile(r"\$\{([A-Za-z_][A-Za-z0-9_]*)\}")  # in a URL under `notify`


class Refusal(Exception):
    """Something that cannot be done, said in plain words. The command line prints it and exits non-zero."""


def title(name: str) -> str:
    """An agent's name as it is written in a sentence."""
    return name[:1].upper() + name[1:]


def fold(name: str) -> str:
    return unicodedata.normalize("NFC", name).casefold()


def find(name: str, known: Collection[str]) -> str:
    """The known name that the owner means, whatever its case."""
    if name in known:
        return name
    for candidate in known:
        if fold(candidate) == fold(name):
            return candidate
    raise Refusal(f"There is no agent named {name!r}. Known names: {', '.join(known)}.")


def count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def span(seconds: float) -> str:
    """A length of time, rounded for a sentence."""
    if seconds < 120:
        return f"{round(seconds, 1 if seconds < 10 else None):g} s"
    return f"{round(seconds / 60)} min" if seconds < 7200 else f"{round(seconds / 3600)} h"


_CONTROLS = {code: f"\\x{code:02x}" for code in (*range(0x20), *range(0x7F, 0xA0)) if chr(code) not in "\n\t"}
_CONTROLS |= {
    code: f"\\u{code:04x}" for code in (*range(0x202A, 0x202F), *range(0x2066, 0x206A), *range(0xD800, 0xE000))
}


def inert(text: str) -> str:
    """Text that a terminal shows and does not obey."""
    return text.replace("\r\n", "\n").translate(_CONTROLS)


def one_line(text: str, width: int = 200) -> str:
    line = inert(" ".join(text[: width * 4].split()))
    return line if len(line) <= width else line[: width - 1] + "…"
