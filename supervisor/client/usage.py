"""Adds up the ledgers' records in the ways that `inview usage` offers. Pure."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from typing import Literal, TypedDict

from ..storage.records import SpendRecord

Grouping = Literal["day", "agent", "model"]
GROUPINGS: tuple[Grouping, ...] = ("day", "agent", "model")


class SpendSum(TypedDict):
    tokens: int
    cost: float
    unpriced_tokens: int


def total(records: Iterable[SpendRecord]) -> SpendSum:
    result = SpendSum(tokens=0, cost=0.0, unpriced_tokens=0)
    for record in records:
        result["tokens"] += record["tokens"]
        result["cost"] += record["cost"]
        result["unpriced_tokens"] += record["unpriced_tokens"]
    result["cost"] = round(result["cost"], 9)  # Sums of floats gather noise in their last digits.
    return result


def from_day(records: Iterable[SpendRecord], day: str) -> list[SpendRecord]:
    """What the first release counted has no day, and is older than any."""
    return [record for record in records if (record["day"] or "") >= day]


def grouped(records: Iterable[SpendRecord], by: Sequence[Grouping]) -> dict[tuple[str | None, ...], SpendSum]:
    groups: dict[tuple[str | None, ...], list[SpendRecord]] = defaultdict(list)
    for record in records:
        groups[tuple(record[field] for field in by)].append(record)
    return {key: total(groups[key]) for key in sorted(groups, key=lambda key: [part or "" for part in key])}
