"""An agent's running totals. They are apart from `spend.py`, so that reading them does not load the price library."""

from msgspec import Struct

from ...supervisor.bus.messages import Usage


class UsageTotals(Struct):
    usage: Usage = Usage()
    since: float | None = None  # Responses before this time are counted already, or were not this team's.
    recent: dict[str, tuple[float, int, float]] = {}  # time, tokens and cost, by response id
    unpriced: dict[str, tuple[int, ...]] = {}  # the four token counts, by model
