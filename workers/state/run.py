"""One run of one agent. Facts from its hooks, screen and transcript come in here, and go to each part that needs them.

The parts are public so that they can be asked things. Only their own methods change them.
"""

import time
from collections.abc import Callable

from msgspec.structs import replace

from ...config.errors import UserError
from ...config.paths import Paths
from ...config.team import Team
from ...config.text import one_line
from ...supervisor.bus import messages as m
from ...supervisor.process.clock import RunClock
from ..dialogs.tracker import DialogTracker
from ..engines.facts import (
    ApiError,
    Call,
    Event,
    Hook,
    Record,
    Responded,
    SandboxSeen,
    ScreenState,
    Spent,
    ToolFailed,
    ToolRan,
    TurnEnded,
)
from ..engines.fault_guard import EngineError, GuardedEngine
from ..guards.folders import FolderLimits
from ..guards.pause import PauseGuard
from ..guards.repeats import RepeatBreaker
from ..guards.spend import SpendMeter
from ..launch.folder_limits import make_folder_limits
from ..launch.pipeline import LaunchPlan
from ..mail import events
from ..mail.runner import DeliveryRunner
from ..sight.activity import ActivityTracker
from ..sight.api_errors import ApiErrorTracker
from ..sight.causes import CauseFinder
from ..sight.evidence import EvidenceTracker
from ..sight.refusals import RefusalTracker
from ..sight.timeline import Timeline
from ..sight.transcript_follower import TranscriptFollower
from ..turns.history import TurnHistory
from ..turns.store import TurnStore
from ..turns.tracker import TurnTracker
from .conversation import Conversation
from .life_cycle import LifeCycle
from .saved import UNSEEN_KEPT, Assignment, SavedState


class RunState:
    def __init__(
        self,
        assignment: Assignment,
        team: Team,
        engine: GuardedEngine,
        clock: RunClock,
        mail: DeliveryRunner,
        pause: PauseGuard,
        note: Callable[[str, str], None],
    ) -> None:
        """`note` adds to the history."""
        saved = self._saved = assignment.saved
        self.id, self.team, self.agent = assignment.run, team, engine.setup.agent
        self.engine, self.mail, self.pause, self.note, self._clock = engine, mail, pause, note, clock
        self.life = LifeCycle(self.id)
        self.conversation = Conversation(engine, mail, saved)
        self.evidence = EvidenceTracker(self.agent)
        self.activity = ActivityTracker(self.agent, engine.traits.reads_screen)
        self.api_errors = ApiErrorTracker()
        self.transcript = TranscriptFollower(engine, saved.offsets, time.time(), self._on_line)
        self.refusals = RefusalTracker(
            lambda kind, text: note(kind, one_line(text, 600)), self._describe, engine.traits.has_transcript
        )
        self.dialogs = DialogTracker(engine.traits, lambda call: self.refusals.on_denied(call, self.now))
        self.cause_finder = CauseFinder(engine, saved.version, saved.good_version)
        self.output_times, self.hook_times = Timeline(), Timeline()
        self.spend = SpendMeter(Paths(assignment.state_dir), assignment.name, saved.conversation, team)
        self.repeats = RepeatBreaker()
        history = TurnHistory(TurnStore(Paths(assignment.state_dir), assignment.name))
        self.turns = TurnTracker(history, engine.traits.has_transcript, self.agent.bridge_traits.reports)
        mail.watch(self.turns.on_mail)
        self.resumed_at, self.lapsed_at = saved.resumed_at, saved.lapsed_at
        self.sandboxed = self._sandbox_replaced = False
        self.mail_stuck_since: float | None = None
        self.box_unknown_since: float | None = None  # since when it has been idle, with its input box never yet found
        self.stirred_at = 0.0  # when it last printed, sent a hook, wrote a record or was not working
        self.last_hook_at: float | None = None  # It is since the epoch, and only for people to read.
        self.has_finished_a_turn = self._box_found = False
        self.attached = self.attended = False
        self.why_no_attach: str | None = None
        self._unseen = saved.unseen
        self._plan: LaunchPlan | None = None
        self._folder_limits: FolderLimits | None = None
        self._screen_read_at = 0.0
        self._lapsed = False
        self._counted_id: str | None = None

    @property
    def now(self) -> float:
        return self._clock.now

    # Facts come in

    def on_team(self, team: Team) -> None:
        """The config has been reloaded."""
        self.team = team
        self.agent = team.agents.get(self.agent.name, self.agent)
        self.evidence.on_config(self.agent)
        self.spend.on_team(team)
        self._check_sandbox()

    @property
    def submit_key(self) -> bytes:
        return self.activity.screen.submit_key or (self._plan.launch.submit_key if self._plan else b"\r")

    @property
    def why_no_tools(self) -> str | None:
        return self._plan.launch.why_no_tools if self._plan else None

    def on_started(self, plan: LaunchPlan) -> None:
        self._plan, self._folder_limits = plan, plan.folder_limits
        self._check_sandbox()
        self._screen_read_at = self.stirred_at = self.now
        self.evidence.on_started()
        if plan.launch.bridge_error:
            self.evidence.on_bridge_error(plan.launch.bridge_error)
        self.spend.on_launched()
        if problem := self.spend.ledger_problem:
            self.engine.setup.report(problem)
        self.conversation.on_started(plan.launch)
        self.turns.on_started(carries_on=plan.launch.resumed and self.conversation.interrupted)
        self.cause_finder.learn_version()

    def on_hook(self, hook: Hook) -> None:
        self.last_hook_at = wall = time.time()
        self.stirred_at = self.now
        self.evidence.on_hook(hook, self.now, time.monotonic())
        self.refusals.on_hook(hook)
        self.dialogs.on_hook(hook)
        self.activity.on_hook(hook, self.now)
        self.hook_times.mark(wall)
        if hook.subagent:
            return
        self.turns.on_hook(hook)
        if hook.event is Event.START and hook.conversation:
            self.conversation.switch_to(hook.conversation)
        if hook.folder:
            self.conversation.move_to(hook.folder)
        if hook.event is Event.PROMPT:
            self.conversation.on_prompt()
        match hook.event:
            case Event.BEFORE_TOOL | Event.TURN_END:
                self.conversation.on_response()
                self.api_errors.on_response()
                self.mail.handle(events.ModelResponded(ends_turn=hook.event is Event.TURN_END))
            case Event.TURN_FAILED:
                self.api_errors.on_failed_turn()
                self.mail.handle(events.TurnDropped())
            case Event.INTERRUPTED | Event.PROMPT:
                self.mail.handle(events.TurnDropped())
        self.has_finished_a_turn |= hook.event is Event.TURN_END
        if hook.event in (Event.START, Event.PROMPT, Event.COMPACTING):
            self.repeats.reset()
        if hook.event in (Event.START, Event.COMPACTING):
            self.mail.on_context_lost()
        self._follow_replies()

    def on_text_for_model(self, hook: Hook) -> None:
        """Mail can come back in a hook, as the next prompt or as a tool's result."""
        if self.mail.receipts:
            self.mail.on_received(self.mail.receipts.on_text(f"{hook.prompt} {hook.result}"))

    def _on_line(self, line: bytes, had_record: bool) -> None:
        self.stirred_at = self.now
        if not had_record:
            self.evidence.on_unread_line(self.now)
        is_reply_log = bool(self.engine.traits.reply_log and self.engine.traits.reply_log in line)
        if self.mail.receipts:
            self.mail.on_received(self.mail.receipts.on_line(line, is_reply_log))
        if not is_reply_log:
            self.refusals.on_line(line)

    def on_records(self, records: list[Record]) -> None:
        for record in records:
            if isinstance(record, Spent) and record.side:
                self._count(record)
                continue
            if isinstance(record, Spent) and not self._count(record):
                self.evidence.on_repeated_usage()
                continue
            written_at = self.transcript.written_at(record)
            ran_unseen = self.evidence.on_record(replace(record, at=written_at), self.now)
            self.refusals.on_record(record)
            self.turns.on_record(record)
            self.dialogs.on_record(record)
            match record:
                case Responded():
                    if not self.hook_times:  # After a hook, a record may be of a conversation that has been left.
                        self.conversation.on_response()
                    self.api_errors.on_response()
                    self.mail.receipts.note_response_record(shows_prompts="prompt" in self.evidence.trust.proven)
                    self.mail.handle(events.ModelResponded(written_at))
                case TurnEnded(outcome="done"):
                    self.mail.handle(events.AnswerRecorded(written_at))
                case TurnEnded():
                    self.mail.handle(events.TurnDropped(written_at))
                case ToolRan(at, call) if ran_unseen:
                    self._unseen = [*self._unseen[1 - UNSEEN_KEPT :], m.UnseenToolCall(at, self._describe(call))]
                case ToolFailed(call=call, error=str(error)) if self.agent.breaker:
                    self.repeats.on_failure(call, error, self.agent.breaker, self.now)
                case SandboxSeen(is_inviews=is_inviews):
                    self._on_sandbox_seen(is_inviews)
                case ApiError():
                    self.api_errors.on_error(record)

    def _count(self, spent: Spent) -> bool:
        """Returns whether it added a response to the ledger. Only then does it show that spending can be counted."""
        before = self.spend.usage.tokens
        self.spend.on_spent(spent, self.conversation.id, self.team, self.agent)
        if self.spend.usage.tokens <= before or (spent.id and spent.id == self._counted_id):
            return False
        self._counted_id = spent.id
        return True

    def on_output(self, is_echo: bool) -> None:
        """`is_echo` means that it follows keys or a resize, and so is not the engine's own work."""
        self.activity.on_output(self.now)
        if not is_echo:
            self.stirred_at = self.now
            self.evidence.on_output(self.now)
            self.output_times.mark(time.time())

    def on_owner_keys(self, keys: bytes) -> None:
        self.activity.on_owner_keys(keys, self.now)
        self.dialogs.on_owner_keys(keys, self.now)
        self.engine.on_owner_keys(keys)
        self.evidence.on_owner_keys()
        self.turns.on_owner_keys(keys, at_dialog=self.activity.screen.state == "blocked")
        if b"\r" in keys:
            self.evidence.on_enter(self.now)

    def on_viewers(self, attached: bool, attended: bool) -> None:
        """A terminal may stay attached after the owner has left it, and is then not attended."""
        self.attached, self.attended = attached, attended
        self.turns.history.on_attended(attended)
        self.dialogs.on_viewers(attached, attended, self.now)

    def on_wake_line_entered(self) -> None:
        self.turns.on_wake_line()
        if self.agent.bridge_traits.reports:
            self.evidence.on_wake_line(self.now, self.engine.traits.reads_screen)
        else:  # The line counts as output, so that no other is typed at once.
            self.activity.on_output(self.now)

    def on_screen(self, screen: ScreenState, rows: Callable[[], list[str]] = list) -> None:
        now = self.now
        self.dialogs.on_screen(screen, rows, self.activity.last_hook_asked, now)
        self.dialogs.on_menu_left_open(self.agent.watch.grace, now)
        if self.dialogs.is_hiding and screen.state != "blocked":
            screen = ScreenState("blocked", dialog="a permission prompt")
        if screen.limit and not self.activity.screen.limit:
            self.api_errors.on_error(screen.limit)
            self.mail.handle(events.TurnDropped())
        self.evidence.on_screen(screen, now, now - self._screen_read_at)
        self._screen_read_at = now
        if self.activity.on_screen(screen, now):
            self.evidence.on_idle(now)
            self.mail.handle(events.TurnDropped())
        self.refusals.step(now)
        self._follow_replies()
        self._follow_lapse()
        self._follow_counting()
        self._follow_box(screen)
        activity = self.shown_activity
        if activity != "working":
            self.stirred_at = now
        self.mail_stuck_since = _since(self.mail_stuck_since, self.wants_mail and activity != "working", now)
        in_turn = bool(self.activity.in_turn) or self.evidence.turn_witnessed or screen.state == "working"
        mid_turn = in_turn and activity != "idle" and not screen.owner_command
        self.conversation.on_progress(unfinished=mid_turn or self.api_errors.limited)
        if not self.mail.delivery.is_claiming:  # Otherwise the turn may be about to go on with mail.
            self.turns.step(activity, now, mail_is_due=self.mail.delivery.has_mail or not self.may_take_mail)

    def _follow_replies(self) -> None:
        self.evidence.on_replies(self.refusals.ignored or self.mail.ignored)

    def _follow_counting(self) -> None:
        if self.engine.traits.has_transcript:
            lost = self.evidence.trust.lost & {"usage", "subagent"}
            self.spend.on_counting("Token counts are missing from what inview can read." if lost else None)

    def _follow_box(self, screen: ScreenState) -> None:
        """A box that has been found once is only hidden when it is not there, as by a menu that the owner opened."""
        self._box_found |= screen.state == "idle" and screen.box is not None
        is_due = self.engine.traits.reads_screen and bool(self.hook_times) and self.activity.in_turn is False
        unknown = is_due and not self._box_found and screen.state != "blocked"
        self.box_unknown_since = _since(self.box_unknown_since, unknown, self.now)

    def _follow_lapse(self) -> None:
        lapsed = self.agent.bridge_traits.reports and self.evidence.threshold_fraction(self.now) >= 1
        if lapsed and not self._lapsed:
            self.lapsed_at = time.time()
        elif self._lapsed and not lapsed:
            self.mail.handle(events.SightRegained())
        self._lapsed = lapsed

    def _on_sandbox_seen(self, is_inviews: bool) -> None:
        was_sandboxed, self._sandbox_replaced = self.sandboxed, not is_inviews
        self._check_sandbox()
        self.conversation.on_sandbox_changed()
        if was_sandboxed and not is_inviews:
            self.note("sandbox", "Its sandbox was changed in its terminal, and no longer holds its folder limits.")

    def _check_sandbox(self) -> None:
        """A sandbox is fixed at launch, so it counts only while the limits are still the ones that it was given."""
        plan = self._plan
        given = plan.folder_limits if plan and plan.launch.sandboxed and not self._sandbox_replaced else None
        self.sandboxed = bool(given and given.for_sandbox() == self.folder_limits.for_sandbox())

    def _describe(self, call: Call) -> str:
        try:
            access = self.engine.access(call)
        except EngineError:  # A record may hold less than the hook would have.
            return one_line(f"{call.name} {call.input}")
        paths = ", ".join(access.paths)
        command = call.input.get("command") if isinstance(call.input, dict) else None
        return one_line(f"{call.name} {paths or command or call.input or ''}", 300)

    # Pausing

    def apply_guards(self) -> None:
        """Pause the agent if refusing its tools cannot stop it, and resume it when its cap has been raised."""
        cap, rules = self.cap, self.agent.breaker
        can_refuse = self.agent.bridge_traits.replies and not self.may_be_out_of_sight
        if not cap:
            self.spend.on_within_caps()
        if cap and (not can_refuse or self.spend.ignores_cap):
            self.pause.begin("it reached a cap", for_cap=True)
        elif rules and rules.pause and self.repeats.tripped(self.now):
            self.pause.begin("it kept repeating a call")
        elif self.pause.for_cap and not cap:
            self._resume()
        if self.pause.why:  # An engine must not be frozen with a hook in flight.
            self.dialogs.release_all(self.now)
        self.pause.hold()

    def resume_for_owner(self) -> None:
        if cap := self.cap:
            raise UserError(cap.text)
        self.resumed_at = time.time()
        self._resume()

    def _resume(self) -> None:
        self.repeats = RepeatBreaker()
        self.pause.end(self.refusals.waiting_since, self.engine.traits.longest_hook_wait)

    # Conclusions go out

    @property
    def folder_limits(self) -> FolderLimits:
        """An agent that has just been removed from the team keeps its last limits until it ends."""
        known = self._folder_limits
        is_current = known and known.team is self.team and known.works_in == self.conversation.folder
        if not known or (not is_current and self.agent.name in self.team.agents):
            known = self._folder_limits = make_folder_limits(self.team, self.engine, self.conversation.folder)
        return known

    @property
    def cap(self) -> m.CardRequest | None:
        return self.spend.cap(self.team, self.agent)

    @property
    def evidence_summary(self) -> m.Evidence:
        return replace(self.evidence.summary(self.now), last_hook_at=self.last_hook_at)

    @property
    def is_counting(self) -> bool:
        """Some rule's time is running, so steps must go on although nothing happens."""
        awaits_engine = self.refusals.is_waiting or self.dialogs.awaits_outcome or self.mail.delivery.awaits_response
        return self.evidence.is_counting or awaits_engine

    @property
    def may_be_out_of_sight(self) -> bool:
        """The worker knows of missed hooks before the watchdog does."""
        return self.evidence.has_misses or self.evidence.threshold_fraction(self.now) >= 1

    @property
    def may_take_mail(self) -> bool:
        if self.api_errors.limited or self.cap or self.pause.why:
            return False
        return not (self.agent.bridge_traits.reports and self.may_be_out_of_sight)

    @property
    def wants_mail(self) -> bool:
        return self.mail.delivery.has_mail and self.may_take_mail

    @property
    def is_at_rest(self) -> bool:
        """Whether a restart now would cut nothing short."""
        return not (self.activity.obstacle(self.now) or self.mail.delivery.awaits_response or self.pause.why)

    @property
    def shown_activity(self) -> m.Activity:
        return "limited" if self.api_errors.limited or self.cap else self.activity.current(self.now)

    def to_save(self) -> SavedState:
        conversation, causes = self.conversation, self.cause_finder
        return replace(
            self._saved,
            conversation=conversation.id,
            resume_command=conversation.resume_command,
            had_turn=conversation.had_turn,
            just_adopted=conversation.just_adopted,
            folder=conversation.folder_to_save,
            prompted=conversation.prompted,
            interrupted=conversation.interrupted,
            paused=self.pause.why,
            paused_for_cap=self.pause.for_cap,
            resumed_at=self.resumed_at,
            lapsed_at=self.lapsed_at,
            offsets=self.transcript.offsets,
            delivered=self.mail.delivery.unreported,
            unseen=self._unseen,
            version=causes.installed,
            good_version=causes.good_version,
            outcome=self.life.outcome,
        )


def _since(start: float | None, holds: bool, now: float) -> float | None:
    if not holds:
        return None
    return now if start is None else start
