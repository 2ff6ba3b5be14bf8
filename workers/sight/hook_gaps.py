"""Notices that the prompt hook or the end-of-turn hook is missing while the others arrive. Pure."""

from ..engines.facts import Event, Hook, Prompted, Record, Responded, ToolRan, TurnEnded

_ENDS_TURN = (Event.TURN_END, Event.TURN_FAILED, Event.INTERRUPTED, Event.START)


class HookGaps:
    def __init__(self) -> None:
        # Each counts turns in a row.
        self.turns_without_prompt_hook = self.turns_without_end_hook = 0
        self._prompt_is_due = self._end_is_due = self._answered = False

    def on_wake_line(self) -> None:
        self._prompt_is_due = True

    def on_hook(self, hook: Hook) -> None:
        if hook.subagent:
            return
        if hook.event is Event.PROMPT:
            self.turns_without_prompt_hook, self._prompt_is_due = 0, False
            self._close_turn()
            self._end_is_due = True
        elif hook.event in _ENDS_TURN:
            self._end_is_due = False
        if hook.event is Event.TURN_END:
            self.turns_without_prompt_hook += self._prompt_is_due
            self.turns_without_end_hook, self._prompt_is_due = 0, False

    def on_record(self, record: Record) -> None:
        if isinstance(record, TurnEnded):
            self._answered = record.outcome == "done"
        elif isinstance(record, Prompted | Responded | ToolRan):
            self._answered = False

    def on_idle(self) -> None:
        self._close_turn()

    def _close_turn(self) -> None:
        """Esc ends a turn with no hook on some engines, so only a turn that the model finished counts."""
        self.turns_without_end_hook += self._end_is_due and self._answered
        self._end_is_due = self._answered = False
