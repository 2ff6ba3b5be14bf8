"""What one part of the Copilot package learns about hooks in this run, and another part needs."""

import time
from collections import Counter


class HookNotes:
    def __init__(self) -> None:
        self._owner_has_stop_hook = False
        self._prompted_at: dict[str, float] = {}  # by conversation
        self._unmatched_tool_hooks: Counter[str] = Counter()  # by call key

    @property
    def owner_has_stop_hook(self) -> bool:
        return self._owner_has_stop_hook

    def note_owners_stop_hook(self) -> None:
        self._owner_has_stop_hook = True

    def note_prompt(self, conversation: str) -> None:
        self._prompted_at[conversation] = time.time()

    def last_prompt_at(self, conversation: str) -> float:
        return self._prompted_at.get(conversation, 0)

    def note_tool_hook(self, key: str) -> None:
        self._unmatched_tool_hooks[key] += 1

    def match_tool_hook(self, key: str) -> bool:
        """Use up the pre-tool hook of a call that has finished. Returns whether there was one."""
        if not self._unmatched_tool_hooks[key]:
            return False
        self._unmatched_tool_hooks[key] -= 1
        return True
