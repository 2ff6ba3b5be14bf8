"""Notices that the prompt hook or the end-of-turn hook is missing while the others arrive. Pure."""

from ..engines.facts import Event, Hook, Prompted, Record, Responded, ToolRan, TurnEnded

_ENDS_TURN = (Event.TURN_END, Event.TURN_FAILED, Event.START)


class HookGaps:
    def __init__(self) -> None:
        # Each counts turns in a row.
        self.turns_without_prompt_hook = self.turns_without_end_hook = 0
        self._prompt_is_due = self._end_is_due = self._answered = self._cut_short = False
        self._turns_before_any_prompt_hook: int | None = 0  # None once one has come

    def on_wake_line(self) -> None:
        self._prompt_is_due = True

    def on_hook(self, hook: Hook) -> None:
        if hook.subagent:
            return
        if hook.event is Event.PROMPT:
            self.turns_without_prompt_hook, self._prompt_is_due = 0, False
            self._turns_before_any_prompt_hook = None
            self._close_turn()
            self._end_is_due = True
        elif hook.event in _ENDS_TURN:
            self._end_is_due = False
        if hook.event is Event.TURN_END:
            self._count_missing_prompt_hook()
            self.turns_without_end_hook, self._prompt_is_due = 0, False

    def _count_missing_prompt_hook(self) -> None:
        """Only a wake line is sure to need one. If none has ever come, the turns before it count too."""
        if self._turns_before_any_prompt_hook is not None:
            self._turns_before_any_prompt_hook += 1
        if self._prompt_is_due:
            self.turns_without_prompt_hook = self._turns_before_any_prompt_hook or self.turns_without_prompt_hook + 1

    def on_record(self, record: Record) -> None:
        if isinstance(record, TurnEnded):
            self._cut_short |= record.outcome != "done"
            self._answered = not self._cut_short
        elif isinstance(record, Prompted | Responded | ToolRan):
            self._answered = self._cut_short = False

    def on_idle(self) -> None:
        self._close_turn()

    def _close_turn(self) -> None:
        """Esc ends a turn with no hook on some engines, so only a turn that the model finished counts.

        That also holds when a hook calls such a turn interrupted, since no mail can go in the reply to that.
        """
        self.turns_without_end_hook += self._end_is_due and self._answered
        self._end_is_due = self._answered = False
