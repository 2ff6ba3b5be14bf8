"""Which conversation the engine is in, where it works, and what it is owed after a restart."""

import logging
import os
import shlex

from ..engines.facts import Launch
from ..engines.fault_guard import GuardedEngine
from ..launch.working_folder import WorkingFolder, trouble_with
from ..mail import wording
from ..mail.runner import DeliveryRunner
from .saved import SavedState

log = logging.getLogger(__name__)


class Conversation:
    def __init__(self, engine: GuardedEngine, mail: DeliveryRunner, saved: SavedState) -> None:
        self._engine, self._mail = engine, mail
        self.id, self.resume_command = saved.conversation, saved.resume_command
        self.prompted, self.had_turn, self.just_adopted = saved.prompted, saved.had_turn, saved.just_adopted
        self.folder = engine.setup.folder  # None means the agent's own.
        self._last_folder = saved.folder  # It is kept until an engine has started, so that its loss is told.
        self.losses: tuple[str, ...] = ()  # what this run could not take over from the last, in whole sentences
        self._unfinished = saved.interrupted
        self._owes_carry_on = False

    @property
    def interrupted(self) -> bool:
        """Whether a run that started now would have to be told to carry on."""
        return self._unfinished or self._owes_carry_on

    @property
    def folder_to_save(self) -> WorkingFolder | None:
        return WorkingFolder(self.folder, self._engine.setup.agent.cwd) if self.folder else self._last_folder

    def on_started(self, launch: Launch) -> None:
        self.losses = tuple(filter(None, (self._lost_conversation(launch), self._lost_folder())))
        self._last_folder = None
        if self._engine.traits.has_transcript and not launch.resumed:
            self.had_turn = False
        if launch.conversation:
            self.switch_to(launch.conversation)
        if self._engine.traits.has_transcript and not launch.resumed:
            self.prompted = False  # A new conversation has not heard the prompt.
        if not self.prompted:
            self._mail.open_conversation(launch.resumed, self._on_prompt_stored)
        if launch.resumed and self._unfinished:
            self.ask_to_carry_on(wording.CARRY_ON)

    def _lost_conversation(self, launch: Launch) -> str | None:
        traits = self._engine.traits
        if launch.resumed or not (traits.has_transcript and self.id and self.had_turn):
            return None
        why = launch.why_not_resumed or f"{traits.product} does not have it"
        return f"It began a new conversation in place of {self.id}, because {why}."

    def _lost_folder(self) -> str | None:
        setup = self._engine.setup
        return trouble_with(self._last_folder, setup.folder, setup.agent.cwd) if self._last_folder else None

    def switch_to(self, conversation: str) -> None:
        if conversation != self.id:
            log.info("The conversation is %s", conversation)
            self.had_turn = False
        self.id = conversation
        self._word_resume_command()

    def move_to(self, folder: str) -> None:
        own = self._engine.setup.agent.cwd
        real = os.path.realpath(os.path.join(own, folder.replace("\0", "")))
        if (moved := None if real == os.path.realpath(own) else real) != self.folder:
            log.info("The conversation works in %s", real)
            self.folder = moved
            self._word_resume_command()

    def on_sandbox_changed(self) -> None:
        self._word_resume_command()

    def _word_resume_command(self) -> None:
        command = self.id and self._engine.resume_command(self.id)
        self.resume_command = command and f"cd {shlex.quote(self.folder or self._engine.setup.agent.cwd)} && {command}"

    def on_prompt(self) -> None:
        self.just_adopted = False

    def on_response(self) -> None:
        self.had_turn, self.just_adopted = True, False

    def on_progress(self, unfinished: bool) -> None:
        self._unfinished = unfinished

    def on_clean_exit(self) -> None:
        self._unfinished = self._owes_carry_on = False

    def ask_to_carry_on(self, text: str) -> None:
        self._owes_carry_on = True
        self._mail.send_carry_on(text, self._on_carry_on_stored)

    def carry_on_after_restart(self) -> None:
        self._owes_carry_on = True

    def _on_prompt_stored(self) -> None:
        self.prompted = True

    def _on_carry_on_stored(self) -> None:
        self._owes_carry_on = False
