"""Answers one hook: the guards on a tool, mail on a prompt or at the end of a turn, and otherwise nothing."""

import logging
import math
import time
from collections.abc import Callable, Sequence

from msgspec.structs import replace

from ....config.team import Team
from ....config.text import one_line
from ....supervisor.bus.messages import Letter
from ...engines.base import Json, decode_json
from ...engines.facts import Event, Hook
from ...guards.folders import Boundaries
from ...launch import environment
from ...mail import wording
from ...mail.delivery import WAKE_LINE
from ...state.run import Run
from .nested import NestedEngineFilter
from .server import MAX_EVENT_BYTES, HookRequest

MOST_CONTINUATIONS = 6  # Engines ignore a hook that keeps a turn going for ever; a wake line takes over.
AT_CAP = "inview: the owner's cap on spending has been reached. Stop now, and call no more tools."

log = logging.getLogger(__name__)


class Replies:
    def __init__(self, run: Run, catch_up: Callable[[], None], note: Callable[[str, str], None]) -> None:
        """`catch_up` reads the transcript to its end. `note` adds to the history."""
        self._run, self._engine, self._catch_up, self._note = run, run.engine, catch_up, note
        self.lineage = NestedEngineFilter(0)
        self.spoke_at = -math.inf  # when it last gave a reply that must not be lost
        self._continuations = 0
        self._continued_with: str | None = None
        self._boundaries = environment.boundaries(run.team, run.engine)

    def boundaries(self, team: Team) -> Boundaries:
        if team is not self._boundaries.team and self._run.agent.name in team.agents:
            self._boundaries = environment.boundaries(team, self._engine)
        return self._boundaries

    def answer(self, request: HookRequest, check_only: bool = False) -> None:
        try:
            if request.oversize:
                raise ValueError(f"it is larger than the limit of {MAX_EVENT_BYTES >> 20} MB")
            payload = decode_json(request.body)
            hook = self._engine.parse(payload, request.label)
            _check_types(hook)
        except Exception as error:  # Whatever an engine sends, the worker must live to answer the next hook.
            log.warning("A hook event could not be read: %r", error)
            self._run.unreadable = str(error)
            before_tool = self._engine.mcp_rule[0]
            unchecked = request.label == before_tool or f'"{before_tool}"'.encode() in request.body
            request.answer(unchecked and self._refuse(f"inview could not check this call: {error}."))
            return
        if check_only or not self.lineage.is_own(hook, request.pid):
            objection = hook.event is Event.BEFORE_TOOL and self._objection(hook)
            request.answer(objection and self._refuse(objection))
            return
        self._run.unreadable = None
        hook = self._engine.heard(hook, payload)
        if hook.event is not Event.OTHER:
            continued, self._continued_with = self._continued_with, None
            if hook.event is Event.PROMPT and continued and (not hook.prompt or continued in hook.prompt):
                hook = replace(hook, event=Event.OTHER)  # It is feeding the mail back to itself as a prompt.
        if hook.event is Event.BEFORE_TOOL:
            self._before_tool(request, hook)
            return
        self._catch_up()  # What was written before this hook must be judged before it.
        self._run.on_hook(hook)
        if hook.subagent and hook.event is not Event.AFTER_TOOL:
            request.answer()
        elif hook.event is Event.PROMPT:
            self._prompt(request, hook)
        elif hook.event is Event.TURN_END and self._run.wants_mail and self._continuations < MOST_CONTINUATIONS:
            self._continuations += 1
            self._give_mail(request, hook)
        else:
            if hook.event is Event.TURN_END:
                self._continuations = 0
            text = self._remark(hook)
            request.answer(text and self._engine.tell(hook, text))

    def _before_tool(self, request: HookRequest, hook: Hook) -> None:
        run = self._run
        objection = self._objection(hook)
        if not objection and hook.call and run.agent.breaker:
            objection = run.breaker.before(hook.call, run.agent.breaker, run.now)
        request.answer(objection and self._refuse(objection))  # first, since the engine is waiting
        self._catch_up()
        run.on_hook(hook)
        self._continuations = 0
        if objection and hook.call:
            run.ledger.refused(hook.call.key)

    def _objection(self, hook: Hook) -> str | None:
        if self._run.cap:
            return AT_CAP
        if not hook.call:
            return None
        try:
            return self.boundaries(self._run.team).objection(self._engine.access(hook.call), hook.cwd)
        except Exception as error:  # A check that fails must not let the file through.
            return f"inview could not tell which files this {hook.call.name} call uses ({error!r}), so it refused it."

    def _refuse(self, reason: str) -> Json:
        self.spoke_at = time.monotonic()
        self._note("refusal", one_line(reason, 600))
        return self._engine.refusal(reason)

    def _remark(self, hook: Hook) -> str | None:
        run = self._run
        if hook.event is Event.START:
            return wording.introduction(run.team, run.agent)
        if hook.event in (Event.AFTER_TOOL, Event.TOOL_FAILED) and hook.call and run.agent.breaker:
            return run.breaker.after(hook.call, hook.result, run.agent.breaker, run.now)
        return None

    def _prompt(self, request: HookRequest, hook: Hook) -> None:
        run = self._run
        woken = run.waker.stage == "entered" or WAKE_LINE in hook.prompt
        run.waker.answered()
        self._continuations = 0
        if run.cap:
            request.answer(self._engine.block_prompt(run.cap.text))
        elif woken:
            self._give_mail(request, hook)
        else:
            request.answer()

    def _give_mail(self, request: HookRequest, hook: Hook) -> None:
        def hand_over(mail: Sequence[Letter]) -> bool:
            if not mail or not (text := self.wording(mail)):
                request.answer(hook.event is Event.PROMPT and self._engine.tell(hook, wording.NO_MAIL))
                return False
            taken = request.answer(self._engine.tell(hook, text, wording.for_screen(mail)))
            if taken:
                request.stream.on_cut_short = self._run.courier.dropped
                self.spoke_at = time.monotonic()
                if hook.event is Event.TURN_END:
                    self._continued_with = text.partition("\n")[0]
                self._run.activity_tracker.open_turn(self._run.now)
                self._run.waker.answered()
            return taken

        self._run.courier.claim(hand_over)

    def wording(self, mail: Sequence[Letter]) -> str | None:
        engine, text = self._engine, wording.for_model(mail)
        if engine.carries(text):
            return text
        try:
            return wording.pointer(mail, wording.to_file(mail, engine.mail_folder(), engine.line_limit))
        except OSError as error:
            log.warning("The mail could not be put in a file, so it waits: %s", error)
            return None


def _check_types(hook: Hook) -> None:
    call = (hook.call.key, hook.call.name) if hook.call else ()
    if not all(isinstance(text, str | None) for text in (hook.conversation, hook.turn, hook.cwd, hook.prompt, *call)):
        raise TypeError("an id, a name, a path or a prompt in it is not text")
