"""Knows which model each turn used, for versions of Codex whose usage records do not say."""

from pathlib import Path

from ..facts import Setup
from . import records
from .rollouts import past_settings

UNKNOWN = "unknown"  # It has no price, so its tokens count and a cost cap says that it cannot.


class TurnModels:
    def __init__(self, setup: Setup) -> None:
        self._setup = setup
        self._by_turn: dict[str | None, str] = {}

    def note(self, context: records.TurnContext) -> None:
        if context.model:
            self._by_turn[context.turn_id] = context.model

    def of(self, turn: str | None, rollout: Path | None) -> str:
        """A turn's context may have been read by the last run, so the file is the fallback."""
        if turn not in self._by_turn:
            self._by_turn[turn] = (rollout and self._last_in(rollout)) or UNKNOWN
        return self._by_turn[turn]

    def _last_in(self, rollout: Path) -> str | None:
        models = [turn.model for turn in past_settings(self._setup, rollout) if turn.model and turn.turn_id]
        return models[-1] if models else None
