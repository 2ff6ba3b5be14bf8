"""Knows which model each turn used, for versions of Codex whose usage records do not say."""

import contextlib
from pathlib import Path

from ..decoding import decode, decode_json
from ..facts import Setup
from . import records

UNKNOWN = "unknown"  # It has no price, so its tokens count and a cost cap says that it cannot.


class TurnModels:
    def __init__(self, setup: Setup) -> None:
        self._report = setup.report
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
        model = None
        with contextlib.suppress(OSError), rollout.open("rb") as file:
            for line in file:
                if b'"turn_context"' in line[:200] and line.endswith(b"\n"):
                    payload = decode(decode_json(line), records.Line, self._report).payload
                    model = decode(payload, records.TurnContext, self._report).model or model
        return model
