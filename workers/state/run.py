"""One run of one agent: everything its worker knows, brought up to date from hooks, screen and transcript."""

import logging
import shlex
import time
from collections import deque

from ...config.names import title
from ...config.team import Team
from ...config.text import one_line
from ...supervisor.bus import messages as m
from ...supervisor.bus.card_kinds import CardKind
from ..engines.base import Engine
from ..engines.facts import ApiError, Call, Event, Hook, Record, Responded, ScreenState, Spent, ToolRan, TurnEnded
from ..guards import spend
from ..guards.repeats import RepeatBreaker
from ..mail import wording
from ..mail.courier import Courier
from ..mail.delivery import Waker
from ..sight.activity import ActivityTracker
from ..sight.api_errors import ApiErrorTracker
from ..sight.evidence import EvidenceTracker
from .saved import SavedState

MAIL_TIMEOUT = 120.0
RETRY_AFTER_DROP = 2.0
_DEEDS_KEPT = 200
_TIMELINE = 600

log = logging.getLogger(__name__)


class Run:
    def __init__(self, team: Team, engine: Engine, memory: SavedState, courier: Courier) -> None:
        self.team, self.agent = team, engine.setup.agent
        self.engine, self.memory, self.courier = engine, memory, courier
        self.now = 0.0  # the worker's listening time, which also stands still in a pause
        self.ledger = EvidenceTracker(self.agent)
        self.activity_tracker = ActivityTracker(self.agent, engine.reads_screen)
        self.waker = Waker(self.activity_tracker, engine.reads_screen, engine.enter_delay)
        self.setbacks = ApiErrorTracker()
        self.breaker = RepeatBreaker()
        self.others = m.Usage()
        self.responses_past_cap = 0
        self.owes_carry_on = False
        self.unreadable: str | None = None  # what was wrong with the last event, if it could not be read
        self.output_at: deque[int] = deque(maxlen=_TIMELINE)
        self.hooks_at: deque[int] = deque(maxlen=_TIMELINE)
        self._seen_at = 0.0
        self._drops = 0
        self._lapsed = False
        self._blocked_since: float | None = None
        self._mail_stuck_since: float | None = None

    def follow(self, team: Team) -> None:
        """The config has been reloaded."""
        self.team = team
        self.agent = self.ledger.agent = team.agents.get(self.agent.name, self.agent)
        spend.reprice(self.memory.tally, team.prices, time.time())

    # Facts come in

    def on_hook(self, hook: Hook) -> None:
        wall = time.time()
        self.ledger.on_hook(hook, self.now, wall)
        self.activity_tracker.on_hook(hook, self.now)
        _mark(self.hooks_at, wall)
        if hook.subagent:
            return
        if hook.event is Event.START and hook.conversation:
            self.keep_conversation(hook.conversation)
        match hook.event:
            case Event.BEFORE_TOOL | Event.TURN_END:
                self._responded()
            case Event.TURN_FAILED:
                self.setbacks.failed_turn()
                self._dropped()
            case Event.INTERRUPTED | Event.PROMPT:
                self._dropped()
        if hook.event in (Event.START, Event.PROMPT, Event.COMPACTING):
            self.breaker.reset()

    def witness(self, records: list[Record]) -> None:
        for record in records:
            unseen = self.ledger.witness(record, self.now)
            after_handover = record.at >= self.courier.handed_at - 0.001  # Records round to milliseconds.
            match record:
                case Responded() if after_handover:
                    self._responded()
                case TurnEnded(outcome=outcome) if outcome != "done" and after_handover:
                    self._dropped()
                case ToolRan(at, call) if unseen:
                    self.memory.unseen = [
                        *self.memory.unseen[1 - _DEEDS_KEPT :],
                        m.UnseenToolCall(at, self._describe(call)),
                    ]
                case ApiError():
                    self.setbacks.error(record)
                case Spent():
                    past_cap = self.cap is not None
                    is_new = spend.count(self.memory.tally, record, self.team.prices)
                    self.responses_past_cap = self.responses_past_cap + is_new if past_cap else 0

    def output(self) -> None:
        self.ledger.output(self.now)
        _mark(self.output_at, time.time())

    def on_screen(self, look: ScreenState) -> None:
        if look.limit and not self.activity_tracker.look.limit:
            self.setbacks.error(look.limit)
            self._dropped()
        self.ledger.on_screen(look, self.now, self.now - self._seen_at)
        self._seen_at = self.now
        if self.activity_tracker.on_screen(look, self.now):
            self.ledger.went_idle()
            self._dropped()
        if self.waker.stage == "entered" and look.state == "working":
            self.ledger.entered(prompt=True)
        lapsed, self._lapsed = (
            self._lapsed,
            self.agent.bridge != "none" and self.ledger.threshold_fraction(self.now) >= 1,
        )
        if self._lapsed and not lapsed:
            self.memory.lapsed_at = time.time()
        elif lapsed and not self._lapsed:
            self.waker.hold_off(0)  # Earlier wake lines failed for a reason that has passed.
        activity = self.activity
        self._blocked_since = _since(self._blocked_since, activity == "blocked", self.now)
        self._mail_stuck_since = _since(self._mail_stuck_since, self.wants_mail and activity != "working", self.now)
        in_turn = bool(self.activity_tracker.in_turn) or self.ledger.turn_witnessed or look.state == "working"
        mid_turn = in_turn and activity != "idle" and not look.owner_command
        self.memory.interrupted = mid_turn or self.owes_carry_on or self.setbacks.limited

    def keep_conversation(self, conversation: str) -> None:
        if conversation != self.memory.conversation:
            log.info("The conversation is %s", conversation)
        self.memory.conversation = conversation
        command = self.engine.resume_command(conversation)
        self.memory.resume_command = command and f"cd {shlex.quote(self.agent.cwd)} && {command}"

    def ask_to_carry_on(self, text: str = wording.CARRY_ON) -> None:
        self.owes_carry_on = True
        self.courier.post_to_self("carry_on", text, lambda: setattr(self, "owes_carry_on", False))

    def _responded(self) -> None:
        self.setbacks.recovered()
        if self.courier.carrying:
            self._drops = 0
            self.courier.responded()

    def _dropped(self) -> None:
        if self.courier.dropped():
            self.waker.hold_off(self.now + RETRY_AFTER_DROP * 2**self._drops)
            self._drops = min(self._drops + 1, 7)

    def _describe(self, call: Call) -> str:
        try:
            access = self.engine.access(call)
        except Exception:  # A record may hold less than the hook would have.
            return one_line(f"{call.name} {call.input}")
        paths = ", ".join((*access.writes, *access.reads, *access.searches))
        command = call.input.get("command") if isinstance(call.input, dict) else None
        return one_line(f"{call.name} {paths or command or call.input or ''}", 300)

    # Conclusions go out

    @property
    def cap(self) -> m.CardRequest | None:
        return spend.cap_reached(self.team, self.agent, self.memory.tally.usage, self.others)

    @property
    def in_doubt(self) -> bool:
        """The worker knows of missed hooks before the table does."""
        return self.ledger.has_misses or self.ledger.threshold_fraction(self.now) >= 1

    @property
    def wants_mail(self) -> bool:
        if not self.courier.has_mail or self.setbacks.limited or self.cap or self.memory.paused:
            return False
        return self.agent.bridge == "none" or not self.in_doubt

    @property
    def activity(self) -> m.Activity:
        return "limited" if self.setbacks.limited or self.cap else self.activity_tracker.activity(self.now)

    @property
    def detail(self) -> str | None:
        if self.cap:
            return "at a cap"
        return (
            self.setbacks.describe(self.engine.product) if self.setbacks.limited else self.activity_tracker.look.dialog
        )

    def card_requests(self) -> tuple[m.CardRequest, ...]:
        name, who = self.agent.name, title(self.agent.name)
        texts: dict[str, str | None] = {"limited": self.setbacks.describe(self.engine.product)}
        unripe = None
        if self._blocked_since is not None:
            unripe = "waiting_at_dialog" if self.now - self._blocked_since < self.agent.watch.grace else None
            texts["waiting_at_dialog"] = (
                f"{who} is waiting at {self.activity_tracker.look.dialog or 'a dialog'}, and can do nothing until "
                f"it is answered. Mail is on hold. To answer it: `inview attach {name}`"
            )
        if self._mail_stuck_since is not None and self.now - self._mail_stuck_since >= MAIL_TIMEOUT:
            texts["mail_waiting"] = (
                f"Mail for {who} is waiting, because {self.waker.why_waiting or 'it has not answered the wake line'}. "
                f"Look with `inview attach {name}`, or type the wake line anyway with `inview wake {name}`."
            )
        if self.breaker.tripped(self.now):
            texts["breaker"] = (
                f"{who} kept making the same {one_line(self.breaker.tool or '', 60)} call with the same result, even "
                f"after being told, so inview refused it. {who} may be stuck: `inview attach {name}`"
            )
        card_requests = [
            m.CardRequest(CardKind(kind), name, text, ripe=kind != unripe) for kind, text in texts.items() if text
        ]
        return (*card_requests, cap) if (cap := self.cap) else tuple(card_requests)


def _since(start: float | None, holds: bool, now: float) -> float | None:
    if not holds:
        return None
    return now if start is None else start


def _mark(seconds: deque[int], wall: float) -> None:
    if not seconds or seconds[-1] != int(wall):
        seconds.append(int(wall))
