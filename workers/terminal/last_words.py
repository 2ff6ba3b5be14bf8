"""What an engine printed last before it died, made fit for a card.

Cards travel to notification services, and an engine that cannot parse its settings quotes them, keys and all. So
quotations are left out here. `inview logs` still has the whole text.
"""

import re

from ...config.text import one_line

_LINES = 3
_FIRST_LINES = 15  # An error further down is not about the command line.
_LINES_READ, _LONGEST_LINE = 50, 2000
# Parsers show the line that they stumbled on after a `|` or its number, or above a row of carets.
_SOURCE_EXCERPT = re.compile(r"^[ >\d]*\|.*|^ *Line \d+:.*(?:\n[ ~]*\^[ ~^]*$)?|^.*\n[ ~]*\^[ ~^]*$", re.MULTILINE)
# Text in double quotes may hold more of them, as JSON does. An option's name in quotes is harmless.
_QUOTATION = re.compile(r"""(?P<option>(['`])--[\w-]+\2)|"(?:.*"|.*)|`[^`]*`?|(?<!\w)'[^']*'(?!\w)""")
# A program that rejects its arguments follows the error with its usage, which would push the error out.
_ERROR_ABOVE_USAGE = re.compile(r"^((?:error:|Unknown argument).*)\n(?:.*\n){0,5}?Usage:", re.MULTILINE)


def last_words(text: str) -> str:
    if rejected := _ERROR_ABOVE_USAGE.search("\n".join(text.splitlines()[:_FIRST_LINES])):
        text = rejected[1]
    tail = "\n".join(line[:_LONGEST_LINE] for line in text.rstrip().splitlines()[-_LINES_READ:])
    lines = [line for line in _SOURCE_EXCERPT.sub("", tail).splitlines() if line.strip()]
    return one_line(_QUOTATION.sub(lambda match: match["option"] or '"…"', " ".join(lines[-_LINES:])), 300)
