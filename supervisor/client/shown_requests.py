"""Notes which request each terminal was last shown, so that a bare `answer` cannot settle one that came later.

`status` imports this, so it stays light. A note that cannot be written only makes `answer` show the request again.
"""

import contextlib
import json
import os
from collections.abc import Iterable
from typing import NamedTuple

from ...config.paths import Paths, replace_file
from ..storage.records import CardRecord
from .status import AgentRow

_TERMINALS_KEPT = 20


class Shown(NamedTuple):
    id: str
    is_whole: bool


def note_rows(paths: Paths, rows: Iterable[AgentRow], cards: Iterable[CardRecord] | None = None) -> None:
    """These rows have been printed with their requests. With `cards`, only the requests on those cards were."""
    on_cards = None if cards is None else {card["reason"] for card in cards}
    for row in rows:
        if (dialog := row["dialog"]) and (on_cards is None or dialog["id"] in on_cards):
            # A quote from the screen may be a part of what the hook, which can come later, asks under the same id.
            note(paths, row["name"], Shown(dialog["id"], dialog["is_whole"] and dialog["answerable"]))


def note(paths: Paths, name: str, shown: Shown) -> None:
    notes, terminal = _load(paths, name), _terminal()
    if notes.pop(terminal, None) not in (shown, Shown(shown.id, True)):
        kept = dict([*notes.items(), (terminal, shown)][-_TERMINALS_KEPT:])
        with contextlib.suppress(OSError):
            replace_file(_file(paths, name), json.dumps(kept).encode())


def last_shown(paths: Paths, name: str) -> Shown | None:
    return _load(paths, name).get(_terminal())


def _file(paths: Paths, name: str) -> str:
    return paths.agent(name, "shown.json")


def _load(paths: Paths, name: str) -> dict[str, Shown]:
    try:
        with open(_file(paths, name), "rb") as file:
            return {terminal: Shown(*shown) for terminal, shown in json.load(file).items()}
    except (OSError, ValueError, TypeError, AttributeError):
        return {}


def _terminal() -> str:
    """A controlling terminal has one session, whose id is not soon used again, as the terminal's name is."""
    try:
        os.close(os.open("/dev/tty", os.O_RDONLY | os.O_NOCTTY | os.O_NONBLOCK))
    except OSError:
        return "none"
    # What went into a pipe or a file was not shown to whoever sits at the terminal.
    return f"{os.getsid(0)}{'' if os.isatty(1) else ' piped'}"
