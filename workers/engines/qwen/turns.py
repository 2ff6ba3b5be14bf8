"""Gives turn keys to Qwen Code's records of prompts and responses, which lack the `prompt_id` of its hooks.

A prompt takes the id of the hook that fired just before it. A response takes the id of the telemetry event that is
recorded just before it.
"""


class TurnKeys:
    def __init__(self) -> None:
        self._unclaimed: tuple[float, str | None] | None = None  # This prompt hook's prompt has not been read yet.
        self._awaits_id = False  # A prompt has been read, and no event has given its id yet.
        self._prompted_turn: str | None = None  # This is the last turn that must have had a prompt hook.
        self._responding_turn: str | None = None

    def on_prompt_hook(self, at: float, turn: str | None) -> None:
        self._unclaimed = at, turn

    def on_prompt(self, at: float) -> str | None:
        """The turn that this prompt opens, if a hook announced it."""
        self._awaits_id = True
        if not self._unclaimed or self._unclaimed[0] > at:
            return None
        (_, turn), self._unclaimed = self._unclaimed, None
        return turn

    def on_engines_own_prompt(self) -> None:
        """A turn that the engine starts by itself has no prompt hook."""
        self._awaits_id, self._prompted_turn = False, None

    def on_response_event(self, turn: str) -> None:
        self._responding_turn = turn
        if self._awaits_id:
            self._awaits_id, self._prompted_turn = False, turn

    @property
    def for_response(self) -> str | None:
        """None if the response needs no hook."""
        return self._prompted_turn if self._responding_turn == self._prompted_turn else None
