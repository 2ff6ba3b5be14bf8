"""Carries out the owner's actions in the background, and says how each went on the line above the keys."""

import time
from collections.abc import Callable, Hashable

from ...config.errors import UserError
from .background import ClientCall, carry_out
from .widgets import PlainLabel

_MESSAGE_SECONDS = 8.0


class ActionRunner(PlainLabel):
    DEFAULT_CSS = """
    ActionRunner { text-style: bold; max-height: 3; }
    ActionRunner.refused { color: ansi_red; }
    """

    def __init__(self, config: str, on_effect: Callable[[], None]) -> None:
        super().__init__(id="message")
        self.config, self._on_effect = config, on_effect
        self._under_way: set[Hashable] = set()
        self._said_at = 0.0

    def say(self, text: str) -> None:
        self._said_at = time.monotonic()
        self.remove_class("refused").show_text(text)

    def refuse(self, why: object) -> None:
        self._said_at = time.monotonic()
        self.add_class("refused").show_text(f"✗ {why}")

    def clear_if_old(self) -> None:
        if time.monotonic() - self._said_at > _MESSAGE_SECONDS and not self._under_way:
            self.show_text("")

    async def carry_out(self, call: ClientCall) -> None:
        """Raises UserError. A call that returns no text leaves the line as it is."""
        if outcome := await carry_out(self.config, call):
            self.say(outcome)
        self._on_effect()

    def start(self, key: Hashable, description: str, call: ClientCall) -> None:
        """A second press does nothing while the action with the same `key` is under way."""
        if key not in self._under_way:
            self._under_way.add(key)
            if description:
                self.say(f"{description} …")
            self.run_worker(self._finish(key, call))

    async def _finish(self, key: Hashable, call: ClientCall) -> None:
        try:
            await self.carry_out(call)
        except UserError as refusal:
            self.refuse(refusal)
        finally:
            self._under_way.remove(key)
