"""Reads the file in which hookshim/opencode_screen.js says which conversation is on screen."""

import os
import re
from pathlib import Path
from typing import NamedTuple

_LAST_LINE = re.compile(rb"(?:^|\n)(\d+) (\w*)\n\Z")
_TAIL = 200


class Shown(NamedTuple):
    since: float
    session: str | None  # None is the page that `/new` opens, which has no session until its first prompt.


def last_shown(report: Path) -> Shown | None:
    try:
        with report.open("rb") as file:
            file.seek(max(0, file.seek(0, os.SEEK_END) - _TAIL))
            found = _LAST_LINE.search(file.read())
    except OSError:
        return None
    return Shown(int(found[1]) / 1000, found[2].decode() or None) if found else None
