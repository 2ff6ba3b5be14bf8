"""Finds a dialog's text on a screen, and tells which of several requests that text shows. Pure."""

import re
import textwrap
from collections.abc import Sequence

_TOP_EDGE = re.compile(r"\s*[╭┌]?[─━▔]{8}")
_FRAME = re.compile(r"^\s*[│┃]|[│┃]\s*$")
_WORD = re.compile(r"\w+")
_FEWEST_ROWS, _MOST_ROWS = 4, 16
_COMPARED = 4000  # No screen shows more of a request than this.
_MOSTLY = 0.6
_KEY = re.compile(r"(?=[\w-]*\d)[\w-]{16,}")

Words = frozenset[str]


def dialog_text(rows: Sequence[str]) -> str:
    """Engines draw a dialog last, and most draw an edge above it."""
    kept: list[str] = []
    for row in reversed(rows):
        if _TOP_EDGE.match(row) and len(kept) >= _FEWEST_ROWS:
            break
        if _WORD.search(row):
            kept.append(_FRAME.sub("", row).rstrip())
    else:
        del kept[_MOST_ROWS:]
    return re.sub(r"(?<=\S) {4,}", "   ", textwrap.dedent("\n".join(reversed(kept))))


def without_keys(text: str) -> str:
    """A dialog about signing in may show a key, and a card's text leaves the machine in notifications."""
    return _KEY.sub("…", text)


def words_in(text: str) -> Words:
    return frozenset(_WORD.findall(text[:_COMPARED]))


def share_shown(words: Words, screen: Words) -> float:
    return len(words & screen) / len(words) if words else 1


def is_mostly_shown(words: Words, screen: Words) -> bool:
    return share_shown(words, screen) >= _MOSTLY


def letters_in(text: str) -> str:
    """Without what wrapping, frames and a diff's marks would change. A screen shows a long text's start or its end."""
    return "".join(_WORD.findall(f"{text[:_COMPARED]} {text[_COMPARED:][-_COMPARED:]}"))


def most_quoted(requests: Sequence[str], screen: str) -> list[int]:
    """The places of the requests whose letters fill the most of the screen's rows.

    This finds one that is too long for the screen, or whose quote has much that the engine leaves out.
    """
    rows = [letters_in(row).lstrip("0123456789") for row in screen.split("\n")]
    scores = [sum(len(row) for row in rows if row in letters) for letters in requests]
    return [place for place, score in enumerate(scores) if score == max(scores)]


def best_shown(requests: Sequence[Words], screen: Words) -> list[int]:
    """The places of the requests that the screen may be showing. Only the words that tell them apart count."""
    common = frozenset.intersection(*requests)
    scores = [(share_shown(words - common, screen), len(words & screen)) for words in requests]
    best = max(scores)
    return [place for place, score in enumerate(scores) if score == best or best[0] < _MOSTLY]
