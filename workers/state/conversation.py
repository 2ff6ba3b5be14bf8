"""Which conversation the engine is in, and what it is owed after a restart."""

import logging
import shlex

from ..engines.facts import Launch
from ..engines.fault_guard import GuardedEngine
from ..mail import wording
from ..mail.runner import DeliveryRunner
from .saved import SavedState

log = logging.getLogger(__name__)


class Conversation:
    def __init__(self, engine: GuardedEngine, mail: DeliveryRunner, saved: SavedState) -> None:
        self._engine, self._mail = engine, mail
        self.id, self.resume_command = saved.conversation, saved.resume_command
        self.prompted = saved.prompted
        self._unfinished = saved.interrupted
        self._owes_carry_on = False

    @property
    def interrupted(self) -> bool:
        """Whether a run that started now would have to be told to carry on."""
        return self._unfinished or self._owes_carry_on

    def on_started(self, launch: Launch, opening_prompt: str | None) -> None:
        if launch.conversation:
            self.switch_to(launch.conversation)
        if self._engine.traits.has_transcript and not launch.resumed:
            self.prompted = False  # A new conversation has not heard the prompt.
        if opening_prompt and not self.prompted:
            self._mail.send_to_self("prompt", opening_prompt, self._on_prompt_stored)
        if launch.resumed and self._unfinished:
            self.ask_to_carry_on(wording.CARRY_ON)

    def switch_to(self, conversation: str) -> None:
        if conversation != self.id:
            log.info("The conversation is %s", conversation)
        command = self._engine.resume_command(conversation)
        self.id = conversation
        self.resume_command = command and f"cd {shlex.quote(self._engine.setup.agent.cwd)} && {command}"

    def on_progress(self, unfinished: bool) -> None:
        self._unfinished = unfinished

    def on_clean_exit(self) -> None:
        self._unfinished = self._owes_carry_on = False

    def ask_to_carry_on(self, text: str) -> None:
        self._owes_carry_on = True
        self._mail.send_to_self("carry_on", text, self._on_carry_on_stored)

    def carry_on_after_restart(self) -> None:
        self._owes_carry_on = True

    def _on_prompt_stored(self) -> None:
        self.prompted = True

    def _on_carry_on_stored(self) -> None:
        self._owes_carry_on = False
