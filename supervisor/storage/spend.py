"""Reads what a team has spent. It works whether or not the team is running."""

from ...config.paths import Paths
from ...workers.guards.ledger_file import LedgerFile, spenders
from .records import SpendRecord


def spend(paths: Paths) -> list[SpendRecord]:
    """One record for each day, agent and model, in that order, with the agents that have been removed."""
    records = [
        SpendRecord(
            day=entry.day,
            agent=name,
            model=entry.model,
            tokens=entry.tokens,
            cost=entry.cost,
            unpriced_tokens=entry.unpriced.total,
        )
        for name in spenders(paths)
        for entry in LedgerFile(paths, name).load().entries
        if entry.tokens
    ]
    return sorted(records, key=lambda record: (record["day"] or "", record["agent"], record["model"] or ""))
