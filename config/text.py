"""Formats numbers, times and untrusted text for the owner to read."""

import re
from collections.abc import Sequence


def count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def listed(items: Sequence[object], most: int = 30) -> str:
    more = len(items) - most
    return ", ".join(map(str, items[:most])) + (f" and {more} more" if more > 0 else "")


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
    """Spell out control characters, so that a terminal shows them and does not obey them."""
    return text.replace("\r\n", "\n").translate(_CONTROLS)


# Python calls these printable, but they are drawn as a blank or not at all.
_LOOK_BLANK = re.compile(
    "[\u034f\u115f\u1160\u17b4\u17b5\u180b-\u180f\u2800\u3164\ufe00-\ufe0f\uffa0\U000e0100-\U000e01ef]"
)
_BLANKS = re.compile(r"[ \t]{4,}")
_BLANK_LINES = re.compile(r"\n(?:[ \t]*\n){3,}")
_WIDEST_BLANKS = 40


def exposed(text: str) -> str:
    """For text that the owner approves. All that is unseen is spelled out, and no gap can push a part out of view."""
    unseen = (one for one in set(text) if _LOOK_BLANK.match(one) or not (one.isprintable() or one in "\n\t"))
    text = text.translate({ord(one): ascii(one)[1:-1] for one in unseen})
    text = _BLANKS.sub(lambda run: f" [{len(run[0])} blanks] " if _is_wide(run[0]) else run[0], text)
    return _BLANK_LINES.sub(lambda run: f"\n[{run[0].count(chr(10)) - 1} blank lines]\n", text)


def _is_wide(blanks: str) -> bool:
    return len(blanks.expandtabs()) > _WIDEST_BLANKS


def quote_block(text: str) -> str:
    """A mark before each line keeps quoted text from passing for inview's own."""
    return "│ " + text.replace("\n", "\n│ ")


def encodable(text: str) -> str:
    """JSON can hold half of a surrogate pair, which UTF-8 cannot. Two halves that have been joined are made whole."""
    return text.encode("utf-16-le", "surrogatepass").decode("utf-16-le", "replace")


def one_line(text: str, width: int = 200) -> str:
    line = inert(" ".join(text[: width * 4].split()))
    return line if len(line) <= width else line[: width - 1] + "…"
