"""What one part of the Copilot package learns about hooks in this run, and another part needs."""

import time


class HookNotes:
    def __init__(self) -> None:
        self._owner_has_stop_hook = False
        self._prompted_at: dict[str, float] = {}  # by conversation

    @property
    def owner_has_stop_hook(self) -> bool:
        return self._owner_has_stop_hook

    def note_owners_stop_hook(self) -> None:
        self._owner_has_stop_hook = True

    def note_prompt(self, conversation: str) -> None:
        now = time.time()  # No earlier prompt may seem the later one after the clock has been set back.
        self._prompted_at = {other: at for other, at in self._prompted_at.items() if at < now} | {conversation: now}

    def last_prompt_at(self, conversation: str) -> float:
        return self._prompted_at.get(conversation, 0)
