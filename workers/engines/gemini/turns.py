"""Makes up turn keys, which Gemini CLI's hooks and records lack.

Hooks and records share Gemini's clock, so a turn is named by the time of its prompt hook. A prompt that had no hook
gets a key that only a later hook can carry.
"""


class TurnKeys:
    def __init__(self) -> None:
        self._for_hooks: str | None = None
        self._for_records: str | None = None
        self._unclaimed: list[float] = []  # These prompt hooks have fired, and their prompts have not been read yet.
        self._is_answered = True
        self._follows_prompt = False
        self._responded_at = 0.0

    @property
    def for_hooks(self) -> str | None:
        return self._for_hooks

    @property
    def for_records(self) -> str | None:
        return self._for_records

    def on_prompt_hook(self, at: float) -> None:
        if at >= self._responded_at:  # An earlier one has come late, and belongs to a turn that is already read.
            self._unclaimed.append(at)
            self._for_hooks = str(at)

    def on_input(self, at: float, is_prompt: bool) -> str | None:
        """The turn that this input opens, if a hook announced it. Gemini records notes of its own as input too."""
        self._follows_prompt = is_prompt
        fired = [hook for hook in self._unclaimed if hook <= at]
        if not fired:
            return None
        del self._unclaimed[: len(fired)]
        self._for_records, self._is_answered = str(fired[-1]), False
        return self._for_records

    def on_response(self, at: float) -> str | None:
        """The turn that this response belongs to."""
        if self._follows_prompt and self._is_answered:
            self._for_records = f"unheard {at}"
            if not self._unclaimed:
                self._for_hooks = self._for_records
        self._is_answered, self._follows_prompt, self._responded_at = True, False, at
        return self._for_records

    def on_turn_cut_short(self, at: float) -> None:
        # The next turn's hook can fire in the same millisecond.
        self._unclaimed = [hook for hook in self._unclaimed if hook >= at]
        self._is_answered = True
