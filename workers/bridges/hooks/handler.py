"""Answers one hook: the guards on a tool, mail on a prompt or at the end of a turn, and otherwise nothing."""

import logging
from collections.abc import Callable, Sequence

from msgspec.structs import replace

from ....supervisor.bus.messages import Letter
from ...engines.facts import Call, Event, Hook
from ...engines.fault_guard import EngineError, describe_error
from ...mail import events, wording
from ...mail.delivery import WAKE_LINE, Stage
from ...state.life_cycle import Phase
from ...state.run import RunState
from ..hook_socket import MAX_EVENT_BYTES, HookRequest
from .held import HeldDialogHook
from .nested import NestedEngineFilter

MOST_CONTINUATIONS = 6  # Engines ignore a hook that keeps a turn going for ever, so a wake line then takes over.
AT_CAP = "inview: the owner's cap on spending has been reached. Stop now, and call no more tools."

log = logging.getLogger(__name__)


class HookHandler:
    def __init__(self, run: RunState, read_transcript: Callable[[], None]) -> None:
        self._run, self._engine, self._read_transcript = run, run.engine, read_transcript
        self._nested = NestedEngineFilter(0)
        self._continuations = 0
        self._continued_with: str | None = None
        self._last_continuation: Sequence[Letter] = ()
        self._prompts_leave_no_receipt = self._mail_put_off = False
        self.unreadable: str | None = None  # what was wrong with the last event, if it could not be read

    def on_started(self, pid: int) -> None:
        self._nested = NestedEngineFilter(pid)

    @property
    def nested_filter(self) -> NestedEngineFilter:
        return self._nested

    def answer(self, request: HookRequest) -> None:
        if request.oversize:
            self._on_unreadable(request, f"it is larger than the limit of {MAX_EVENT_BYTES >> 20} MB")
            return
        try:
            hook, payload = self._engine.parse(request.body, request.label)
        except EngineError as error:
            self._on_unreadable(request, str(error))
            return
        if hook.event is Event.BEFORE_MODEL:
            self._run.dialogs.on_model_request(hook, HeldDialogHook(self._run, request, hook, lambda: None))
            return
        # The last hooks of an engine that is being stopped must not take mail, or pass for a finished turn.
        if self._run.life.phase is Phase.STOPPING or not self._nested.is_own(hook, request.pid):
            self._answer_stranger(request, hook)
            return
        self.unreadable = None
        self._run.on_text_for_model(hook)
        hook = self._without_echoed_mail(self._engine.on_hook(hook, payload))
        if hook.event is Event.BEFORE_TOOL:
            self._before_tool(request, hook)
        else:
            self._read_transcript()  # What was written before this hook must be judged before it.
            self._run.on_hook(hook)
            self._reply(request, hook)

    def _answer_stranger(self, request: HookRequest, hook: Hook) -> None:
        """It gets the guards, and nothing else."""
        if hook.event is Event.BEFORE_TOOL:
            self._decide(request, hook.call, self._objection(hook))
            return
        request.answer()
        if hook.call:
            self._run.refusals.on_hook(hook)

    def _on_unreadable(self, request: HookRequest, problem: str) -> None:
        """An event that may be about to run a tool is refused, since it could not be checked."""
        log.warning("A hook event could not be read: %s", problem)
        self.unreadable = problem
        before_tool = self._engine.mcp_rule.event
        unchecked = request.label == before_tool or f'"{before_tool}"'.encode() in request.body
        unchecked |= request.oversize and not (request.label or b'"hook_event_name"' in request.body)
        self._decide(request, None, f"inview could not check this call: {problem}." if unchecked else None)

    def _without_echoed_mail(self, hook: Hook) -> Hook:
        """Some engines feed the mail from the end of a turn back to themselves as a prompt, which is no new turn."""
        if hook.event is Event.OTHER:
            return hook
        continued, self._continued_with = self._continued_with, None
        if hook.event is Event.PROMPT and continued and (not hook.prompt or continued in hook.prompt):
            return replace(hook, event=Event.OTHER)
        return hook

    # Tools

    def _before_tool(self, request: HookRequest, hook: Hook) -> None:
        run = self._run
        objection = self._objection(hook)
        if not objection and hook.call and run.agent.breaker:
            objection = run.repeats.before(hook.call, run.agent.breaker, run.now)
        self._decide(request, hook.call, objection)  # This comes first, since the engine is waiting.
        self._read_transcript()
        run.on_hook(hook)
        run.turns.on_tool_decided(at_cap=objection == AT_CAP)
        self._continuations = 0
        if objection and hook.call:
            run.evidence.on_refused(hook.call.key)
            self._engine.on_refused(hook.call)

    def _objection(self, hook: Hook) -> str | None:
        if self._run.cap:
            return AT_CAP
        if not hook.call:
            self._engine.setup.report("A pre-tool hook named no tool, so inview could not check that call.")
            return None
        try:
            return self._run.folder_limits.objection(self._engine.access(hook.call), hook.cwd)
        except Exception as error:  # A path can be anything, and a check that fails must not let the file through.
            problem = describe_error(error)
            return f"inview could not tell which files this {hook.call.name} call uses ({problem}), so it refused it."

    def _decide(self, request: HookRequest, call: Call | None, objection: str | None) -> None:
        run = self._run
        if objection:
            run.pause.on_reply()
            in_time = request.answer(self._engine.refusal(objection))
            run.refusals.on_refused(call, objection, run.now, in_time)
            return
        request.answer()
        if call:
            run.refusals.on_allowed(call)

    # All other hooks

    def _reply(self, request: HookRequest, hook: Hook) -> None:
        if hook.event is Event.DIALOG and hook.asked:
            held = HeldDialogHook(self._run, request, hook, lambda: hook.call and self._objection(hook))
            self._run.dialogs.on_request(hook, held, not self._run.pause.why, self._run.now)
        elif hook.subagent and hook.event is not Event.AFTER_TOOL:
            request.answer()
        elif hook.event is Event.PROMPT:
            self._prompt(request, hook)
        elif hook.event is Event.TURN_END:
            self._turn_end(request, hook)
        elif hook.event in (Event.AFTER_TOOL, Event.TOOL_FAILED) and self._takes_urgent_mail(hook):
            self._reply_with_mail(request, hook, self._remark(hook))
        else:
            text = self._remark(hook)
            request.answer(text and self._engine.context_reply(hook, text))

    def _remark(self, hook: Hook) -> str | None:
        run = self._run
        if hook.event is Event.START:
            return wording.introduction(run.team, run.agent, run.conversation.folder)
        if hook.event in (Event.AFTER_TOOL, Event.TOOL_FAILED) and hook.call and run.agent.breaker:
            return run.repeats.after(hook.call, hook.result, run.agent.breaker, run.now)
        return None

    def _prompt(self, request: HookRequest, hook: Hook) -> None:
        run = self._run
        woken = run.mail.delivery.stage is Stage.ENTERED or WAKE_LINE in hook.prompt
        run.mail.handle(events.PromptSeen())
        self._continuations = 0
        if cap := run.cap:
            request.answer(self._engine.block_prompt(cap.text))
        elif self._last_continuation and wording.label(self._last_continuation[0]) in hook.prompt:
            request.answer()
            run.mail.on_echoed_late(self._last_continuation)
        elif woken and not self._puts_mail_off():
            self._reply_with_mail(request, hook)
        else:
            request.answer()

    def _puts_mail_off(self) -> bool:
        """Where mail at a prompt leaves no evidence, mail at the turn's end may, as some engines send it to a hook."""
        self._prompts_leave_no_receipt |= self._run.mail.cannot_confirm
        # Not after a try that failed, or an engine whose turns take no mail at their end would be woken for ever.
        failed = self._mail_put_off or self._run.mail.delivery.last_try_was_dropped
        self._mail_put_off = self._prompts_leave_no_receipt and not failed
        return self._mail_put_off

    def _turn_end(self, request: HookRequest, hook: Hook) -> None:
        wanted = hook.may_continue and self._run.wants_mail and self._run.mail.delivery.may_hand_over
        if wanted and self._continuations < MOST_CONTINUATIONS:
            self._continuations, self._mail_put_off = self._continuations + 1, False
            self._reply_with_mail(request, hook)
        else:
            self._continuations = 0
            request.answer()

    def _takes_urgent_mail(self, hook: Hook) -> bool:
        mail = self._run.mail
        is_due = mail.delivery.has_urgent_mail and mail.works_mid_turn and mail.delivery.may_hand_over
        return is_due and hook.may_continue and not hook.subagent and self._run.may_take_mail

    def _reply_with_mail(self, request: HookRequest, hook: Hook, remark: str | None = None) -> None:
        """`remark` is for the model too, with or without mail."""
        run = self._run
        without_mail = wording.NO_MAIL if hook.event is Event.PROMPT else remark

        def receive(letters: Sequence[Letter]) -> bool:
            text = run.mail.text_for_reply(letters, remark) if letters else None
            reply = text and self._engine.context_reply(hook, text, wording.for_screen(letters))
            if not (text and reply):
                request.answer(without_mail and self._engine.context_reply(hook, without_mail))
                return False
            if not request.answer(reply, on_cut_short=lambda: run.mail.handle(events.TurnDropped())):
                return False
            run.pause.on_reply()
            run.activity.on_turn_open(run.now)
            if hook.event is Event.TURN_END:
                self._continued_with, self._last_continuation = wording.label(letters[0]), letters
            return True

        run.mail.handle(events.ReplyAwaited(receive, mid_turn=hook.event not in (Event.PROMPT, Event.TURN_END)))
