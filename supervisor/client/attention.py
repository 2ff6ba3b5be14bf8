"""Which agents need the owner, and which of them comes next. `attach`, `top` and `status` share this order."""

from .status import TeamStatus


def needing_the_owner(status: TeamStatus) -> list[str]:
    """First the agents that have a card, the oldest card first, then any other at a dialog, then those that are done.

    An agent still waits at its dialog after the card has been dismissed.
    """
    names = {row["name"] for row in status["agents"]}
    with_cards = [name for card in status["cards"] if (name := card["agent"]) and name in names]
    waiting = [row["name"] for key in ("dialog", "done") for row in status["agents"] if row[key]]
    return list(dict.fromkeys([*with_cards, *waiting]))


def next_after(status: TeamStatus, current: str | None) -> str | None:
    """Pressing the key again and again visits each of them in turn. None means that no other needs the owner."""
    names = needing_the_owner(status)
    start = names.index(current) + 1 if current in names else 0
    return next((name for name in [*names[start:], *names[:start]] if name != current), None)
