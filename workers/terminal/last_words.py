"""What an engine printed last before it died, made fit for a card.

Cards travel to notification services, and an engine that cannot parse its settings quotes them, keys and all. So
quotations are left out here. `inview logs` still has the whole text.
"""

import re

from ...config.text import one_line

_LINES = 3
_SOURCE_LINE = re.compile(r"\s*>?\s*\d*\s*\|")  # Parsers show the line that they stumbled on like this.
_QUOTATION = re.compile(r'["`](?:.*["`]|.*)')


def last_words(text: str) -> str:
    lines = [line for line in text.splitlines() if line.strip() and not _SOURCE_LINE.match(line)]
    return one_line(_QUOTATION.sub('"…"', " ".join(lines[-_LINES:])), 300)
